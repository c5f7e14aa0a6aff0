//! Which values are recorded and masked.

use super::paste;
use crate::support::Sandbox;

#[test]
fn a_vendors_prefix_does_not_get_a_value_recorded() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("dump.sh", "env; exit 1\n");
    sandbox.write("quiet.sh", "exit 1\n");
    let script = "
        export NVIDIA_NGCKEY=nvapi-Zq1x8LmT4vK9pW2rY7 AMD_ARTIFACTORY_PW=Zq-first
        export LLVM_BUILDBOT_PASS=Zq3x8LmT4vK9 CUDA_REPO_PASS_RO=Zq-second JULIA_PKG_BEARER=Zq-third
        export HIP_ANYTHING=Zq5x8LmT4vK9 NVCC_APPEND_FLAGS='-O2 -DDB_PASSWORD=Zq-fourth'
        crossprobe try dump.sh --flags='--token Zq-fifth-token' --out dump
        crossprobe report dump --out dump.xml
        export NVIDIA_LOGIN=Zq-sixth CUDA_MODULE_LOADING=LAZY CUDA_CACHE_MAXSIZE=4294967296
        crossprobe try quiet.sh --out quiet
        crossprobe show quiet --facts";
    let ran = sandbox.shell(script).says("LAZY").says("4294967296");

    assert!(!ran.stdout.contains("Zq"), "{}", ran.stdout);
    assert!(ran.stdout.contains("-O2 -DDB_PASSWORD=[secret]"));
    sandbox.shell("grep -r Zq dump dump.xml quiet").exits(1);
}

#[test]
fn a_password_that_is_also_a_folders_name_breaks_nothing() {
    for password in ["test", "test-42"] {
        let sandbox = Sandbox::with(&[]);
        let matrix = format!("{password}/m.yaml");
        let keys = format!("flags: '{{root}}/{password}/input.txt'");
        sandbox.write(
            &format!("{password}/{password}/input.txt"),
            "LLVM ERROR: found\n",
        );
        sandbox.write(&format!("{password}/p.sh"), "cat \"$1\" && kill -ABRT $$\n");
        sandbox.write(
            &matrix,
            format!("toolchains: host\nprobes:\n- file: p.sh\n  {keys}\n"),
        );
        let with_password = |arguments: &str| {
            sandbox.shell(&format!(
                "POSTGRES_PASSWORD={password} crossprobe {arguments}"
            ))
        };

        with_password(&format!("run {matrix} --out run")).exits(1);
        with_password(&format!("run {matrix} --out run --resume")).exits(1);
        with_password("replay run --yes").says("it ended as it was recorded");
        with_password("bundle run --yes --out b").exits(0);

        let shown = with_password("show run --cell p.sh --json").json();
        for field in ["repeat", "command"] {
            let command = shown["cells"][0][field].as_str().unwrap();
            paste(&sandbox, command).says("LLVM ERROR: found");
        }

        with_password(&format!("run {matrix} --bless")).exits(0);
        assert!(sandbox.path(&format!("{password}/m.known.yaml")).exists());
    }
}

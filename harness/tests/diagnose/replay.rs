//! `replay`, and the consent that any command needs to execute a recorded run.

use std::fs::File;

use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::ADD;
use crate::support::Sandbox;

/// Packs a folder of the sandbox into `FOLDER.zip`.
fn zip_folder(sandbox: &Sandbox, folder: &str) {
    let archive = File::create(sandbox.path(&format!("{folder}.zip"))).unwrap();
    let mut zip = ZipWriter::new(archive);

    for entry in WalkDir::new(sandbox.path(folder)) {
        let path = entry.unwrap().into_path();
        if !path.is_file() {
            continue;
        }
        let name = path.strip_prefix(sandbox.path("")).unwrap();
        zip.start_file(name.to_str().unwrap(), SimpleFileOptions::default())
            .unwrap();
        std::io::copy(&mut File::open(&path).unwrap(), &mut zip).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn a_zipped_run_replays_on_its_own_build_after_the_checkout_is_gone() {
    let sandbox = Sandbox::with(&[ADD]);
    sandbox.write("checkout/add.ll", sandbox.read(ADD));
    sandbox.write(
        "checkout/m.yaml",
        "toolchains: [llvm@17..18]\ntargets: [sm_70]\nprobes: [add.ll]\n",
    );
    let signatures = sandbox
        .run("run checkout/m.yaml --out night --json")
        .ends(&["pass", "crash"])
        .column("signature");

    zip_folder(&sandbox, "night");
    sandbox.shell("rm -r checkout night").exits(0);

    let again = sandbox
        .run("replay night.zip --cell llvm@18 --yes --json")
        .exits(1)
        .says("it ended as it was recorded");
    assert_eq!(again.column("toolchain"), ["llvm@18.1.8"]);
    assert_eq!(again.column("signature"), signatures[1..]);

    sandbox
        .run("replay night.zip --cell llvm@17 --yes --json")
        .exits(0)
        .ends(&["pass"]);
    sandbox
        .run("replay night.zip --cell add.ll --yes")
        .exits(2)
        .says("fits 2 cells");
}

#[test]
fn nothing_of_a_run_is_executed_without_a_yes() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "p.sh",
        format!("touch '{}'\nexit 1\n", sandbox.path("ran").display()),
    );
    sandbox.run("try p.sh --out night").exits(1);
    std::fs::remove_file(sandbox.path("ran")).unwrap();

    for command in [
        "replay night",
        "reduce night",
        "bundle night --out b",
        "bisect night --with llvm@17..18",
    ] {
        sandbox
            .run(command)
            .exits(2)
            .says("This would run")
            .says("--yes");
        assert!(!sandbox.path("ran").exists(), "{command}");
    }

    sandbox.run("replay night --yes").exits(1);
    assert!(sandbox.path("ran").exists());
}

//! Matrix and probe files: the cells that they make, their mistakes, and their encodings.

use std::fs;

use crate::support::{Sandbox, repository};

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn axes_multiply_and_senseless_or_excluded_pairs_make_no_cell() {
    let sandbox = Sandbox::with(&["cu-ok.cu", "amdir-ok-gfx90a.ll", "nvptx-v2i8-add.ll"]);
    sandbox.write("host.sh", "true\n");
    sandbox.write("uses-llc.sh", "llc --version\n");
    sandbox.write(
        "m.yml",
        "toolchains: [LLVM@19, cuda@12.9, julia@1.10]\n\
         targets: [gfx90a:xnack+, SM_80]\n\
         variants: { a: , b: { flags: -O1 } }\n\
         probes: ['*', { file: nvptx-v2i8-add.ll, run: 'opt -S {file}' }]\n\
         exclude: { variant: b, probe: '*.{sh,ll}' }\n",
    );

    let planned = sandbox
        .run("run m.yml --dry-run --json")
        .exits(0)
        .says("julia@1.10 ran nothing");
    assert_eq!(
        planned.column("id"),
        [
            "amdir-ok-gfx90a.ll::llvm@19.1.7::llc::gfx90a:xnack+::a",
            "cu-ok.cu::cuda@12.9.86::nvcc::sm_80::a",
            "cu-ok.cu::cuda@12.9.86::nvcc::sm_80::b",
            "host.sh::host::sh::a",
            "nvptx-v2i8-add.ll::llvm@19.1.7::opt::a",
            "uses-llc.sh::llvm@19.1.7::sh::a",
        ]
    );

    for (filter, cells) in [
        ("--on cuda", 2),
        ("--target gfx90a", 1),
        ("--tool sh", 2),
        ("--variant b", 1),
        ("--probe '*.ll'", 2),
    ] {
        let filtered = sandbox.run(&format!("run m.yml --dry-run --json {filter}"));
        assert_eq!(filtered.column("id").len(), cells, "{filter}");
    }

    sandbox.run("run m.yml --on llvm").exits(0);
    sandbox.run("run m.yml --variant c").exits(2);
}

#[test]
fn a_mistake_is_shown_where_it_is_before_anything_runs() {
    let sandbox = Sandbox::with(&["cu-ok.cu"]);
    let marker = sandbox.path("ran");
    sandbox.write("probes/ran.sh", format!("touch {}\n", marker.display()));

    for (line, advice) in [
        ("toolchain: [llvm@19]", "did you mean `toolchains`?"),
        ("toolchains: [lvvm@19]", "did you mean `llvm`?"),
        ("toolchains: [llvm19]", "did you mean `llvm@19`?"),
        ("toolchains: [llvm@19-22]", "a range is llvm@A..B"),
        ("toolchains: [cuda@12.10]", "there is no cuda@12.10"),
        ("targets: [sm80]", "did you mean `sm_80`?"),
        ("timeout: soon", "such as 90s"),
        ("exclude: { variant: ci }", "unknown variant"),
        (
            "rules: { pattern: '(', outcome: crash }",
            "not a regular expression",
        ),
        ("  - probs/*.sh", "did you mean `probes/*.sh`?"),
        ("  - probes/ran.sh", "duplicate id"),
        (
            "  - { file: probes/ran.sh, name: x, expect: crahs }",
            "did you mean `crash`?",
        ),
        ("probes: []", "not valid YAML"),
    ] {
        sandbox.write(
            "m.yaml",
            format!("probes:\n  - cu-ok.cu\n  - probes/ran.sh\n{line}\n"),
        );
        sandbox
            .run("run m.yaml --out run")
            .exits(2)
            .says("m.yaml:4:")
            .says(line)
            .says(advice);
    }

    assert!(!marker.exists());
    assert!(!sandbox.path("run").exists());
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    fn unix(text: &str) -> Vec<u8> {
        text.into()
    }
    fn windows_text(text: &str) -> String {
        format!("\u{feff}{}", text.replace('\n', " \r\n"))
    }
    fn windows(text: &str) -> Vec<u8> {
        windows_text(text).into()
    }
    fn windows_utf16(text: &str) -> Vec<u8> {
        utf16(&windows_text(text))
    }

    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    let header = "; probe: targets: sm_70\n; probe: known: { on: llvm@18, outcome: crash }\n";
    let probe = format!("{header}{}", sandbox.read("nvptx-v2i8-add.ll"));
    let script = "#!/bin/sh\nif true; then\n:\nfi\n";
    let matrix = "x-all: &all { timeout: 5m }\n\
                  toolchains: llvm@18\n\
                  probes:\n  - { <<: *all, file: 'é b/*' }\n";

    let mut signatures = Vec::new();
    for encode in [unix, windows, windows_utf16] {
        sandbox.write("m.yaml", encode(matrix));
        sandbox.write("é b/a b.ll", encode(&probe));
        sandbox.write("é b/c.sh", encode(script));

        let ran = sandbox
            .run("run m.yaml --json")
            .exits(0)
            .ends(&["crash", "pass"]);
        signatures.push(ran.column("signature"));
    }
    assert_eq!(signatures[1], signatures[0]);
    assert_eq!(signatures[2], signatures[0]);
}

#[test]
fn a_cleaned_probe_finds_all_that_the_original_would() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "p/a.sh",
        ". \"$(dirname \"$0\")/lib/h.sh\"\r\n\
         test \"$(cat \"$(dirname \"$0\")/data\")\" = \"$H\"\r\n",
    );
    sandbox.write("p/lib/h.sh", "\u{feff}H=1\r\n");
    sandbox.write("p/data", "1");

    sandbox.write(
        "p/b.cu",
        "#include \"../inc/s.h\"\n\
         #include <s.h>\n\
         #include <n.h>\n\
         extern \"C\" __global__ void k(S *s) { s->x = N; }\n",
    );
    sandbox.write("inc/s.h", "#pragma once\nstruct S { int x; };\n");
    sandbox.write("inc/n.h", "\u{feff}#define N 1\r\n");

    sandbox.write(
        "m.yaml",
        "toolchains: cuda@12.9\n\
         probes: [p/a.sh, { file: p/b.cu, tools: nvrtc, flags: -Iinc }]\n",
    );
    sandbox
        .run("run m.yaml --out run --json")
        .ends(&["pass", "pass"]);
    sandbox
        .run("show run --cell b.cu")
        .says(&format!("-I{}", sandbox.path("inc").display()))
        .says("no BOM");
    assert_eq!(sandbox.read("p/lib/h.sh"), "\u{feff}H=1\r\n");
}

#[test]
fn a_probe_behind_a_symbolic_link_is_recorded_with_its_includes() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("real/p/k.cu", "#include \"../b.h\"\n");
    sandbox.write("real/b.h", "");

    sandbox
        .shell("ln -s real/p p; crossprobe try p/k.cu --on cuda@12.9 --out run --json")
        .ends(&["pass"]);
    sandbox
        .shell("rm -r real; crossprobe replay run --cell k.cu --yes")
        .exits(0);
}

#[test]
fn a_path_that_the_compiler_cannot_take_is_named() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("$x/k.cu", "");

    sandbox
        .run("try $x/k.cu --on cuda@12.9 --json")
        .ends(&["broken"])
        .says("whose path holds $");
}

#[test]
fn a_matrix_in_another_encoding_is_refused_at_the_line_that_matters() {
    let sandbox = Sandbox::with(&["cu-ok.cu"]);
    sandbox.write(
        "m.yaml",
        b"# caf\xe9\nprobes: cu-ok.cu\nenv: { A: caf\xe9 }\n",
    );

    sandbox
        .run("run m.yaml")
        .exits(2)
        .says("line 3 of")
        .says("is not UTF-8");
}

#[test]
fn a_log_that_turns_into_utf16_is_classified() {
    let sandbox = Sandbox::with(&[]);
    let mut log = b"building\n".to_vec();
    log.extend(utf16("LLVM ERROR: Broken module found\r\n"));
    sandbox.write("log", log);

    let classified = sandbox.run("classify log --json").json();
    assert_eq!(classified["outcome"], "verifier-abort");
}

#[test]
fn relative_paths_work_in_the_scratch_folder() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("include/n.h", "#define N 1\n");
    sandbox.write("top.h", "");
    sandbox.write(
        "a b.cu",
        "#include <n.h>\n#include <top.h>\n__global__ void k(int *o) { *o = N; }\n",
    );

    let command = "nvcc -Iinclude -I. -cubin -arch={target} {file} -o top.h";
    sandbox
        .run(&format!(
            "try 'a b.cu' --on cuda@12.9 --out run -- {command}"
        ))
        .exits(0);
    assert_eq!(sandbox.read("top.h"), "");

    sandbox
        .shell("rm -r include top.h *.cu; crossprobe replay run --yes")
        .exits(0);
}

#[test]
fn the_value_of_a_placeholder_stays_one_word() {
    let sandbox = Sandbox::with(&[]);
    let name = "$(touch pwned) {out}.sh";
    sandbox.write(name, "");

    let command = r#"sh -c 'test -f "$1" && test "$2" = "{other}"' - {file} {other}"#;
    sandbox.run(&format!("try '{name}' -- {command}")).exits(0);
}

#[test]
fn a_step_never_writes_over_a_file_beside_the_probe() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox.write("k.bc", "mine");
    sandbox.write("k.ll", "mine");
    let steps = "[llvm-as nvptx-v2i8-add.ll -o k.bc, llvm-dis ./k.bc -o=k.ll, llvm-as k.ll]";
    sandbox.write(
        "m.yaml",
        format!("toolchains: llvm@18\nprobes: {{ file: nv*.ll, run: {steps} }}\n"),
    );

    sandbox.run("run m.yaml --json").ends(&["pass"]);
    assert_eq!(sandbox.read("k.bc"), "mine");
    assert_eq!(sandbox.read("k.ll"), "mine");
}

#[test]
fn both_commands_that_show_prints_repeat_the_cell() {
    let source = Sandbox::with(&["nvptx-v2i8-add.ll"]).read("nvptx-v2i8-add.ll");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("it's.ll", source);
    sandbox
        .run(r#"try "it's.ll" --on llvm@17..18 --target sm_70 --flags=-O1 --out run"#)
        .exits(1);

    let shown = sandbox.run("show run --cell 18.1 --json").json();
    let field = |name: &str| shown["cells"][0][name].as_str().unwrap();

    let repeated = sandbox.shell(&format!("{} --json", field("repeat")));
    assert_eq!(repeated.column("signature"), [field("signature")]);
    sandbox
        .shell(&format!("{}; exit", field("command")))
        .exits(139);
}

/// A few lines of YAML whose aliases expand to 9^11 values.
fn exponential_aliases() -> String {
    let mut yaml = "x-0: &a0 x\n".to_owned();
    for level in 1..12 {
        let aliases = format!("*a{},", level - 1).repeat(9);
        yaml += &format!("x-{level}: &a{level} [{aliases}]\n");
    }
    yaml
}

#[test]
fn input_past_a_limit_is_refused() {
    let sandbox = Sandbox::with(&[]);
    for number in 0..501 {
        sandbox.write(&format!("p/{number}.sh"), "");
    }

    let variants: String = (0..1000).map(|number| format!("  v{number}:\n")).collect();
    let too_many_cells = format!("probes: p\nvariants:\n{variants}");
    let too_deep = format!("probes: {}p{}", "[".repeat(100), "]".repeat(100));
    let too_many_values = format!("{}probes: p\n", exponential_aliases());
    let too_long = format!("probes: p\n#{}", "x".repeat(17 << 20));

    for (matrix, refusal) in [
        (too_many_cells, "more than 500000 cells"),
        (too_deep, "limit"),
        (too_many_values, "limit"),
        (too_long, "limit is 16.0 MiB"),
    ] {
        sandbox.write("m.yaml", matrix);
        sandbox.run("run m.yaml --dry-run").exits(2).says(refusal);
    }

    sandbox
        .shell("truncate -s 300M big.ll; crossprobe try big.ll --on llvm@19")
        .exits(2)
        .says("limit is 256.0 MiB");
}

#[test]
fn init_writes_a_matrix_that_passes_and_overwrites_nothing() {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .shell("crossprobe init && crossprobe run crossprobe.yaml")
        .exits(0);
    sandbox.run("init").exits(2).says("already exists");
}

#[test]
fn bash_loads_the_completions() {
    Sandbox::with(&[])
        .shell("source <(crossprobe completions bash) && complete -p crossprobe")
        .exits(0);
}

#[test]
fn the_schemas_in_the_repository_are_those_of_the_types() {
    let sandbox = Sandbox::with(&[]);
    for name in ["matrix", "probe", "run", "journal", "facts"] {
        let path = format!("reports/{name}.schema.json");
        let committed = fs::read_to_string(repository(&path)).unwrap();
        let generated = sandbox.run(&format!("schema {name}")).stdout;
        assert!(
            committed == generated,
            "run: crossprobe schema {name} > {path}"
        );
    }
}

#[test]
fn a_header_behind_lone_carriage_returns_is_refused_and_not_ignored() {
    Sandbox::with(&[])
        .write("a.sh", "#!/bin/sh\r# probe: expect: crash\rexit 0\r")
        .run("try a.sh")
        .exits(2)
        .says("carriage returns");
}

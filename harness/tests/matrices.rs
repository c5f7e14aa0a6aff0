//! Matrix and probe files: what they multiply out to, their mistakes, and the forms in which people save them.

use crate::support::Sandbox;

#[test]
fn axes_multiply_and_senseless_or_excluded_pairs_make_no_cell() {
    let sandbox = Sandbox::with(&["cu-ok.cu", "amdir-ok-gfx90a.ll", "nvptx-v2i8-add.ll"]);
    sandbox.write("host.sh", "true\n").write("uses-llc.sh", "llc --version\n").write(
        "m.yml",
        "toolchains: [LLVM@19, cuda@12.9, julia@1.10]\ntargets: [gfx90a:xnack+, SM_80]\nvariants: { a: , b: { flags: -O1 } }\n\
         probes: ['*', { file: nvptx-v2i8-add.ll, run: 'opt -S {file}' }]\nexclude: { variant: b, probe: '*.{sh,ll}' }\n",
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
        assert_eq!(
            sandbox
                .run(&format!("run m.yml --dry-run --json {filter}"))
                .column("id")
                .len(),
            cells,
            "{filter}"
        );
    }
    sandbox.run("run m.yml --on llvm").exits(0);
    sandbox.run("run m.yml --variant c").exits(2);
}

#[test]
fn a_mistake_is_shown_where_it_is_before_anything_runs() {
    let sandbox = Sandbox::with(&["cu-ok.cu"]);
    sandbox.write(
        "probes/ran.sh",
        format!("touch {}\n", sandbox.path("ran").display()),
    );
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
    assert!(!sandbox.path("ran").exists() && !sandbox.path("run").exists());
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    let probe = format!(
        "; probe: targets: sm_70\n; probe: known: {{ on: llvm@18, outcome: crash }}\n{}",
        sandbox.read("nvptx-v2i8-add.ll")
    );
    let matrix = "x-all: &all { timeout: 5m }\ntoolchains: llvm@18\nprobes:\n  - { <<: *all, file: 'é b/*' }\n";
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n"));
    type Form<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Form; 3] = [&|text| text.into(), &|text| windows(text).into(), &|text| {
        windows(text)
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }];
    let signatures = forms.map(|form| {
        sandbox
            .write("m.yaml", form(matrix))
            .write("é b/a b.ll", form(&probe))
            .write("é b/c.sh", form("#!/bin/sh\nif true; then\n:\nfi\n"));
        sandbox
            .run("run m.yaml --json")
            .exits(0)
            .ends(&["crash", "pass"])
            .column("signature")
    });
    assert!(
        signatures.iter().all(|each| *each == signatures[0]),
        "{signatures:?}"
    );
}

#[test]
fn a_cleaned_probe_finds_all_that_the_original_would() {
    let sandbox = Sandbox::with(&[]);
    let kernel = "extern \"C\" __global__ void k(S *s) { s->x = N; }\n";
    sandbox
        .write(
            "p/a.sh",
            ". \"$(dirname \"$0\")/lib/h.sh\"\r\ntest \"$(cat \"$(dirname \"$0\")/data\")\" = \"$H\"\r\n",
        )
        .write("p/lib/h.sh", "\u{feff}H=1\r\n")
        .write("p/data", "1")
        .write("p/b.cu", format!("#include \"../inc/s.h\"\n#include <s.h>\n#include <n.h>\n{kernel}"))
        .write("inc/s.h", "#pragma once\nstruct S { int x; };\n")
        .write("inc/n.h", "\u{feff}#define N 1\r\n")
        .write(
            "m.yaml",
            "toolchains: cuda@12.9\nprobes: [p/a.sh, { file: p/b.cu, tools: nvrtc, flags: -Iinc }]\n",
        );
    sandbox
        .run("run m.yaml --out run --json")
        .ends(&["pass", "pass"]);
    sandbox
        .run("show run --cell b.cu")
        .says("/inc ./inc")
        .says("no BOM");
    assert_eq!(sandbox.read("p/lib/h.sh"), "\u{feff}H=1\r\n");
}

#[test]
fn odd_paths_and_encodings_work_or_are_named() {
    let sandbox = Sandbox::with(&["cu-ok.cu"]);
    sandbox
        .write("real/p/k.cu", "#include \"../b.h\"\n")
        .write("real/b.h", "")
        .write("$x/k.cu", "");
    sandbox
        .shell("ln -s real/p p; crossprobe try p/k.cu --on cuda@12.9 --out run --json")
        .ends(&["pass"]);
    sandbox
        .shell("rm -r real; crossprobe replay run --cell k.cu --yes")
        .exits(0);
    sandbox
        .run("try $x/k.cu --on cuda@12.9 --json")
        .ends(&["broken"])
        .says("whose path holds $");
    sandbox.write(
        "m.yaml",
        b"# caf\xe9\nprobes: cu-ok.cu\nenv: { A: caf\xe9 }\n",
    );
    sandbox
        .run("run m.yaml")
        .exits(2)
        .says("line 3 of")
        .says("is not UTF-8");
    let appended: Vec<_> = "LLVM ERROR: Broken module found\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    sandbox.write("log", [b"building\n", &appended[..]].concat());
    assert_eq!(
        sandbox.run("classify log --json").json()["outcome"],
        "verifier-abort"
    );
}

#[test]
fn relative_paths_work_in_the_scratch_folder_and_values_stay_one_word() {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .write("include/n.h", "#define N 1\n")
        .write("top.h", "")
        .write(
            "a b.cu",
            "#include <n.h>\n#include <top.h>\n__global__ void k(int *o) { *o = N; }\n",
        );
    sandbox.run("try 'a b.cu' --on cuda@12.9 --out run -- nvcc -Iinclude -I. -cubin -arch={target} {file} -o top.h").exits(0);
    assert_eq!(sandbox.read("top.h"), "");
    sandbox
        .shell("rm -r include top.h *.cu; crossprobe replay run --yes")
        .exits(0);

    sandbox.write("$(touch pwned) {out}.sh", "");
    sandbox.run(r#"try '$(touch pwned) {out}.sh' -- sh -c 'test -f "$1" && test "$2" = "{other}"' - {file} {other}"#).exits(0);
}

#[test]
fn a_step_never_writes_over_a_file_beside_the_probe() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    let steps = "[llvm-as nvptx-v2i8-add.ll -o k.bc, llvm-dis ./k.bc -o=k.ll, llvm-as k.ll]";
    sandbox.write("k.bc", "mine").write("k.ll", "mine");
    sandbox.write(
        "m.yaml",
        format!("toolchains: llvm@18\nprobes: {{ file: nv*.ll, run: {steps} }}\n"),
    );
    sandbox.run("run m.yaml --json").ends(&["pass"]);
    assert_eq!(sandbox.read("k.bc") + &sandbox.read("k.ll"), "minemine");
}

#[test]
fn both_commands_that_show_prints_repeat_the_cell() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "it's.ll",
        Sandbox::with(&["nvptx-v2i8-add.ll"]).read("nvptx-v2i8-add.ll"),
    );
    sandbox
        .run(r#"try "it's.ll" --on llvm@17..18 --target sm_70 --flags=-O1 --out run"#)
        .exits(1);
    let cell = &sandbox.run("show run --cell 18.1 --json").json()["cells"][0];
    let again = sandbox.shell(&format!("{} --json", cell["repeat"].as_str().unwrap()));
    assert_eq!(
        again.column("signature"),
        [cell["signature"].as_str().unwrap()]
    );
    sandbox
        .shell(&format!("{}; exit", cell["command"].as_str().unwrap()))
        .exits(139);
}

#[test]
fn input_past_a_limit_is_refused() {
    let sandbox = Sandbox::with(&[]);
    let variants: String = (0..1000).map(|number| format!("  v{number}:\n")).collect();
    (0..501).for_each(|number| _ = sandbox.write(&format!("p/{number}.sh"), ""));
    let bomb: String = (1..12)
        .map(|level| {
            format!(
                "x-{level}: &a{level} [{}]\n",
                format!("*a{},", level - 1).repeat(9)
            )
        })
        .collect();
    for (matrix, refusal) in [
        (
            format!("probes: p\nvariants:\n{variants}"),
            "more than 500000 cells",
        ),
        (
            format!("probes: {}p{}", "[".repeat(100), "]".repeat(100)),
            "limit",
        ),
        (format!("x-0: &a0 x\n{bomb}probes: p\n"), "limit"),
        (
            format!("probes: p\n#{}", "x".repeat(17 << 20)),
            "limit is 16.0 MiB",
        ),
    ] {
        sandbox
            .write("m.yaml", matrix)
            .run("run m.yaml --dry-run")
            .exits(2)
            .says(refusal);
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
    sandbox
        .shell("source <(crossprobe completions bash) && complete -p crossprobe")
        .exits(0);
}

#[test]
fn the_schemas_in_the_repository_are_those_of_the_types() {
    for name in ["matrix", "probe", "run", "journal", "facts"] {
        let kept = std::fs::read_to_string(crate::support::repository(&format!(
            "reports/{name}.schema.json"
        )))
        .unwrap();
        let generated = Sandbox::with(&[]).run(&format!("schema {name}")).stdout;
        assert!(
            kept == generated,
            "run: crossprobe schema {name} > reports/{name}.schema.json"
        );
    }
}

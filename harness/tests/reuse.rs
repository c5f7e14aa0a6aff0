//! `--reuse` never gives a result that a fresh run would not.

use crate::support::{Ran, Sandbox};

/// Makes `bin/mycc`, a program that passes.
const MAKE_PROGRAM: &str = "mkdir -p bin; echo '#!/bin/sh' > bin/mycc; chmod +x bin/mycc";
const BREAK_PROGRAM: &str = "echo exit 1 >> bin/mycc";

#[test]
fn a_result_is_reused_until_anything_that_it_depends_on_changes() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", "# probe: files: data\n");
    sandbox.write("data", "1");
    sandbox.write(
        "slow.sh",
        "# probe: timeout: 50ms\n# probe: files: slow.sh\nsleep 60\n",
    );
    sandbox.write("m.yaml", "probes: '*.sh'\n");
    sandbox.run("run m.yaml").exits(1);

    let reused_after = |prefix: &str| {
        let script = format!("{prefix} crossprobe run m.yaml --reuse --json");
        sandbox.shell(&script).column("reused")
    };
    reused_after("");
    assert_eq!(reused_after("GITHUB_RUN_ID=7"), ["true", "false"]);

    for change in [
        "echo 2 > data;",
        "echo : >> a.sh;",
        "echo 'flags: -x' >> m.yaml;",
        "ODD=thing",
        "ulimit -s 4000;",
    ] {
        reused_after("");
        assert_eq!(reused_after(change), ["false", "false"], "{change}");
    }
    sandbox
        .shell("ODD=other crossprobe run m.yaml --reuse")
        .says("differ from the earlier run: env ODD");
}

#[test]
fn a_variable_of_the_job_counts_for_a_script_that_names_it() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", "# probe: files: a.sh\ntest $GITHUB_REF = main\n");
    sandbox.write("m.yaml", "probes: a.sh\n");
    let on = |branch| {
        let script = format!("GITHUB_REF={branch} crossprobe run m.yaml --reuse --json");
        sandbox.shell(&script)
    };

    on("main").ends(&["pass"]);
    assert_eq!(on("main").column("reused"), ["true"]);
    on("other")
        .ends(&["rejected"])
        .says("1 cell not reused: an input has changed");
}

/// A probe that passes until something changes that is not its own text.
struct IndirectChange<'a> {
    set_up: &'a str,
    /// The arguments of `try`.
    subject: &'a str,
    is_reusable: bool,
    change: &'a str,
}

impl IndirectChange<'_> {
    /// Returns what the run after the change printed.
    #[track_caller]
    fn check(self) -> Ran {
        let subject = self.subject;
        let sandbox = Sandbox::with(&[]);
        let set_up = format!("mkdir inc; touch a.sh; {}", self.set_up);
        sandbox.shell(&set_up).exits(0);

        let environment = "export PATH=$PWD/bin:$PATH CPATH=$PWD/inc PYTHONDONTWRITEBYTECODE=1";
        let script = format!("{environment}; crossprobe try --reuse --json {subject}");
        sandbox.shell(&script).ends(&["pass"]);
        let unchanged = sandbox.shell(&script);
        let expected = [self.is_reusable.to_string()];
        assert_eq!(unchanged.column("reused"), expected, "{subject}");

        sandbox.shell(self.change).exits(0);
        let changed = sandbox.shell(&script).exits(1);
        assert_eq!(changed.column("reused"), ["false"], "{subject}");
        changed
    }
}

#[test]
fn a_script_or_command_that_declares_no_inputs_is_always_run() {
    for (script, subject) in [
        ("mycc", "a.sh"),
        ("${0%/*}/bin/mycc", "a.sh"),
        ("", "a.sh -- env mycc"),
        ("", "a.ll --on llvm@18 --target sm_70 -- mycc"),
    ] {
        let case = IndirectChange {
            set_up: &format!("{MAKE_PROGRAM}; touch a.ll; echo '{script}' > a.sh"),
            subject,
            is_reusable: false,
            change: BREAK_PROGRAM,
        };
        case.check().says("unless `files:` lists its inputs");
    }
}

#[test]
fn a_change_in_a_declared_program_is_seen() {
    for (subject, change) in [
        ("a.sh", BREAK_PROGRAM),
        ("a.sh -- env mycc", BREAK_PROGRAM),
        ("a.sh -- ./bin/mycc", "chmod -x bin/mycc"),
    ] {
        let script = r"# probe: files: bin/mycc\nmycc\n";
        let case = IndirectChange {
            set_up: &format!("{MAKE_PROGRAM}; printf '{script}' > a.sh"),
            subject,
            is_reusable: true,
            change,
        };
        case.check();
    }
}

#[test]
fn a_change_in_a_file_that_a_script_loads_is_seen() {
    let shell = IndirectChange {
        set_up: r"printf '%s\n' '# probe: files: h.sh' '. ${0%/*}/h.sh' > a.sh; touch h.sh",
        subject: "a.sh",
        is_reusable: true,
        change: "echo exit 1 > h.sh",
    };
    shell.check();

    let python = IndirectChange {
        set_up: r"printf '%s\n' '# probe: files: h.py' 'import os, h' > a.py; touch h.py",
        subject: "a.py",
        is_reusable: true,
        change: "echo 'exit(1)' > h.py",
    };
    python.check();
}

#[test]
fn a_change_in_a_header_is_seen() {
    let on_search_path = IndirectChange {
        set_up: "echo '#include <b.h>' > a.cu; touch inc/b.h",
        subject: "a.cu --on cuda@12.9",
        is_reusable: true,
        change: "echo '#error' > inc/b.h",
    };
    on_search_path.check();

    let computed = IndirectChange {
        set_up: "echo '#include H' > a.cu; touch b.h",
        subject: r"a.cu --on cuda@12.9 --tool nvrtc --flags '-DH=\<b.h\>'",
        is_reusable: false,
        change: "echo '#error' > b.h",
    };
    computed.check().says("a computed include");
}

#[test]
fn a_change_in_a_local_toolchain_is_seen() {
    let wrap_llc = r#"
        mkdir -p tc/bin
        ln -s $(crossprobe toolchains path llvm@18)/bin/llc tc/bin/real
        printf '#!/bin/sh\nexec %s "$@"\n' $PWD/tc/bin/real > tc/bin/llc
        chmod +x tc/bin/llc
        touch a.ll"#;

    // A command that starts only the toolchain's compilers needs no `files:`.
    for command in ["", "-- llc -mtriple=nvptx64 {file}"] {
        let case = IndirectChange {
            set_up: wrap_llc,
            subject: &format!("a.ll --on llvm@./tc --target sm_70 {command}"),
            is_reusable: true,
            change: "ln -sf /bin/false tc/bin/real",
        };
        case.check();
    }
}

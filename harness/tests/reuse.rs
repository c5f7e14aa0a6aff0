//! `--reuse` never gives a result that a fresh run would not.

use crate::support::Sandbox;

#[test]
fn a_result_is_reused_until_anything_that_it_depends_on_changes() {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .write("a.sh", "# probe: files: data\n")
        .write("data", "1")
        .write("slow.sh", "# probe: timeout: 50ms\nsleep 60\n");
    sandbox
        .write("m.yaml", "probes: '*.sh'\n")
        .run("run m.yaml")
        .exits(1);
    let reused = |before: &str| {
        sandbox
            .shell(&format!("{before} crossprobe run m.yaml --reuse --json"))
            .column("reused")
    };
    reused("");
    assert_eq!(reused("GITHUB_RUN_ID=7"), ["true", "false"]);
    for change in [
        "echo 2 > data;",
        "echo : >> a.sh;",
        "echo 'flags: -x' >> m.yaml;",
        "ODD=thing",
        "ulimit -s 4000;",
    ] {
        reused("");
        assert_eq!(reused(change), ["false", "false"], "{change}");
    }
    sandbox
        .shell("ODD=other crossprobe run m.yaml --reuse")
        .says("differ from the earlier run: env ODD");

    sandbox
        .write("a.sh", "test $GITHUB_REF = main\n")
        .write("m.yaml", "probes: a.sh\n");
    let on = |branch| {
        sandbox.shell(&format!(
            "GITHUB_REF={branch} crossprobe run m.yaml --reuse --json"
        ))
    };
    on("main").ends(&["pass"]);
    assert_eq!(on("main").column("reused"), ["true"]);
    on("other").ends(&["rejected"]);
}

#[test]
fn a_change_that_the_probe_reaches_only_indirectly_is_seen() {
    let program = "mkdir -p bin; echo '#!/bin/sh' > bin/mycc; chmod +x bin/mycc";
    let wrapped = "mkdir -p tc/bin; ln -s $(crossprobe toolchains path llvm@18)/bin/llc tc/bin/real; \
        printf '#!/bin/sh\\nexec %s \"$@\"\\n' $PWD/tc/bin/real > tc/bin/llc; chmod +x tc/bin/llc";
    // How it is set up, what is tried, whether that can be reused at all, and a change that makes it fail.
    let cases = [
        (program, "a.sh -- env mycc", true, "echo exit 1 >> bin/mycc"),
        (
            &format!("{program}; echo mycc > a.sh"),
            "a.sh",
            true,
            "echo exit 1 >> bin/mycc",
        ),
        (program, "a.sh -- ./bin/mycc", true, "chmod -x bin/mycc"),
        (
            "echo '. ${0%/*}/h.sh' > a.sh; touch h.sh",
            "a.sh",
            true,
            "echo exit 1 > h.sh",
        ),
        (
            "echo 'import os, h' > a.py; touch h.py",
            "a.py",
            true,
            "echo 'exit(1)' > h.py",
        ),
        (
            "echo '#include <b.h>' > a.cu; touch inc/b.h",
            "a.cu --on cuda@12.9",
            true,
            "echo '#error' > inc/b.h",
        ),
        (
            "echo '#include H' > a.cu; touch b.h",
            r#"a.cu --on cuda@12.9 --tool nvrtc --flags '-DH=\<b.h\>'"#,
            false,
            "echo '#error' > b.h",
        ),
        (
            &format!("{wrapped}; touch a.ll"),
            "a.ll --on llvm@./tc --target sm_70",
            true,
            "ln -sf /bin/false tc/bin/real",
        ),
    ];
    for (set_up, subject, is_reusable, change) in cases {
        let sandbox = Sandbox::with(&[]);
        sandbox
            .shell(&format!("mkdir inc; touch a.sh; {set_up}"))
            .exits(0);
        let environment = "export PATH=$PWD/bin:$PATH CPATH=$PWD/inc PYTHONDONTWRITEBYTECODE=1";
        let again = || {
            sandbox.shell(&format!(
                "{environment}; crossprobe try --reuse --json {subject}"
            ))
        };
        again().ends(&["pass"]);
        assert_eq!(
            again().column("reused"),
            [is_reusable.to_string()],
            "{subject}"
        );
        sandbox.shell(change).exits(0);
        assert_eq!(again().exits(1).column("reused"), ["false"], "{subject}");
    }
}

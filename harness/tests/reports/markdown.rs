//! The first screen, read in its Markdown form.

use super::{edit, night, nightly, set_host_fact};
use crate::support::Sandbox;

fn screen(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox
        .run(&format!("report {arguments} --format markdown --out r.md"))
        .exits(0);
    sandbox.read("r.md")
}

#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("no {part:?} in its place in\n{text}");
        };
        rest = after;
    }
}

#[test]
fn it_tells_new_from_fixed_and_known_and_says_what_it_compares_with() {
    let sandbox = nightly();
    night(&sandbox, "monday", &["ONE"]);
    night(&sandbox, "tuesday", &["TWO"]);
    night(&sandbox, "wednesday", &["TWO"]);

    let changes = [
        "New failures",
        "(was pass): `TWO is on`",
        "Fixed",
        "Gone: ONE is on",
        "<details><summary>Known",
        "old.sh",
    ];
    for (arguments, compared) in [
        ("tuesday --baseline monday", "the baseline `monday`"),
        ("tuesday monday", "the run before, `monday`"),
    ] {
        let text = screen(&sandbox, arguments);
        in_order(
            &text,
            &[
                "❌ nightly: 1 new failure, 1 fixed",
                compared,
                "env `TWO` (unset → `1`)",
            ],
        );
        in_order(&text, &changes);
    }

    in_order(
        &screen(&sandbox, "monday tuesday wednesday --baseline monday"),
        &changes,
    );
    in_order(
        &screen(&sandbox, "monday tuesday wednesday"),
        &[
            "✅ nightly: Nothing new",
            "<details>",
            "failed alike before",
        ],
    );
    in_order(
        &screen(&sandbox, "wednesday"),
        &["1 new failure", "no baseline", "TWO is on"],
    );

    night(&sandbox, "thursday --baseline wednesday", &["TWO"]);
    in_order(
        &screen(&sandbox, "thursday"),
        &["Nothing new", "when it ran, with the baseline `wednesday`"],
    );
    in_order(&screen(&sandbox, "thursday --baseline monday"), &changes);
}

#[test]
fn a_pass_on_another_machine_is_no_fix_but_a_fresh_agent_on_another_night_is_the_same_machine() {
    let sandbox = nightly();
    night(&sandbox, "first", &["ONE"]);
    night(&sandbox, "second", &[]);
    for run in ["first", "second"] {
        set_host_fact(&sandbox, run, "host name", &format!("agent-{run}"));
        set_host_fact(&sandbox, run, "CI system", "Buildkite");
    }

    let expected = [
        "1 new failure\n",
        "1 cell ended differently between machines",
        "ONE is on",
        " in `first`",
    ];
    in_order(&screen(&sandbox, "first second"), &expected);

    edit(&sandbox, "first/run.json", |header| {
        header["run"]["started"] = "2020-01-01T00:00:00Z".into()
    });
    in_order(&screen(&sandbox, "first second"), &["✅ nightly: 1 fixed"]);
}

#[test]
fn what_was_not_tested_is_never_good_news() {
    let sandbox = nightly();
    night(&sandbox, "whole", &["ONE"]);
    night(&sandbox, "cut", &[]);
    let journal = sandbox.read("cut/journal.jsonl");
    let lines = journal.split_inclusive('\n');
    let without_one: String = lines.filter(|line| !line.contains("one.sh")).collect();
    sandbox.write("cut/journal.jsonl", without_one);
    in_order(
        &screen(&sandbox, "cut --baseline whole"),
        &[
            "❌ nightly: Incomplete; 1 cell not tested\n",
            "Broken infrastructure",
            "**not run**",
        ],
    );

    sandbox.write("probes/two.sh", "# probe: run: no-such-compiler {file}\n");
    night(&sandbox, "broken", &["ONE"]);
    in_order(
        &screen(&sandbox, "broken whole"),
        &[
            "❌ nightly: 1 cell not tested\n",
            "Broken infrastructure",
            "no-such-compiler",
        ],
    );
}

#[test]
fn a_long_report_fits_a_comment_and_cuts_known_failures_first() {
    let sandbox = nightly();
    let folder = "deep".repeat(60);
    let filler = " long".repeat(60);
    // Letters, unlike numbers, give each of the 50 probes a signature of its own.
    for first in 'g'..='k' {
        for second in 'g'..='p' {
            sandbox.write(
                &format!("probes/{folder}/{folder}/{folder}/{first}{second}.sh"),
                format!("echo 'LLVM ERROR: {first}{second} ```{filler}'\nexit 1\n"),
            );
        }
    }
    sandbox.write(
        "nightly.yaml",
        "toolchains: [host]\nprobes: ['probes/**/*.sh']\n",
    );
    night(&sandbox, "run", &[]);

    let text = screen(&sandbox, "run");
    assert!(text.len() <= 65_536, "{}", text.len());
    assert_eq!(text.matches("- **fatal-error**").count(), 50);
    in_order(
        &text,
        &[
            "50 new failures",
            "````text",
            "Known failures",
            "1 cause not shown",
            "</details>",
            "Cut to fit",
        ],
    );
}

#[test]
fn shards_are_parts_of_one_night() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox.write(
        "nightly.yaml",
        "toolchains: [llvm@18.1.8, llvm@21.1.8]\ntargets: [sm_70]\nprobes: ['*.ll']\n",
    );
    night(&sandbox, "one --shard 1/2", &[]);
    night(&sandbox, "two --shard 2/2", &[]);

    let text = screen(&sandbox, "one two");
    in_order(
        &text,
        &["1 new failure\n", "2 cells: 1 unexpected, 1 expected"],
    );
    assert!(!text.contains("between machines"), "{text}");
}

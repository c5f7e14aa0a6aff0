use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::model::Step;
use crate::plan::tests;

/// Each test as a line of shell, with `?` before a check, and then the notes.
fn plan(source: &str) -> Vec<String> {
    let step = |step: &Step| {
        let files = [
            ("<", &step.stdin),
            (">", &step.stdout),
            ("2>", &step.stderr),
        ];
        let files = files
            .into_iter()
            .filter_map(|(operator, file)| Some(format!("{operator}{}", file.as_ref()?)));
        format!(
            "{}{}",
            if step.checks { "?" } else { "" },
            step.run.0.iter().cloned().chain(files).join(" ")
        )
    };
    let test = |(line, keys): &Test| {
        let expect = keys.expect.as_ref().map(|expect| {
            format!(
                " => {:?} at {:?}",
                expect.outcome[0],
                expect.step.unwrap_or(0)
            )
        });
        format!(
            "{}: {}{}",
            line.unwrap_or(0),
            keys.run.iter().map(step).join("; "),
            expect.unwrap_or_default()
        )
    };
    let (tests, notes) = read(source).unwrap();
    let all = tests.iter().map(test).chain(
        notes
            .into_iter()
            .map(|note| note.replace("the RUN line on line ", "")),
    );
    all.map(|text| text.replace("{out}", "T").replace("{file}", "S"))
        .collect()
}

fn lines(commands: &[&str]) -> Vec<String> {
    plan(
        &commands
            .iter()
            .map(|command| format!("; RUN: {command}\n"))
            .collect::<String>(),
    )
}

#[test]
fn each_compiler_line_is_a_probe() {
    assert_eq!(
        lines(&[
            "llc -mcpu=gfx90a \\  ",
            "  <%s|FileCheck %s",
            "not --crash ./bin/opt %s -o %t.bc",
            "%if ptxas %{ x %}"
        ]),
        [
            "1: llc -mcpu=gfx90a <S >pipe-1-1; ?FileCheck S <pipe-1-1",
            "3: opt S -o T.bc => Abnormal at 1",
            "4 was not run: `%if` is not known outside lit",
        ]
    );
}

#[test]
fn quoted_operators_are_words() {
    assert_eq!(
        lines(&[
            r#"opt -passes=require\<aa\>,'default<O2>' -S %s | grep "|" | grep -v #1 | not grep 'ret %x'"#
        ]),
        [
            "0: opt -passes=require<aa>,default<O2> -S S >pipe-1-1; ?grep | <pipe-1-1 >pipe-1-2; \
          ?grep -v #1 <pipe-1-2 >pipe-1-3; ?sh -c ! \"$@\" not grep ret %x <pipe-1-3"
        ]
    );
}

#[test]
fn streams_go_where_a_shell_sends_them() {
    let first = |command| lines(&[command])[0].clone();
    assert_eq!(
        first("llc 2>&1 | cat"),
        "0: llc >pipe-1-1 2>pipe-1-1; cat <pipe-1-1"
    );
    assert_eq!(
        first("llc 2>&1 >/dev/null | cat"),
        "0: llc >/dev/null 2>pipe-1-1; cat <pipe-1-1"
    );
    assert_eq!(
        first("llc >/dev/null 2>&1 | cat"),
        "0: llc >/dev/null; cat </dev/null"
    );
    assert_eq!(first("llc -O2>%t"), "0: llc -O2 >T");
    assert_eq!(first("llc &>%t"), "0: llc >T 2>T");
}

#[test]
fn a_line_takes_along_the_lines_that_make_and_check_its_files() {
    assert_eq!(
        lines(&[
            "llvm-as %s -o %t1",
            "llvm-as %s -o %t2",
            "llvm-link %t1 %t2 > %t3",
            "cat %t3 | FileCheck %s",
            "diff %t1 %t2"
        ]),
        [
            "1: llvm-as S -o T1",
            "2: llvm-as S -o T1; llvm-as S -o T2; ?diff T1 T2",
            "3: llvm-as S -o T1; llvm-as S -o T2; llvm-link T1 T2 >T3; ?cat T3 >pipe-4-1; ?FileCheck S <pipe-4-1",
        ]
    );
    assert_eq!(
        lines(&[
            "rm -rf %t && split-file %s %t",
            "not llc %t/a.ll 2>%t.err",
            "FileCheck %s <%t.err",
            "llc %t/b.ll"
        ]),
        [
            "2: rm -rf T; split-file S T; llc T/a.ll 2>T.err; ?FileCheck S <T.err => Rejected at 3",
            "4: rm -rf T; split-file S T; llc T/b.ll",
        ]
    );
    assert_eq!(
        lines(&[
            "llc -stats-file=%t",
            "grep a %t",
            "opt -stats-file=%t",
            "grep b %t"
        ]),
        [
            "1: llc -stats-file=T; ?grep a T",
            "3: opt -stats-file=T; ?grep b T"
        ]
    );
    assert_eq!(
        lines(&[
            "opt bug.ll -o ./a.bc",
            "llc a.bc -o a.s",
            "FileCheck %s < a.s",
            "llc bug.ll >& /dev/null"
        ]),
        [
            "1: opt bug.ll -o ./a.bc",
            "2: opt bug.ll -o ./a.bc; llc a.bc -o a.s; ?FileCheck S <a.s",
            "4: llc bug.ll >/dev/null"
        ]
    );
    assert_eq!(
        lines(&["opt -summary-file %t", "llvm-dis %t"])[1],
        "2: opt -summary-file T; llvm-dis T"
    );
}

#[test]
fn what_depends_on_a_line_that_cannot_run_is_named_too() {
    assert_eq!(
        lines(&[
            "%python gen.py > %t",
            "llc %t",
            "llc %s",
            "FileCheck %s",
            "mkdir %t.d && cd %t.d",
            "llc a.ll"
        ]),
        [
            "0: llc S",
            "1 was not run: `%python` is not known outside lit",
            "2 was not run: it needs line 1, which was not run",
            "4 was not run: it starts no compiler, and no compiler's line needs it",
            "5 was not run: the `cd` on line 5 needs a shell",
            "6 was not run: the `cd` on line 5 needs a shell",
        ]
    );
}

#[test]
fn definitions_conditions_and_variables_are_read() {
    let source = "// REQUIRES: asserts, amdgpu-registered-target, shell\n// DEFINE: %{cpu} = gfx90a\n\
        // DEFINE: %{go} = llc \\\n// DEFINE: -mcpu=%{cpu}\n// RUN: %{go}\n// REDEFINE: %{cpu} = gfx1100\n\
        /* RUN: not env A=b %{go} */\n// END.\n// RUN: opt\n";
    assert_eq!(
        plan(source),
        [
            "5: llc -mcpu=gfx90a",
            "7: llc -mcpu=gfx1100 => Rejected at 1",
            "`REQUIRES: shell` was not evaluated"
        ]
    );
    let (tests, _) = read(source).unwrap();
    assert!(tests[0].1.assertions && tests[0].1.env.set.is_empty());
    assert!(
        read("; RUN: env 'not a name=b' llc").unwrap().0[0]
            .1
            .env
            .set
            .is_empty()
    );
    assert_eq!(tests[1].1.env.set["A"].as_deref(), Some("b"));
}

#[test]
fn a_flood_of_lines_or_definitions_is_refused() {
    assert!(
        read(&"; RUN: llc %t\n".repeat(2001))
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
    let doubling: String = (1..40)
        .map(|n| format!("; DEFINE: %{{d{n}}} = %{{d{0}}} %{{d{0}}}\n", n - 1))
        .collect();
    assert!(
        read(&format!("{doubling}; RUN: %{{d39}}\n"))
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
}

proptest! {
    #![proptest_config(tests::seeded(512))]

    #[test]
    fn any_run_line_gives_a_sound_probe_or_a_note(
        commands in prop::collection::vec(r#"((llc|not|--crash|FileCheck|rm|-o|%s|%t|%%|2>&1|[|<>&;'"%é]) ?){0,10}"#, 1..4),
    ) {
        let (tests, notes) = read(&commands.iter().map(|command| format!("; RUN: {command}\n")).collect::<String>()).unwrap();
        prop_assert!((1..=commands.len()).contains(&(tests.len() + notes.len())));
        prop_assert!(tests.iter().all(|(_, keys)| !keys.run.is_empty() && keys.validate().is_ok()));
    }
}

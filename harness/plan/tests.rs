//! Reading headers and matrices.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use schemars::schema_for;

use super::{Matrix, header};
use crate::base::yaml::Document;
use crate::base::{UserError, glob};
use crate::model::ProbeConfig;
use crate::model::verdict::ExpectedOutcome;

use crate::base::testing::seeded;

fn read_header(source: &str) -> Result<ProbeConfig, UserError> {
    let lines = header::lines(|| "a.ll".to_owned(), source)?;
    let (config, _) = header::read("a.ll", lines)?;
    Ok(config)
}

#[track_caller]
fn assert_refused(source: &str, expected: &str) {
    let message = read_header(source).unwrap_err().to_string();
    assert!(message.contains(expected), "{source}\n{message}");
}

#[test]
fn scalars_keep_their_text() {
    let text = "x-base: &base { A: 12.10, B: 010, C: no, D: TRUE, E: 1e3, F: 0x1F }\n\
                env: { <<: *base, G: null }\n";
    let config: ProbeConfig = Document::parse("a.yaml", text).unwrap().read().unwrap();

    let values: Vec<_> = config.env.set.values().map(Option::as_deref).collect();
    assert_eq!(
        values,
        [
            Some("12.10"),
            Some("010"),
            Some("no"),
            Some("TRUE"),
            Some("1e3"),
            Some("0x1F"),
            None
        ]
    );
}

#[test]
fn a_header_is_read_from_any_kind_of_comment() {
    let long = "; probe: targets: [sm_70]\n\
                ; probe: expect:\n\
                ; probe:   outcome: [rejected]\n\
                probe:\n";
    let long = read_header(long).unwrap();
    assert_eq!(
        long.expect.as_ref().unwrap().outcome,
        [ExpectedOutcome::Rejected]
    );

    let short = "//probe: targets: SM_70  \r\nint x;\r\n  # probe: expect: rejected\r\n";
    assert_eq!(read_header(short).unwrap(), long);
}

#[test]
fn a_mistake_in_a_header_points_at_the_files_own_line() {
    let misspelt = "define void @f()\n\n; probe: about: x\n; probe: expcet: pass\n";
    assert_refused(misspelt, "a.ll:4:10");
    assert_refused(misspelt, "; probe: expcet: pass");
    assert_refused(misspelt, "`expect`");

    assert_refused("; probe: run: llc {file} | grep x\n", "without a shell");
    assert_refused("; probe: memory: 512\n", "unit");
    assert_refused("; probe: expect: pass\n; probe: expect: clean\n", "a.ll:2");
    assert_refused(
        "// probe: launch: { kernel: k, args: { type: u8, value: 256 } }",
        "type u8",
    );
}

#[test]
fn a_line_that_just_misses_the_header_is_a_mistake_and_prose_is_not() {
    for near_miss in [
        "; probe: check:\n;   contains: x\n",
        "; probe: targets:\n;   - sm_70\n",
        "; Probe: check: x\n",
        "# probe : expect: crash\n",
        "/* probe: expect: crash */\n",
    ] {
        assert_refused(near_miss, "would be ignored");
    }

    for prose in [
        "; Probe: does it crash: yes\n",
        "// Probe: note: slow\n",
        "; probe: expect: pass\n; see: the tracker\n",
    ] {
        assert!(read_header(prose).is_ok(), "{prose}");
    }
}

#[test]
fn a_list_without_brackets_is_shown_with_them() {
    assert_refused("; probe: targets: sm_70, sm_80\n", "[sm_70, sm_80]");
    assert_refused(
        "; probe: toolchains: llvm@18, llvm@19\n",
        "[llvm@18, llvm@19]",
    );
}

/// The language and the text of each fenced block.
fn code_blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = markdown.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n'))
}

fn starts_with_a_matrix_key(yaml: &str) -> bool {
    let Some(line) = yaml.lines().find(|line| !line.starts_with('#')) else {
        return false;
    };
    let key = line.split(':').next().unwrap();
    schema_for!(Matrix).as_value()["properties"]
        .get(key)
        .is_some()
}

fn read_matrix(yaml: &str) -> Result<Matrix, UserError> {
    Document::parse("m.yaml", yaml)?.read()
}

#[test]
fn every_matrix_and_header_in_the_manual_is_read() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));

    let mut examples = 0;
    for page in glob::paths(repository, "docs/**/*.md").unwrap() {
        let markdown = fs::read_to_string(&page).unwrap();
        for (language, block) in code_blocks(&markdown) {
            let error = if language == "yaml" && starts_with_a_matrix_key(block) {
                read_matrix(block).err()
            } else if language != "yaml" && block.contains(" probe: ") {
                read_header(block).err()
            } else {
                continue;
            };

            if let Some(error) = error {
                panic!("{}: {error}", page.display());
            }
            examples += 1;
        }
    }
    assert!(examples > 10, "{examples}");
}

/// A line that looks more or less like one of a header.
fn header_line() -> impl Strategy<Value = String> {
    let marker = r"(;|//|#) ?probe: {0,3}";
    let key = r"(expect|known|run|env|targets|check|launch|timeout|- on|<<|\PC{0,3}):? ?";
    let value = r#"[\[\]{}*&!,:'" a-z0-9.@é-]{0,20}"#;
    (marker, key, value).prop_map(|(marker, key, value)| format!("{marker}{key}{value}\n"))
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_header_is_read_or_refused_with_a_message(
        lines in prop::collection::vec(header_line(), 0..5),
    ) {
        match read_header(&lines.concat()) {
            Ok(config) => {
                // What a run records of it must read back the same.
                let recorded = serde_json::to_value(&config).unwrap();
                let read_back: ProbeConfig = serde_json::from_value(recorded).unwrap();
                prop_assert_eq!(read_back, config);
            }
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }
}

//! The parsers of specs and headers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::base::glob;
use crate::base::yaml::Document;
use crate::model::ProbeConfig;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Pick, Spec, Target, Vendor};

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}

fn keys(source: &str) -> Result<ProbeConfig, String> {
    header::lines(|| "a.ll".to_owned(), source)
        .and_then(|lines| header::read("a.ll", lines))
        .map(|(keys, _)| keys)
        .map_err(|error| error.to_string())
}

#[test]
fn a_range_includes_both_its_series() {
    let range = "LLVM@14..19.1".parse::<Spec>().unwrap().range().unwrap();
    let inside =
        ["13.0.1", "14.0.0", "19.1.7", "19.2.0"].map(|text| range.contains(&text.parse().unwrap()));
    assert_eq!(inside, [false, true, true, false]);
    assert_eq!(
        "llvm@../build".parse::<Spec>().unwrap().pick,
        Pick::Folder("../build".to_owned())
    );
    assert_eq!(
        "llvm@19.1.7=./build".parse::<Spec>().unwrap().pick,
        Pick::Folder("./build".to_owned())
    );
    assert_eq!(
        "llvm@7=07=./a".parse::<Spec>().unwrap().pick,
        Pick::Folder("./a".to_owned())
    );
    assert!(
        "llvm@19..17"
            .parse::<Spec>()
            .unwrap_err()
            .contains("17..19")
    );
}

#[test]
fn a_target_implies_its_vendor_and_features() {
    let target: Target = "GFX90A:xnack+:sramecc-".parse().unwrap();
    assert_eq!(
        (target.vendor(), target.cpu(), &*target.features()),
        (Some(Vendor::Amd), "gfx90a", "+xnack,-sramecc")
    );
    assert!("sm80".parse::<Target>().unwrap_err().contains("sm_80"));
}

#[test]
fn scalars_keep_their_text() {
    let text = "x-base: &base { A: 12.10, B: 010, C: no, D: TRUE, E: 1e3, F: 0x1F }\nenv: { <<: *base, G: null }\n";
    let read: ProbeConfig = Document::parse("a.yaml", text).unwrap().read().unwrap();
    let values: Vec<_> = read.env.set.values().map(Option::as_deref).collect();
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
    let long = keys(
        "; probe: targets: [sm_70]\n; probe: expect:\n; probe:   outcome: [rejected]\nprobe:\n",
    )
    .unwrap();
    assert_eq!(
        long.expect.as_ref().unwrap().outcome,
        [ExpectedOutcome::Rejected]
    );
    assert_eq!(
        keys("//probe: targets: SM_70  \r\nint x;\r\n  # probe: expect: rejected\r\n").unwrap(),
        long
    );
}

#[test]
fn a_mistake_in_a_header_points_at_the_files_own_line() {
    let message =
        keys("define void @f()\n\n; probe: about: x\n; probe: expcet: pass\n").unwrap_err();
    assert!(
        message.contains("a.ll:4:10")
            && message.contains("; probe: expcet: pass")
            && message.contains("`expect`"),
        "{message}"
    );
    assert!(
        keys("; probe: run: llc {file} | grep x\n")
            .unwrap_err()
            .contains("without a shell")
    );
    assert!(keys("; probe: memory: 512\n").unwrap_err().contains("unit"));
    assert!(
        keys("; probe: expect: pass\n; probe: expect: clean\n")
            .unwrap_err()
            .contains("a.ll:2")
    );
}

#[test]
fn a_line_that_just_misses_the_header_is_a_mistake_and_prose_is_not() {
    for near in [
        "; probe: check:\n;   contains: x\n",
        "; probe: targets:\n;   - sm_70\n",
        "; Probe: check: x\n",
        "# probe : expect: crash\n",
        "/* probe: expect: crash */\n",
    ] {
        assert!(
            keys(near).unwrap_err().contains("would be ignored"),
            "{near}"
        );
    }
    for prose in [
        "; Probe: does it crash: yes\n",
        "// Probe: note: slow\n",
        "; probe: expect: pass\n; see: the tracker\n",
    ] {
        assert!(keys(prose).is_ok(), "{prose}");
    }
    assert!(
        keys("; probe: targets: sm_70, sm_80\n")
            .unwrap_err()
            .contains("[sm_70, sm_80]")
    );
    assert!(
        keys("; probe: toolchains: llvm@18, llvm@19\n")
            .unwrap_err()
            .contains("[llvm@18, llvm@19]")
    );
}

#[test]
fn every_matrix_and_header_in_the_manual_is_read() {
    let pages = glob::paths(env!("CARGO_MANIFEST_DIR").as_ref(), "docs/**/*.md").unwrap();
    let fields = schemars::schema_for!(Matrix).to_value();
    let mut read = 0;
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        for (language, block) in text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.split_once('\n'))
        {
            let first = block
                .lines()
                .find(|line| !line.starts_with('#'))
                .and_then(|line| line.split(':').next());
            let result = match language == "yaml"
                && first.is_some_and(|key| fields["properties"].get(key).is_some())
            {
                true => Document::parse("m.yaml", block)
                    .and_then(|document| document.read::<Matrix>())
                    .map(drop)
                    .map_err(|error| error.to_string()),
                false if block.contains(" probe: ") && language != "yaml" => keys(block).map(drop),
                false => continue,
            };
            assert_eq!(result, Ok(()), "{}", page.display());
            read += 1;
        }
    }
    assert!(read > 10, "{read}");
}

#[test]
fn a_launch_compares_within_its_tolerance() {
    let read = keys(
        "// probe: launch: { kernel: k, args: [{ type: f32, len: 4, expect: [1, 2], tolerance: 0.01 }] }",
    )
    .unwrap();
    let argument = &read.launch.unwrap().args[0];
    let bytes = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
    assert_eq!(argument.mismatch(&bytes([1.0, 2.01, 0.995, 2.0])), None);
    assert_eq!(
        argument
            .mismatch(&bytes([1.0, 2.5, f32::NAN, 2.0]))
            .unwrap(),
        "2 of 4 values differ: [1] is 2.5, not 2; [2] is NaN, not 1"
    );
    assert!(
        keys("// probe: launch: { kernel: k, args: { type: u8, value: 256 } }")
            .unwrap_err()
            .contains("u8")
    );
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_spec_that_parses_prints_as_one_that_parses_alike(text in r"[a-zA-Z-]{0,5}@?(system|[0-9.=/~v ]{0,12}|\PC{0,6})") {
        if let Ok(spec) = text.parse::<Spec>() {
            prop_assert_eq!(spec.to_string().parse::<Spec>(), Ok(spec));
        }
    }

    #[test]
    fn any_header_is_read_or_refused_with_a_message(
        lines in prop::collection::vec(
            (r"(;|//|#) ?probe: {0,3}", r"(expect|known|run|env|targets|check|launch|timeout|- on|<<|\PC{0,3}):? ?", r#"[\[\]{}*&!,:'" a-z0-9.@é-]{0,20}"#),
            0..5,
        ),
    ) {
        let source: String = lines.iter().map(|(comment, key, value)| format!("{comment}{key}{value}\n")).collect();
        match keys(&source) {
            // What a run records of it must read back the same.
            Ok(read) => prop_assert_eq!(serde_json::from_value::<ProbeConfig>(serde_json::to_value(&read).unwrap()).unwrap(), read),
            Err(message) => prop_assert!(!message.is_empty()),
        }
    }
}

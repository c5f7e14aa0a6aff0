//! Shrinking a text, or a list of flags, while a test goes on saying yes.

pub mod flags;
mod pieces;

use anyhow::Result;
use futures::future::try_join_all;

use super::minimise::minimise;
use pieces::Cut;

/// Up to this many parts, trying each alone takes fewer tests than halving.
const FEW: usize = 12;

/// A source in two parts: the lines that tell how to run it, which are kept, and the rest.
pub fn split_header(source: &str) -> (String, String) {
    let is_header = |(index, line): &(usize, &str)| {
        let comment = line.trim_start();
        let body = comment.trim_start_matches([';', '/', '#']);
        *index == 0 && line.starts_with("#!")
            || body.len() < comment.len()
                && ["probe:", "RUN:"]
                    .iter()
                    .any(|start| body.trim_start().starts_with(start))
    };
    let (header, body): (Vec<_>, Vec<_>) = source
        .split_inclusive('\n')
        .enumerate()
        .partition(is_header);
    let header = header
        .into_iter()
        .map(|(_, line)| format!("{}\n", line.trim_end_matches('\n')))
        .collect();
    (header, body.into_iter().map(|(_, line)| line).collect())
}

/// The parts of `0..count` that must stay, in order. All of them together satisfy `test`.
/// `halve` is for when most are expected to go. Up to `width` tests run at once.
pub async fn needed(
    count: usize,
    width: usize,
    halve: bool,
    test: impl AsyncFn(Vec<usize>) -> Result<bool>,
) -> Result<Vec<usize>> {
    if count == 0 || test(Vec::new()).await? {
        return Ok(Vec::new());
    }
    let each =
        async |sets: Vec<Vec<usize>>| try_join_all(sets.into_iter().map(|set| test(set))).await;
    if halve && count > FEW {
        return minimise(count, width, each).await;
    }
    // From the end, since a use comes after its definition.
    let mut kept: Vec<_> = (0..count).collect();
    let mut untried = count;
    while untried > 0 {
        let without = |index: usize| [&kept[..index], &kept[index + 1..]].concat();
        let batch: Vec<_> = (0..untried).rev().take(width).map(without).collect();
        match each(batch.clone()).await?.iter().position(|yes| *yes) {
            Some(first) => (kept, untried) = (batch[first].clone(), untried - first - 1),
            None => untried -= batch.len(),
        }
    }
    Ok(kept)
}

/// Deletes blocks, lines and what is inside brackets, from the outside in, until nothing more can go.
pub async fn shrink(
    mut text: String,
    width: usize,
    test: impl AsyncFn(String) -> Result<bool>,
) -> Result<String> {
    for round in 0.. {
        let size = text.len();
        for cut in Cut::ALL {
            for depth in 0.. {
                let Some(parts) = cut.pieces(&text, depth) else {
                    break;
                };
                let only = |kept: &[usize]| pieces::keeping(&text, &parts, kept);
                let kept = needed(parts.len(), width, round == 0, async |kept| {
                    test(only(&kept)).await
                })
                .await?;
                text = only(&kept);
            }
        }
        if text.len() == size {
            break;
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shrunk(text: &str, width: usize, test: impl Fn(&str) -> bool) -> String {
        futures::executor::block_on(shrink(text.to_owned(), width, async |text| Ok(test(&text))))
            .unwrap()
    }

    fn is_balanced(text: &str, open: &str, close: &str) -> bool {
        text.matches(open).count() == text.matches(close).count()
    }

    #[test]
    fn blocks_go_whole_and_wrappers_come_off() {
        let text = "int a()\n{\nreturn 1; // }\n}\nvoid k() {\n  if (x) {\n    f(1, 2); bug(); g(\"(\");\n  }\n}\n";
        let test = |text: &str| {
            let code = text.replace("// }", "");
            is_balanced(&code, "{", "}") && code.contains("void k() {") && code.contains("bug();")
        };
        assert_eq!(shrunk(text, 2, test), "void k() { bug();\n}\n");
    }

    #[test]
    fn indentation_makes_blocks_where_there_are_no_brackets() {
        let text = "function a\n  1\nend\nfunction b\n  2\n  bug\nend\n";
        let test = |text: &str| {
            is_balanced(text, "function", "end") && text.contains("b\n") && text.contains("bug")
        };
        assert_eq!(shrunk(text, 1, test), "function b\n  bug\nend\n");
    }

    #[test]
    fn the_header_and_the_triple_stay() {
        let (header, body) = split_header("#!/bin/sh\n# note\n# probe: expect: pass\nprobe: x\n");
        assert_eq!(
            (&*header, &*body),
            ("#!/bin/sh\n# probe: expect: pass\n", "# note\nprobe: x\n")
        );
        let text = "target triple = \"amdgcn\"\na\nbug\n";
        assert_eq!(
            shrunk(text, 1, |text| text.contains("bug")),
            "target triple = \"amdgcn\"\nbug\n"
        );
    }

    proptest! {
        #![proptest_config(crate::plan::tests::seeded(200))]

        #[test]
        fn any_text_shrinks_to_one_that_passes_the_test(
            before in "[a-cé(){}\\[\\];,\"'/\\\\ \n]{0,60}",
            after in "[a-cé(){}\\[\\];,\"'/\\\\ \n]{0,60}",
            width in 1..4usize,
        ) {
            let text = shrunk(&format!("{before}BUG{after}"), width, |text| text.contains("BUG"));
            prop_assert!(text.contains("BUG") && text.lines().count() == 1, "{text:?}");
        }
    }
}

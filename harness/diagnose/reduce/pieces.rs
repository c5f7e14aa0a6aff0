//! The parts of a text that may be deleted whole. It knows brackets and indentation, and no language: a wrong
//! guess costs a test, never a wrong result.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Lines that choose the target. A command line may make up for them, but the next reader's will not.
const PINNED: [&str; 2] = ["target triple", ".target"];
/// Deeper nesting is deleted only together with what holds it.
const MAX_DEPTH: usize = 32;

/// Ranges of bytes that go or stay together.
pub type Piece = Vec<Range<usize>>;

#[derive(Clone, Copy)]
pub enum Cut {
    /// A line, with all that it opens.
    Blocks,
    /// The first and last line of a block, without what is between them.
    Wrappers,
    Lines,
    /// A statement or an argument inside brackets.
    Items,
}

impl Cut {
    pub const ALL: [Self; 4] = [Self::Blocks, Self::Wrappers, Self::Lines, Self::Items];

    /// The pieces at one depth of nesting, or `None` if the text is not that deep.
    pub fn pieces(self, text: &str, depth: usize) -> Option<Vec<Piece>> {
        let lines = lines(text);
        let bytes = |block: &Range<usize>| lines[block.start].at.start..lines[block.end - 1].at.end;
        let blocks = || Some(blocks_at(&lines, depth)).filter(|blocks| !blocks.is_empty());
        let pieces: Vec<Piece> = match self {
            _ if depth > MAX_DEPTH => return None,
            Self::Blocks => blocks()?.iter().map(|block| vec![bytes(block)]).collect(),
            Self::Wrappers => blocks()?
                .iter()
                .filter(|block| block.len() > 1)
                .map(|block| {
                    vec![
                        lines[block.start].at.clone(),
                        lines[block.end - 1].at.clone(),
                    ]
                })
                .collect(),
            Self::Lines if depth == 0 => lines.iter().map(|line| vec![line.at.clone()]).collect(),
            Self::Lines => return None,
            Self::Items => items(text, depth + 1)?
                .into_iter()
                .map(|item| vec![item])
                .collect(),
        };
        let is_pinned = |range: &Range<usize>| {
            PINNED
                .iter()
                .any(|start| text[range.clone()].starts_with(start))
        };
        Some(
            pieces
                .into_iter()
                .filter(|piece| !piece.iter().any(is_pinned))
                .collect(),
        )
    }
}

/// The text with only those of the pieces that `kept` lists, in ascending order.
pub fn keeping(text: &str, pieces: &[Piece], kept: &[usize]) -> String {
    let gone = pieces
        .iter()
        .enumerate()
        .filter(|(index, _)| kept.binary_search(index).is_err());
    let (mut result, mut from) = (String::new(), 0);
    for range in gone.flat_map(|(_, piece)| piece) {
        result.push_str(&text[from..range.start]);
        from = range.end;
    }
    result + &text[from..]
}

/// The brackets and separators that are outside strings and `//` comments, with their places.
fn punctuation(text: &str) -> impl Iterator<Item = (usize, u8)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|//.*|[(){}\[\];,]"#)
            .expect("a valid pattern")
    });
    TOKEN
        .find_iter(text)
        .filter(|token| token.len() == 1)
        .map(|token| (token.start(), text.as_bytes()[token.start()]))
}

struct TextLine<'t> {
    at: Range<usize>,
    words: &'t str,
    indent: usize,
    /// Brackets opened, less brackets closed.
    opens: isize,
}

fn lines(text: &str) -> Vec<TextLine<'_>> {
    let step =
        |(_, mark)| isize::from(b"({[".contains(&mark)) - isize::from(b")}]".contains(&mark));
    let mut end = 0;
    text.split_inclusive('\n')
        .map(|line| {
            end += line.len();
            let (indent, opens) = (
                line.len() - line.trim_start().len(),
                punctuation(line).map(step).sum(),
            );
            TextLine {
                at: end - line.len()..end,
                words: line.trim(),
                indent,
                opens,
            }
        })
        .collect()
}

/// Blocks as ranges of line numbers.
fn blocks_at(lines: &[TextLine], depth: usize) -> Vec<Range<usize>> {
    let inside = |block: Range<usize>| {
        let own_brace = usize::from(block.len() > 1 && lines[block.start + 1].words == "{");
        let last = &lines[block.end - 1];
        let closed = usize::from(last.opens < 0 || last.indent <= lines[block.start].indent);
        split(lines, block.start + 1 + own_brace..block.end - closed)
    };
    (0..depth).fold(split(lines, 0..lines.len()), |blocks, _| {
        blocks.into_iter().flat_map(inside).collect()
    })
}

fn split(lines: &[TextLine], within: Range<usize>) -> Vec<Range<usize>> {
    let (mut blocks, mut start) = (Vec::new(), within.start);
    while start < within.end {
        let (first, mut end) = (&lines[start], start + 1);
        let mut open = first.opens;
        while end < within.end && !first.words.is_empty() {
            let line = &lines[end];
            let word = line.words.split([' ', ':', ';']).next().unwrap_or_default();
            let continues = [
                "{", "end", "else", "elseif", "elif", "catch", "except", "fi", "done", "esac",
            ];
            let belongs = open > 0
                || line.words.is_empty()
                || line.indent > first.indent
                || line.indent == first.indent && continues.contains(&word);
            if !belongs {
                break;
            }
            (open, end) = (open + line.opens, end + 1);
        }
        // A bracket that nothing closes opens no block, and blank lines at the end are not its last line.
        let last = (start..end)
            .rfind(|index| !lines[*index].words.is_empty())
            .filter(|_| open <= 0);
        end = last.unwrap_or(start) + 1;
        blocks.push(start..end);
        start = end;
    }
    blocks
}

/// What lies between separators inside brackets that are `depth` deep, or `None` if there are no such brackets.
fn items(text: &str, depth: usize) -> Option<Vec<Range<usize>>> {
    let (mut items, mut level, mut start, mut is_reached) = (Vec::new(), 0usize, 0, false);
    for (at, mark) in punctuation(text) {
        match mark {
            b'(' | b'{' | b'[' => {
                level += 1;
                if level == depth {
                    (start, is_reached) = (at + 1, true);
                }
            }
            // A semicolon goes with what it ends, and a comma with what it starts.
            b';' | b',' if level == depth => {
                let end = at + usize::from(mark == b';');
                items.push(std::mem::replace(&mut start, end)..end);
            }
            b';' | b',' => {}
            _ => {
                items.extend((level == depth).then_some(start..at));
                level = level.saturating_sub(1);
            }
        }
    }
    items.retain(|item| !text[item.clone()].trim().is_empty());
    is_reached.then_some(items)
}

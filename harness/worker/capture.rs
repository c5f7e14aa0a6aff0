//! A worker's output, capped: its head, its tail, and the lines between that decide the outcome.

use std::collections::VecDeque;

use crate::classify::Rules;
use crate::model::Outcome;

const HEAD: usize = 512 << 10;
const TAIL: usize = 256 << 10;
/// Room between them, for each outcome, so that a flood of errors cannot crowd out a crash.
const MIDDLE: usize = 32 << 10;
const LONGEST_LINE: usize = 16 << 10;
/// Lines kept before a deciding line, for the verifier's complaint, and after it, for the stack dump.
const BEFORE: usize = 8;
const AFTER: usize = 64;

#[derive(Default)]
pub struct Capture {
    /// The head, then what was kept of the middle.
    kept: Vec<u8>,
    tail: Vec<u8>,
    head_is_full: bool,
    before: VecDeque<Vec<u8>>,
    after: usize,
    used: [usize; Outcome::BY_PRECEDENCE.len()],
    dropped: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8], rules: &Rules) {
        self.tail.extend_from_slice(bytes);
        if !self.head_is_full && self.tail.len() > HEAD + TAIL {
            let end = boundary(&self.tail[..HEAD]);
            self.kept.extend(self.tail.drain(..end));
            self.head_is_full = true;
        }
        if self.head_is_full && self.tail.len() > 2 * TAIL {
            let rest = self
                .tail
                .split_off(boundary(&self.tail[..self.tail.len() - TAIL]));
            let leaving = std::mem::replace(&mut self.tail, rest);
            self.sift(&leaving, rules);
        }
    }

    fn sift(&mut self, leaving: &[u8], rules: &Rules) {
        let mut previous: &[u8] = &[];
        for line in leaving.split_inclusive(|byte| *byte == b'\n') {
            // A flood is mostly one line over and over, which need not be judged again.
            if std::mem::replace(&mut previous, line) == line || line.len() > LONGEST_LINE {
                self.dropped += line.len() as u64;
                continue;
            }
            let outcome = rules.outcome_of_line(&String::from_utf8_lossy(line));
            if let Some(outcome) =
                outcome.filter(|outcome| self.used[outcome.precedence()] < MIDDLE)
            {
                self.used[outcome.precedence()] += line.len() + 1024;
                while let Some(earlier) = self.before.pop_front() {
                    self.keep(&earlier);
                }
                self.after = AFTER + 1;
            }
            if self.after > 0 {
                self.after -= 1;
                self.keep(line);
            } else {
                let mut buffer = if self.before.len() == BEFORE {
                    self.before.pop_front()
                } else {
                    None
                }
                .unwrap_or_default();
                self.dropped += buffer.len() as u64;
                line.clone_into(&mut buffer);
                self.before.push_back(buffer);
            }
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.dropped > 0 {
            self.kept
                .extend((!self.kept.ends_with(b"\n")).then_some(b'\n'));
            self.kept.extend(
                format!(
                    "[crossprobe left out {} bytes]\n",
                    std::mem::take(&mut self.dropped)
                )
                .bytes(),
            );
        }
        self.kept.extend_from_slice(bytes);
    }

    pub fn finish(mut self) -> String {
        let rest = [
            self.before.make_contiguous().concat(),
            std::mem::take(&mut self.tail),
        ]
        .concat();
        self.keep(&rest);
        String::from_utf8_lossy(&self.kept).into_owned()
    }
}

/// Where to cut: after a whole line or, failing that, a whole word, so that no secret is cut out of its mask.
fn boundary(bytes: &[u8]) -> usize {
    let near_end = |at: &usize| bytes.len() - at < TAIL / 2;
    let after = |byte| memchr::memrchr(byte, bytes).filter(near_end);
    after(b'\n')
        .or_else(|| after(b' '))
        .map_or(bytes.len(), |at| at + 1)
}

//! Finds what LLVM's verifier objected to, in the lines before its verdict.
//!
//! The verifier prints a sentence and then the IR that it is about. It may do so several times
//! before it gives the verdict, which is the only line that a rule matches.

use std::collections::VecDeque;

use super::line::Line;
use super::signature;
use crate::base::pattern;

/// How many lines of IR after the sentence are key lines.
const KEY_IR_LINES: usize = 2;

#[derive(Debug)]
pub struct Complaint {
    pub text: String,
    /// The function that the offending instruction calls.
    pub callee: Option<String>,
    /// The numbers of the lines that are worth showing.
    pub lines: Vec<usize>,
}

impl Complaint {
    /// The first complaint in the lines that lead up to a verdict.
    pub fn find(before: &VecDeque<Line>) -> Option<Self> {
        let machine_code = before.iter().find_map(Self::of_machine_code);
        machine_code.or_else(|| Self::of_ir(before))
    }

    fn of_machine_code(line: &Line) -> Option<Self> {
        let text = line.text.strip_prefix("*** Bad machine code: ")?;
        Some(Self {
            text: text.trim_end_matches(" ***").to_owned(),
            callee: None,
            lines: vec![line.number],
        })
    }

    fn of_ir(before: &VecDeque<Line>) -> Option<Self> {
        let start = first_sentence(before)?;
        let sentence = &before[start];
        let ir: Vec<_> = before
            .range(start + 1..)
            .take_while(|line| is_ir(&line.text))
            .collect();
        if ir.is_empty() && !sentence.text.ends_with('!') {
            return None;
        }

        let mut lines = vec![sentence.number];
        lines.extend(ir.iter().take(KEY_IR_LINES).map(|line| line.number));
        Some(Self {
            text: sentence.text.clone(),
            callee: ir.iter().find_map(|line| signature::callee(&line.text)),
            lines,
        })
    }
}

/// Walks back through sentences that have IR after them, and returns the index of the earliest.
fn first_sentence(lines: &VecDeque<Line>) -> Option<usize> {
    let mut earliest = None;
    let mut ir_follows = false;
    for (index, line) in lines.iter().enumerate().rev() {
        if is_ir(&line.text) {
            ir_follows = true;
            continue;
        }

        // The sentence nearest to the verdict always counts. One before it must look the part.
        let looks_like_complaint = ir_follows && line.text.ends_with('!');
        if earliest.is_some() && !looks_like_complaint {
            break;
        }
        earliest = Some(index);
        ir_follows = false;
    }
    earliest
}

fn is_ir(line: &str) -> bool {
    let ir = pattern!(concat!(
        r"^(?:[%@!<\[{}]|in function ",
        r"|(?:ptr|i[0-9]+|b?float|half|double|void|label|token|metadata|ret|br|store",
        r"|call|tail|invoke|switch|unreachable|fence|define|declare|resume|musttail)(?:[ *,]|$))"
    ));
    ir.is_match(line)
}

//! The `RUN:` lines of a test from LLVM's suite or tracker, read as probes.

use super::Keys;
use super::keys::{Expect, Step};
use crate::outcome::verdict::Wanted;

/// Programs that judge another's output.
const CHECKERS: [&str; 6] = ["FileCheck", "grep", "count", "diff", "cmp", "test"];
/// lit's substitutions, longest first, with what stands for each here.
const SUBSTITUTIONS: [(&str, &str); 7] = [
    ("%clang_cc1", "clang -cc1"),
    ("%clangxx", "clang++"),
    ("%clang", "clang"),
    ("%s", "{file}"),
    ("%S", "{dir}"),
    ("%p", "{dir}"),
    ("%t", "{out}"),
];

/// A probe's keys, with its line's number where the file has several.
pub type Test = (Option<usize>, Keys);

/// The tests of a file, and notes that name the lines which cannot be run.
pub fn read(source: &str) -> (Vec<Test>, Vec<String>) {
    let (mut tests, mut notes): (Vec<Test>, _) = Default::default();
    if !source.contains("RUN:") {
        return (tests, notes);
    }
    for (number, command) in commands(source) {
        let number_of_steps = tests.last().map_or(0, |(_, keys)| keys.run.len());
        match parse(&command, number_of_steps) {
            Err(reason) => {
                Vec::push(&mut notes, format!("the RUN line on line {number} was not run: {reason}"))
            }
            Ok(keys) => match tests.last_mut() {
                // A line that reads what the one before it wrote continues that test.
                Some((_, earlier)) if continues(earlier, &keys) => {
                    earlier.run.extend(keys.run);
                    earlier.expect = keys.expect.or(earlier.expect.take());
                }
                _ if keys.run.iter().all(|step| step.checks) => {
                    notes.push(format!("the RUN line on line {number} was not run: it starts no compiler"));
                }
                _ => tests.push((Some(number), keys)),
            },
        }
    }
    if let [(number, _)] = &mut tests[..] {
        *number = None;
    }
    for line in source.lines().filter_map(comment) {
        if line.strip_prefix("XFAIL:").is_some_and(|condition| condition.trim() == "*") {
            let outcome = vec![Wanted::Rejected, Wanted::Abnormal, Wanted::WrongResult];
            tests
                .iter_mut()
                .for_each(|(_, keys)| keys.expect = Some(Expect { outcome: outcome.clone(), message: None }));
        } else if ["REQUIRES:", "UNSUPPORTED:", "XFAIL:"].iter().any(|key| line.starts_with(key)) {
            notes.push(format!("`{line}` was not evaluated"));
        }
    }
    (tests, notes)
}

fn comment(line: &str) -> Option<&str> {
    let line = line.trim();
    let body = line.trim_start_matches([';', '/', '#']);
    (body.len() < line.len()).then(|| body.trim_start())
}

/// Each `RUN:` line with its number, joined with the lines that continue it.
fn commands(source: &str) -> Vec<(usize, String)> {
    let mut commands: Vec<(usize, String)> = Vec::new();
    for (index, line) in source.lines().enumerate() {
        let Some(text) = comment(line).and_then(|body| body.strip_prefix("RUN:")) else { continue };
        match commands.last_mut() {
            Some((_, open)) if open.ends_with('\\') => {
                open.pop();
                open.push_str(text);
            }
            _ => commands.push((index + 1, text.to_owned())),
        }
    }
    commands
}

fn continues(earlier: &Keys, later: &Keys) -> bool {
    let temporary = |word: &&String| word.contains("{out}");
    let reads = later.run.iter().any(|step| {
        let inputs = step
            .run
            .0
            .iter()
            .zip(&step.run.0[1..])
            .filter(|(before, _)| *before != "-o")
            .map(|(_, word)| word);
        inputs.chain(&step.stdin).filter(temporary).any(|word| !word.starts_with("-o"))
    });
    let wrote =
        earlier.run.iter().any(|step| step.run.0.iter().chain(&step.stdout).any(|word| temporary(&word)));
    reads && wrote
}

fn substitute(command: &str) -> Result<String, String> {
    let (mut done, mut rest) = (String::new(), command);
    while let Some(at) = rest.find('%') {
        done.push_str(&rest[..at]);
        rest = &rest[at..];
        let whole = |name: &str| {
            rest.strip_prefix(name)
                .is_some_and(|after| name == "%t" || !after.starts_with(char::is_alphabetic))
        };
        let known = SUBSTITUTIONS
            .iter()
            .chain(&[("%%", "%")])
            .find(|(name, _)| whole(name) || *name == "%%" && rest.starts_with(name));
        let (name, value) = known.ok_or_else(|| {
            format!("`{}` is not known outside lit", rest.split_whitespace().next().unwrap_or("%"))
        })?;
        done.push_str(value);
        rest = &rest[name.len()..];
    }
    Ok(done + rest)
}

/// Puts spaces around the operators that are not quoted, so that `%s|FileCheck` splits as it does in lit.
fn spaced(command: &str) -> String {
    let (mut text, mut quote) = (String::new(), None);
    let mut rest = command;
    while let Some(c) = rest.chars().next() {
        let at_word = text.is_empty() || text.ends_with(' ');
        let operators = ["2>&1", "&&", "||", "|&", "&>", "2>", ">>", "|", "<", ">", ";"];
        let operator =
            operators.iter().find(|op| rest.starts_with(**op) && (at_word || !op.starts_with('2')));
        match operator.filter(|_| quote.is_none()) {
            Some(operator) => {
                text.push_str(&format!(" {operator} "));
                rest = &rest[operator.len()..];
            }
            None => {
                if quote == Some(c) {
                    quote = None;
                } else if quote.is_none() && "'\"".contains(c) {
                    quote = Some(c);
                }
                text.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
    }
    text
}

fn parse(command: &str, earlier_steps: usize) -> Result<Keys, String> {
    let words = shlex::split(&spaced(&substitute(command)?)).ok_or("a quote is not closed")?;
    let mut words = words.into_iter();
    let mut steps = vec![Step::default()];
    while let Some(word) = words.next() {
        let pipe = format!("pipe-{}", earlier_steps + steps.len());
        let Some(step) = steps.last_mut() else { break };
        let mut file = || words.next().ok_or(format!("`{word}` names no file"));
        match word.as_str() {
            "<" => step.stdin = Some(file()?),
            ">" | "&>" => (step.stdout, step.merge) = (Some(file()?), step.merge || word == "&>"),
            "2>&1" => step.merge = true,
            "2>" => {
                let file = file()?;
                if file != "/dev/null" {
                    (step.stdout, step.merge) = (Some(file), true);
                }
            }
            "|" | "|&" => {
                step.merge |= word == "|&";
                step.stdout = Some(pipe.clone());
                steps.push(Step { stdin: Some(pipe), ..Step::default() });
            }
            "&&" | ";" => steps.push(Step::default()),
            "||" | ">>" => return Err(format!("`{word}` needs a shell")),
            _ => step.run.0.push(word),
        }
    }
    let mut expect = None;
    for step in &mut steps {
        let words = &mut step.run.0;
        let negated = words.first().is_some_and(|word| word == "not");
        let crash = negated && words.get(1).is_some_and(|word| word == "--crash");
        words.drain(..usize::from(negated) + usize::from(crash));
        if words.is_empty() {
            return Err("a command is missing".to_owned());
        }
        // A tracker's reproducer often names the reporter's own build.
        words[0] = words[0].rsplit('/').next().unwrap_or_default().to_owned();
        step.checks = CHECKERS.contains(&words[0].as_str());
        if negated && step.checks {
            words.splice(..0, ["sh", "-c", "! \"$@\"", "not"].map(str::to_owned));
        } else if negated {
            expect = Some(Expect {
                outcome: vec![if crash { Wanted::Abnormal } else { Wanted::Rejected }],
                message: None,
            });
        }
    }
    Ok(Keys { run: steps, expect, ..Keys::default() })
}

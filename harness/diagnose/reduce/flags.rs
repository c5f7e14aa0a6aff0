//! The options of a probe that may be dropped: its flags, and those in a command of its own.

use std::ops::Range;

use crate::model::ProbeConfig;

/// An option with its values: which list of words it is in, and where.
pub struct Flag {
    /// A step of the command, or `None` for the flags.
    step: Option<usize>,
    at: Range<usize>,
    pub text: String,
}

pub fn droppable(keys: &ProbeConfig) -> Vec<Flag> {
    let steps = keys.run.iter().enumerate().filter(|(_, step)| !step.checks);
    let lists = steps
        .map(|(index, step)| (Some(index), &step.run.0))
        .chain([(None, &keys.flags.0)]);
    let mut flags = Vec::new();
    for (step, words) in lists {
        let is_value = |word: &&String| {
            !word.starts_with('-') && !["{file}", "{flags}"].contains(&word.as_str())
        };
        for start in (0..words.len()).filter(|index| words[*index].starts_with('-')) {
            let at = start..start + 1 + words[start + 1..].iter().take_while(is_value).count();
            let text = words[at.clone()].join(" ");
            // A placeholder names the input, the output or the target, which the cell is about.
            if step.is_none() || !text.contains('{') {
                flags.push(Flag { step, at, text });
            }
        }
    }
    flags
}

/// The keys with only those of the flags that `kept` lists.
pub fn keeping(keys: &ProbeConfig, flags: &[Flag], kept: &[usize]) -> ProbeConfig {
    let mut keys = keys.clone();
    for (_, flag) in flags
        .iter()
        .enumerate()
        .rev()
        .filter(|(index, _)| !kept.contains(index))
    {
        let words = match flag.step {
            Some(step) => &mut keys.run[step].run.0,
            None => &mut keys.flags.0,
        };
        words.drain(flag.at.clone());
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Step;

    #[test]
    fn an_option_goes_with_its_value_and_placeholders_stay() {
        let step = Step::of("nvcc -D A -arch={target} -O2 {file} -o {out}".split(' '));
        let keys = ProbeConfig {
            run: vec![step],
            ..ProbeConfig::default()
        };
        let flags = droppable(&keys);
        assert_eq!(
            flags.iter().map(|flag| &flag.text).collect::<Vec<_>>(),
            ["-D A", "-O2"]
        );
        assert_eq!(
            keeping(&keys, &flags, &[1]).run[0].run.0.join(" "),
            "nvcc -arch={target} -O2 {file} -o {out}"
        );
    }
}

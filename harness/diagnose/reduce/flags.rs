//! The options of a probe that may be dropped: its flags, and those in a command of its own.

use std::ops::Range;

use crate::model::ProbeConfig;

/// An option with its values.
pub struct Flag {
    /// The step of the command that it is in, or `None` if it is in the probe's flags.
    step: Option<usize>,
    /// Its words, as indices into that step or into the flags.
    words: Range<usize>,
    pub text: String,
}

pub fn droppable(config: &ProbeConfig) -> Vec<Flag> {
    let mut flags = Vec::new();
    for (index, step) in config.run.iter().enumerate() {
        if step.checks {
            continue;
        }
        // A placeholder names the input, the output or the target, which the cell is about.
        let options = options_in(&step.run.0, Some(index));
        flags.extend(options.into_iter().filter(|flag| !flag.text.contains('{')));
    }
    flags.extend(options_in(&config.flags.0, None));
    flags
}

fn options_in(words: &[String], step: Option<usize>) -> Vec<Flag> {
    let mut options = Vec::new();
    for (start, word) in words.iter().enumerate() {
        if !word.starts_with('-') {
            continue;
        }
        let values = words[start + 1..].iter().take_while(|word| is_value(word));
        let end = start + 1 + values.count();
        options.push(Flag {
            step,
            words: start..end,
            text: words[start..end].join(" "),
        });
    }
    options
}

/// Whether the word can be a value of the option before it.
fn is_value(word: &str) -> bool {
    !word.starts_with('-') && word != "{file}" && word != "{flags}"
}

/// The configuration with only those of the flags whose indices are in `kept`.
pub fn keeping(config: &ProbeConfig, flags: &[Flag], kept: &[usize]) -> ProbeConfig {
    let mut config = config.clone();
    // Removing from the end keeps the indices of earlier words valid.
    for (index, flag) in flags.iter().enumerate().rev() {
        if kept.contains(&index) {
            continue;
        }
        let words = match flag.step {
            Some(step) => &mut config.run[step].run.0,
            None => &mut config.flags.0,
        };
        words.drain(flag.words.clone());
    }
    config
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Step;

    #[test]
    fn an_option_goes_with_its_value_and_placeholders_stay() {
        let step = Step::of("nvcc -D A -arch={target} -O2 {file} -o {out}".split(' '));
        let config = ProbeConfig {
            run: vec![step],
            ..ProbeConfig::default()
        };
        let flags = droppable(&config);
        assert_eq!(
            flags.iter().map(|flag| &flag.text).collect::<Vec<_>>(),
            ["-D A", "-O2"]
        );
        assert_eq!(
            keeping(&config, &flags, &[1]).run[0].run.0.join(" "),
            "nvcc -arch={target} -O2 {file} -o {out}"
        );
    }
}

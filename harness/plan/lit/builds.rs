//! The kinds of LLVM build on which a test runs in different ways.
//!
//! `%if` and `XFAIL:` change a probe's keys, which are fixed before any toolchain is installed. So
//! a test is read once for each combination of the build's features that it asks about.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::directives::Directives;
use super::features::{self, Features};
use super::{branches, condition};

/// Each further feature doubles the number of times that a file is read.
const MAX_FEATURES: usize = 6;

/// Whether a build has each of the features that a test asks about.
#[derive(Clone, Default)]
pub struct Build(BTreeMap<String, bool>);

impl Build {
    pub fn has(&self, feature: &str) -> bool {
        match self.0.get(feature) {
            Some(is_present) => *is_present,
            None => Features::of_machine().has(feature),
        }
    }

    /// The condition that holds on just such builds.
    pub fn as_condition(&self) -> String {
        let mut terms = self.0.iter().map(|(feature, is_present)| {
            let negation = if *is_present { "" } else { "!" };
            format!("{negation}{feature}")
        });
        terms.join(" && ")
    }
}

/// Every combination of those features, starting with none. Most tests ask about none, and so have
/// one kind of build.
pub fn told_apart_by(directives: &Directives) -> Result<Vec<Build>> {
    let features = features_asked_about(directives);
    if features.len() > MAX_FEATURES {
        bail!("it branches on more than {MAX_FEATURES} features of LLVM, which is the limit");
    }

    let mut builds = vec![Build::default()];
    for feature in features {
        let mut doubled = Vec::new();
        for is_present in [false, true] {
            for mut build in builds.clone() {
                build.0.insert(feature.clone(), is_present);
                doubled.push(build);
            }
        }
        builds = doubled;
    }
    Ok(builds)
}

fn features_asked_about(directives: &Directives) -> BTreeSet<String> {
    let mut asked = BTreeSet::new();
    let mut record = |feature: &str| {
        if features::depends_on_build(feature) {
            asked.insert(feature.to_owned());
        }
        false
    };

    // Only the questions matter here. A mistake is reported when the line is read for a build.
    for command in &directives.commands {
        branches::choose(&command.text, &mut record).ok();
    }
    for xfail in &directives.xfails {
        condition::holds(xfail, &mut record).ok();
    }
    asked
}

//! Julia projects.

pub mod project;

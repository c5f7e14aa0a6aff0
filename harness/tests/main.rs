//! The real binary on real compilers, which are installed on first use.

mod attempts;
mod catalogue;
mod ci;
mod compilers;
mod containment;
mod diagnose;
mod diff;
mod explain;
mod false_green;
mod findings;
mod layers;
mod lit_verdicts;
mod matrices;
mod paste;
mod paths;
mod records;
mod released;
mod reports;
mod resume;
mod reuse;
mod run_lines;
mod store;
mod support;
mod users_files;
mod vendors;
mod verdicts;

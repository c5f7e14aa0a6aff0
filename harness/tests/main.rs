//! The real binary on real compilers, which are installed on first use.

mod catalogue;
mod compilers;
mod containment;
mod diff;
mod explain;
mod hunt;
mod matrices;
mod nightly;
mod paths;
mod records;
mod released;
mod reports;
mod reuse;
mod run_lines;
mod store;
mod support;
mod verdicts;

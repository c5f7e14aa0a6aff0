//! Finding out about one failure.
//!
//! A [`Subject`] turns a file or a run into [`Case`]s. Each stage (`reproduce`, `explain`,
//! `bisect`, `reduce`, `bundle`, `replay`) takes a case, runs changed copies of its cell, asks an
//! [`Oracle`] whether they show the same failure, and adds what it learns to the case. No stage
//! prints.

pub mod bisect;
pub mod bundle;
mod case;
pub mod explain;
mod minimise;
mod oracle;
pub mod reduce;
pub mod replay;
pub mod reproduce;
mod source;
pub mod subject;
pub mod suggestion;

pub use case::{Case, CaseReport, CaseStatus, RecordedCell};
pub use oracle::{Answer, Oracle};
pub use subject::Subject;

//! What `bisect`, `reduce` and `bundle` say.

pub mod bisect;
pub mod bug_report;
pub mod reduce;

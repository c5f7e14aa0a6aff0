//! A folder for an upstream maintainer.

pub mod script;

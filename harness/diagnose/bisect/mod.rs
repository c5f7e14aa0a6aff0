//! Finding the versions at which an outcome changes.

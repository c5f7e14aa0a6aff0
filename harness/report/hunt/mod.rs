//! The results of `bisect` and `reduce`, and the bug report of a bundle.

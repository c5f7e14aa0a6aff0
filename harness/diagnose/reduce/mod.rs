//! Shrinking a text while a test on it holds.

//! `bisect`, `reduce` and bundles.

//! The HTML and Markdown reports, and `history`.

//! The real binary on real compilers, which are installed on first use.

mod compilers;
mod support;

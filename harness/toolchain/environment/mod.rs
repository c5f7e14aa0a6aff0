//! What a compiler needs around it: a Julia project, or a host compiler.

pub mod host_compiler;
pub mod julia;

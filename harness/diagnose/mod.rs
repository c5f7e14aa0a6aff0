//! Finding out why: searches over one function, "run this cell and tell me its outcome". They do no I/O.

pub mod bisect;
pub mod bundle;
pub mod explain;
pub mod minimise;
pub mod reduce;

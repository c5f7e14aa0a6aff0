//! crossprobe beside its peers, on the same work.

fn main() {}

//! The catalogue is built into the binary, and Cargo would not notice a new file in it by itself.

fn main() {
    println!("cargo::rerun-if-changed=probes");
    println!("cargo::rerun-if-changed=matrices");
}

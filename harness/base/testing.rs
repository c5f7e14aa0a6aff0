//! What the unit tests of all layers share.

use proptest::test_runner::{Config, RngSeed};

/// Settings for a property test that tries the same cases on every run, and leaves no files behind.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}

//! What the tests of planners share: real chips' limits, and seeded property tests.
//!
//! Unit tests cannot use `testkit`, since it links a second copy of recore. They use this crate.

mod chips;
mod resources;

use std::env;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use chips::*;
pub use resources::Resources;

/// Holds `body` to `cases` values of `strategy`. `RECORE_TEST_SEED` picks other ones.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, body: impl Fn(S::Value)) {
    let seed = env::var("RECORE_TEST_SEED").map_or(0, |seed| seed.parse().expect("a whole number"));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        body(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

pub fn any_chip() -> impl Strategy<Value = Chip> {
    proptest::sample::select(&CHIPS[..])
}

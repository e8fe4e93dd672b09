//! The one seed of all randomised tests.

const VARIABLE: &str = "SUBAGENT_TEST_SEED";

/// The seed for a randomised test: the number in the variable `SUBAGENT_TEST_SEED`, or 0 if that is not set.
///
/// # Panics
/// If the variable holds something else than a number.
pub fn test_seed() -> u64 {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let text = value.to_string_lossy();
    if text.trim().is_empty() {
        return 0;
    }
    match text.trim().parse() {
        Ok(seed) => seed,
        Err(_) => panic!("{VARIABLE} must be a whole number from 0 up, but is {text:?}"),
    }
}

/// The settings for a property test that tries `cases` inputs, which [`test_seed`] chooses.
///
/// A failure writes no file, since the seed repeats it.
#[cfg(feature = "proptest")]
pub fn proptest_config(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(test_seed()),
        failure_persistence: None,
        ..Default::default()
    }
}

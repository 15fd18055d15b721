//! Everything is tested through `Config::parse` and `Config::to_json`.

mod adjustments;
mod features;
mod manual;
mod messages;
mod method;
mod round_trip;
mod support;
mod syntax;
mod terms;
mod top_level;

use proptest::test_runner::{self, RngSeed};

use super::Config;
use crate::text::MAX_MESSAGE_BYTES;

#[track_caller]
fn load(text: &str) -> Config {
    match Config::parse(text) {
        Ok(config) => config,
        Err(message) => panic!("{text:.200} was refused: {message}"),
    }
}

/// The message, which must fit the C ABI's error buffer as one line.
#[track_caller]
fn refusal(text: &str) -> String {
    let Err(message) = Config::parse(text) else { panic!("{text:.200} was accepted") };
    assert!(
        message.len() <= MAX_MESSAGE_BYTES && !message.contains(char::is_control),
        "{message:?}"
    );
    message
}

/// Each text must be refused with exactly its message.
#[track_caller]
fn assert_refusals(cases: &[(&str, &str)]) {
    for (text, message) in cases {
        assert_eq!(refusal(text), *message, "for {text:.200}");
    }
}

#[track_caller]
fn assert_refusal_has(text: &str, part: &str) {
    let message = refusal(text);
    assert!(message.contains(part), "{text:.200} gave: {message}");
}

/// The same cases on every run.
fn seeded(cases: u32) -> test_runner::Config {
    test_runner::Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

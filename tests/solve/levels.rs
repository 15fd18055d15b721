//! Runs this whole suite again at each lower SIMD level, and checks that the levels agree.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::process::Command;

use composimplex::simd_level;

use crate::common::*;

const VARIABLE: &str = "COMPOSIMPLEX_SIMD";
const EXPECTED_DIGEST: &str = "COMPOSIMPLEX_TEST_DIGEST";

/// Best first, found without the library's help.
fn levels_of_this_cpu() -> Vec<&'static str> {
    let mut levels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(is_x86_feature_detected!("avx512vbmi2").then_some("avx512"));
        levels.extend(is_x86_feature_detected!("avx2").then_some("avx2"));
    }
    levels.push(if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" });
    levels
}

fn digest() -> String {
    let mut hasher = DefaultHasher::new();
    for config in
        ["{}", "best_of_k", "typical_p: 0.95", "{top_p: 0.9, regularizers: [js, diversity]}"]
    {
        bits(&ln_q(config, &recorded_row(0))).hash(&mut hasher);
    }
    hasher.finish().to_string()
}

#[test]
fn the_suite_passes_at_every_level() {
    if let Ok(forced) = std::env::var(VARIABLE) {
        assert_eq!(simd_level(), forced);
        // The baseline has no fused multiply-add; every other level gives the same bits.
        if let Some(expected) = std::env::var(EXPECTED_DIGEST).ok().filter(|_| forced != "baseline")
        {
            assert_eq!(digest(), expected);
        }
        return;
    }
    let levels = levels_of_this_cpu();
    assert_eq!(simd_level(), levels[0]);
    for level in &levels[1..] {
        let mut suite = Command::new(std::env::current_exe().unwrap());
        let output = suite.env(VARIABLE, level).env(EXPECTED_DIGEST, digest()).output().unwrap();
        assert!(
            output.status.success(),
            "at {level}:\n{}",
            String::from_utf8_lossy(&output.stdout)
        );
    }
    // Written past the harness's capture, so that a CPU which lacks a level shows it.
    writeln!(std::io::stderr(), "SIMD levels tested on this CPU: {}", levels.join(", ")).unwrap();
}

//! Runs this whole suite again at each other SIMD level, and checks that the levels agree.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::process::Command;

use composimplex::simd_level;

use crate::common::*;

const VARIABLE: &str = "COMPOSIMPLEX_SIMD";
/// Set in the runs that this test starts.
const IS_RERUN: &str = "COMPOSIMPLEX_TEST_RERUN";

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
    let levels = levels_of_this_cpu();
    let own = std::env::var(VARIABLE).unwrap_or(levels[0].into());
    assert_eq!(simd_level(), own);
    // Written past the harness's capture, as is the last line, so that a CPU which lacks a level shows it.
    if std::env::var_os(IS_RERUN).is_some() {
        return write!(std::io::stderr(), "digest {};", digest()).unwrap();
    }
    let mut digests = Vec::new();
    for &level in &levels {
        let found = if level == own { digest() } else { rerun_at(level) };
        // The baseline has no fused multiply-add; every other level gives the same bits.
        digests.extend((level != "baseline").then_some(found));
    }
    assert!(digests.iter().all(|found| *found == digests[0]), "{digests:?}");
    writeln!(std::io::stderr(), "SIMD levels tested on this CPU: {}", levels.join(", ")).unwrap();
}

/// Returns that level's digest.
fn rerun_at(level: &str) -> String {
    let mut suite = Command::new(std::env::current_exe().unwrap());
    let output = suite.env(VARIABLE, level).env(IS_RERUN, "1").output().unwrap();
    assert!(output.status.success(), "at {level}:\n{}", String::from_utf8_lossy(&output.stdout));
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    report
        .split_once("digest ")
        .and_then(|(_, rest)| rest.split_once(';'))
        .expect("a digest")
        .0
        .to_owned()
}

//! The Rust API, end to end. `levels` runs all of it again at each lower SIMD level.

mod batch;
mod beam;
mod common;
mod custom;
mod custom_optima;
mod custom_positions;
mod drafts;
mod editing;
#[cfg(feature = "gpu")]
mod gpu;
#[cfg(feature = "gpu")]
mod gpu_host;
#[cfg(feature = "gpu")]
mod gpu_plans;
mod groups;
mod inputs;
mod known_answers;
mod large_supports;
mod lazy_masks;
mod levels;
mod other_samplers;
mod outputs;
mod plans;
mod problems;
mod properties;
mod random_problems;
mod reference;
mod restrictions;
mod sampler;
mod saved;
mod second_row;
mod short_lists;
mod slow_cases;
mod small_model;
mod snapshot_example;
mod snapshot_text;
mod snapshots;
mod steady_draws;
mod supports;

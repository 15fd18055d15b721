//! Turns a language model's logits into its next-token distribution.
//!
//! Greedy decoding, temperature, top-k, top-p and sparsemax are all one optimisation over the
//! probability simplex, and mixing regularisers gives new decoders such as Best-of-K. A [`Decoder`]
//! is made once from a config, and then solves rows:
//!
//! ```
//! use composimplex::Decoder;
//!
//! let decoder = Decoder::new("best_of_k")?;
//! let mut logits = [2.0f32, 1.0, 0.0];
//! let token = decoder.sample(&logits, 42, 0)?;
//! assert!(token < 3);
//!
//! decoder.solve(&mut logits)?; // now ln q
//! assert!((logits[0].exp() - 0.8723).abs() < 1e-4);
//! # Ok::<(), composimplex::Error>(())
//! ```
//!
//! [`Request`] and [`Batch`] add masks, histories and more outputs. [`Sampler`] keeps the state of
//! one sequence, and [`BeamSearch`] that of a search. [`GpuPlan`] takes the same step on logits that lie on
//! a GPU.

// The system's maths library would give each system its own last bits: see clippy.toml.
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

// Each module uses only those below it in docs/architecture.md, which tests/layers.rs checks.
mod adjust;
mod api;
mod config;
mod error;
mod ffi;
mod gpu;
mod heapsort;
mod host;
mod limits;
mod objective;
mod options;
mod outcome;
mod output;
mod pipeline;
mod row;
mod rules;
mod schedule;
mod scratch;
mod select;
mod simd;
mod solver;
mod stateful;
mod text;

pub use api::{
    Admission, Batch, BeamOptions, BeamSearch, Decoder, Extension, GpuPlan, GpuRow, Needs, Request,
    Sampler, Selection, Sequence, Verdict, Verification, gpu_adapter,
};
pub use config::Vocabulary;
pub use error::{Error, ErrorKind};
pub use gpu::{
    BufferRole, Dtype, GpuBuffer, GpuCandidates, GpuDispatch, GpuOffsets, GpuOptions, GpuResult,
    ShaderLanguage,
};
pub use objective::{Iterate, Regularizer};
pub use options::{Backend, Form, RankBy, Role};
pub use outcome::{Alternative, Metrics, Outcome, Solver, TokenProb};
pub use output::Snapshot;
pub use row::{Logit, Logits, TokenBias, Totals};
pub use simd::simd_level;
pub use {half, ndarray};

#[cfg(doctest)]
#[doc = include_str!("../docs/engine.md")]
struct TheManualsRustRuns;

#[cfg(doctest)]
#[doc = include_str!("../docs/architecture.md")]
struct TheWorkedRowIsRight;

#[cfg(doctest)]
#[doc = include_str!("../docs/import.md")]
struct TheImportPagesRustRuns;

#[cfg(doctest)]
#[doc = include_str!("../docs/admission.md")]
struct TheAdmissionPagesRustRuns;

#[cfg(doctest)]
#[doc = include_str!("../docs/gpu.md")]
struct TheGpuPagesRustRuns;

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
//! one sequence, and [`BeamSearch`] that of a search.

mod batch;
mod beam;
mod config;
mod decoder;
mod error;
mod ffi;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod headroom;
mod logits;
mod objective;
mod outcome;
mod output;
mod pipeline;
mod pool;
mod request;
mod row;
mod sampler;
mod scratch;
mod simd;
mod solver;
mod support;

pub use batch::Batch;
pub use beam::{BeamOptions, BeamSearch, Extension, Sequence};
pub use config::Backend;
pub use decoder::{Decoder, gpu_adapter};
pub use error::{Error, ErrorKind};
pub use logits::{Form, Logit, Logits};
pub use objective::{Iterate, Regularizer};
pub use outcome::{Alternative, Metrics, Outcome, Solver, TokenProb};
pub use request::{RankBy, Request};
pub use sampler::Sampler;
pub use simd::simd_level;
pub use {half, ndarray};

#[cfg(doctest)]
#[doc = include_str!("../docs/engine.md")]
struct TheManualsRustRuns;

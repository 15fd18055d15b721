//! Other tools' settings, and the configs that they must come to.

mod admission;
mod breakers;
mod bulk;
mod common;
mod llama_cpp;
mod minimums;
mod overrides;
mod places;
mod refusals;
mod transformers;
mod vllm;

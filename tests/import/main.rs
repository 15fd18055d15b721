//! Other tools' settings, and the configs that they must come to.

mod breakers;
mod common;
mod llama_cpp;
mod overrides;
mod refusals;
mod transformers;
mod vllm;

//! A decoder from another tool's settings.

use super::decoder::Decoder;
use crate::config::{self, Host, Vocabulary};
use crate::error::Error;

impl Decoder {
    /// Makes a decoder that gives another tool's distribution. `dialect` is `transformers`,
    /// `llama.cpp` or `vllm` (also `openai`), and `settings` is that tool's own JSON. `overrides`
    /// is a config of ours, whose keys replace the translation's.
    pub fn import(dialect: &str, settings: &str, overrides: Option<&str>) -> Result<Self, Error> {
        let served = config::import(dialect, settings, overrides, &Host::default())?;
        Self::from_config(served.config, &[])
    }

    /// As [`Self::import`], and also honours llama.cpp's DRY breakers, which are text, and its biases on text.
    pub fn import_with_vocabulary(
        dialect: &str,
        settings: &str,
        overrides: Option<&str>,
        vocabulary: &Vocabulary<'_>,
    ) -> Result<Self, Error> {
        let host = Host { vocabulary: Some(vocabulary), ..Host::default() };
        Self::from_config(config::import(dialect, settings, overrides, &host)?.config, &[])
    }
}

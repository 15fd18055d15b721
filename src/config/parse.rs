//! From a config's text.

use super::types::Config;
use super::{import, resolve};
use crate::text::{self, Result, read_document};

impl Config {
    /// Reads JSON, YAML or the name of a preset. The error is a message for the user.
    pub(crate) fn parse(text: &str) -> Result<Config> {
        read_document("the config", &text::parse(text)?, import::advise, resolve::config)
    }
}

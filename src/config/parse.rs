//! From a config's text.

use super::import::{Handover, Host, Served};
use super::types::Config;
use super::{import, resolve};
use crate::error::Fault;
use crate::host::headroom;
use crate::text::{self, Result, Value, read_document};

impl Config {
    /// Reads JSON, YAML or the name of a preset. The error is a message for the user.
    pub(crate) fn parse(text: &str) -> Result<Config> {
        read(&text::parse(text)?, &[])
    }

    /// As [`Self::parse`], with what a host adds and takes.
    pub(crate) fn parse_for(host: &Host<'_>, text: &str) -> std::result::Result<Served, Fault> {
        host.check_length("the config is", text.len()).map_err(Fault::Config)?;
        headroom::require(Config::memory_to_parse(text))?;
        let mut handover = Handover::new(host.keys);
        let config = text::parse(text).and_then(|mut document| {
            handover.take_from_config(text, &mut document)?;
            read(&document, host.end_tokens)
        });
        Ok(Served { config: config.map_err(Fault::Config)?, host_settings: handover.into_json()? })
    }
}

fn read(document: &Value, end_tokens: &[u32]) -> Result<Config> {
    read_document("the config", document, import::advise, |top| resolve::config(top, end_tokens))
}

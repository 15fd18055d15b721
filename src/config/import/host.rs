//! What a host knows beside the text that it was sent, and what it gets back.

use super::vocabulary::Vocabulary;
use crate::config::types::Config;
use crate::text::Result;

/// The default is a host that says nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Host<'a> {
    pub vocab: Option<usize>,
    pub vocabulary: Option<&'a Vocabulary<'a>>,
    /// The model's end tokens.
    pub end_tokens: &'a [u32],
    /// The top-level keys that the host honours itself.
    pub keys: &'a [&'a str],
    /// A limit on each text, below the parser's own.
    pub max_text_bytes: Option<usize>,
}

impl Host<'_> {
    /// Refuses a text that is over the host's limit. `what` is the subject of the message, with its verb.
    pub fn check_length(&self, what: &str, bytes: usize) -> Result<()> {
        match self.max_text_bytes {
            Some(most) if bytes > most => {
                Err(format!("{what} {bytes} bytes long; the limit for a request is {most}"))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) struct Served {
    pub config: Config,
    /// A JSON object of the host's keys that were found.
    pub host_settings: String,
}

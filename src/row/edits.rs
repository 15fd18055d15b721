//! `logit_bias` and the penalties, as a short list of logits that stand in for the caller's.

use super::{BLOCK, MASKED, Values};
use crate::config::{Config, Penalties};
use crate::error::Fault;

#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub token: u32,
    pub logit: f32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Edits<'a> {
    /// By ascending token.
    edits: &'a [Edit],
    /// Where each block's edits start, up to one past the last edited block.
    block_starts: &'a [u32],
}

impl<'a> Edits<'a> {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    #[inline(always)]
    pub fn in_block(&self, index: usize) -> &'a [Edit] {
        match self.block_starts.get(index..index + 2) {
            Some(&[start, end]) => &self.edits[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Reused from row to row. Their size follows the bias and the penalty window.
#[derive(Default)]
pub(crate) struct EditBuffers {
    recent: Vec<u32>,
    edits: Vec<Edit>,
    block_starts: Vec<u32>,
}

impl EditBuffers {
    /// `values` may end before `vocab`, if all the tokens after it are masked.
    pub fn prepare(
        &mut self,
        config: &Config,
        history: &[u32],
        values: Values<'_>,
        vocab: usize,
    ) -> Result<Edits<'_>, Fault> {
        let (bias, penalties) = (config.logit_bias.as_slice(), &config.penalties);
        let window = if changes_logits(penalties) { penalties.window } else { 0 };
        let history = &history[history.len().saturating_sub(window)..];
        if bias.is_empty() && history.is_empty() {
            return Ok(Edits::default());
        }

        reset(&mut self.recent, history.len())?;
        self.recent.extend_from_slice(history);
        self.recent.sort_unstable();
        require_known("logit_bias", bias.last().map(|&(token, _)| token), vocab)?;
        require_known("the history", self.recent.last().copied(), vocab)?;

        reset(&mut self.edits, values.len().min(bias.len() + history.len()))?;
        reset(&mut self.block_starts, vocab.div_ceil(BLOCK) + 1)?;
        let mut bias = bias.iter().peekable();
        let mut repeats = self.recent.chunk_by(u32::eq).peekable();
        loop {
            let next_biased = bias.peek().map_or(u32::MAX, |entry| entry.0);
            let token = next_biased.min(repeats.peek().map_or(u32::MAX, |run| run[0]));
            if token as usize >= values.len() {
                break;
            }
            let mut logit = values.get(token as usize);
            if let Some(&(_, shift)) = bias.next_if(|entry| entry.0 == token) {
                logit = biased(logit, shift);
            }
            if let Some(run) = repeats.next_if(|run| run[0] == token) {
                logit = penalised(logit, run.len(), penalties);
            }
            self.block_starts.resize(token as usize / BLOCK + 1, self.edits.len() as u32);
            self.edits.push(Edit { token, logit });
        }
        self.block_starts.push(self.edits.len() as u32);
        Ok(Edits { edits: &self.edits, block_starts: &self.block_starts })
    }
}

fn reset<T>(buffer: &mut Vec<T>, capacity: usize) -> Result<(), Fault> {
    buffer.clear();
    Ok(buffer.try_reserve(capacity)?)
}

fn require_known(what: &'static str, highest: Option<u32>, vocab: usize) -> Result<(), Fault> {
    match highest {
        Some(token) if token as usize >= vocab => Err(Fault::UnknownToken { what, token, vocab }),
        _ => Ok(()),
    }
}

fn changes_logits(penalties: &Penalties) -> bool {
    penalties.repetition != 1.0 || penalties.frequency != 0.0 || penalties.presence != 0.0
}

/// Masked, forced and NaN logits are states, which arithmetic must neither leave nor enter.
fn is_ordinary(logit: f32) -> bool {
    logit > MASKED && logit < f32::INFINITY
}

fn biased(logit: f32, shift: f32) -> f32 {
    if shift == f32::NEG_INFINITY && !logit.is_nan() {
        f32::NEG_INFINITY
    } else if is_ordinary(logit) {
        (logit + shift).min(f32::MAX)
    } else {
        logit
    }
}

/// llama.cpp's arithmetic, in its order and precision.
fn penalised(logit: f32, count: usize, penalties: &Penalties) -> f32 {
    if !is_ordinary(logit) {
        return logit;
    }
    let scaled =
        if logit <= 0.0 { logit * penalties.repetition } else { logit / penalties.repetition };
    let cost = count as f32 * penalties.frequency + penalties.presence;
    (scaled.clamp(f32::MIN, f32::MAX) - cost).min(f32::MAX)
}

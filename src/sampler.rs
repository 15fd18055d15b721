//! The state of one sequence.

use crate::config::MAX_VOCAB;
use crate::error::Fault;
use crate::{Decoder, Error, Logit, Logits, Request};

/// A decoder, a seed, and the tokens accepted so far, which feed the penalties.
///
/// The step is the number of accepted tokens, so a draw that is never accepted changes no later
/// draw. A clone is independent of its original.
#[derive(Clone, Debug)]
pub struct Sampler {
    decoder: Decoder,
    seed: u64,
    accepted: Vec<u32>,
}

impl Sampler {
    /// A sampler at step 0.
    pub fn new(decoder: &Decoder, seed: u64) -> Self {
        Self { decoder: decoder.clone(), seed, accepted: Vec::new() }
    }

    /// Chooses the next token, without accepting it.
    pub fn sample<T: Logit>(&self, row: &[T]) -> Result<u32, Error> {
        let outcome = self.request(Logits::new(row)).run()?;
        Ok(outcome.token.expect("a sampler asks for a token"))
    }

    /// Starts a request for the next token, for a mask, more outputs or a place in a batch.
    pub fn request<'a>(&'a self, logits: Logits<'a>) -> Request<'a> {
        self.decoder
            .request(logits)
            .history(&self.accepted)
            .token(self.seed, self.accepted.len() as u64)
    }

    /// Adds a token, drawn or from the prompt, and moves on a step.
    pub fn accept(&mut self, token: u32) -> Result<(), Error> {
        if token as usize >= MAX_VOCAB {
            return Err(Fault::Argument("an accepted token must be from 0 to 16777215").into());
        }
        self.accepted.try_reserve(1).map_err(Fault::from)?;
        self.accepted.push(token);
        Ok(())
    }

    /// The accepted tokens, oldest first.
    pub fn accepted(&self) -> &[u32] {
        &self.accepted
    }

    /// Forgets the accepted tokens and goes back to step 0. The seed stays.
    pub fn reset(&mut self) {
        self.accepted.clear();
    }

    /// Changes the seed, so that clones made after a shared prompt can go their own ways.
    pub fn set_seed(&mut self, seed: u64) {
        self.seed = seed;
    }

    /// As `clone`, but reports running out of memory.
    pub(crate) fn try_clone(&self) -> Result<Self, Fault> {
        let mut clone = Self::new(&self.decoder, self.seed);
        clone.accepted.try_reserve_exact(self.accepted.len())?;
        clone.accepted.extend_from_slice(&self.accepted);
        Ok(clone)
    }

    pub(crate) fn decoder(&self) -> &Decoder {
        &self.decoder
    }
}

//! What a device writes for each row.

use bytemuck::{Pod, Zeroable};

use super::layout::*;
use crate::error::{Error, Fault};
use crate::limits::MAX_VOCAB;
use crate::output::Drawn;

/// One row's result.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct GpuResult {
    status: u32,
    token: u32,
    /// The token's log-probability under q.
    pub log_prob: f32,
    /// Its log-probability under the raw model, if the plan asked for that; otherwise 0.
    pub raw_log_prob: f32,
    /// How many tokens the support rules kept. For a greedy decoder it may be fewer.
    pub support_size: u32,
    /// Steps of mirror ascent, or rounds of the exact solver's search; otherwise 0.
    pub iterations: u32,
    fraction: f32,
    pub(crate) stamp: u32,
}

const _: () = assert!(size_of::<GpuResult>() == WORD * RESULT_WORDS as usize);

impl GpuResult {
    /// Reads the start of `bytes`, which is a row's place in the results' buffer.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        Ok(bytemuck::pod_read_unaligned(bytes.get(..size_of::<Self>()).ok_or(NOT_A_RESULT)?))
    }

    /// The chosen token. A row that failed has its logits as they were. If the error's kind is
    /// [`HandedBack`](crate::ErrorKind::HandedBack), give them to the CPU.
    pub fn token(&self) -> Result<u32, Error> {
        Ok(self.drawn()?.token)
    }

    pub(crate) fn drawn(&self) -> Result<Drawn, Fault> {
        require_success(self.status)?;
        let Self { token, log_prob, fraction, .. } = *self;
        // Rounding can leave a certain token's log-probability a little above 0.
        if token as usize >= MAX_VOCAB
            || !(f32::MIN..1e-3).contains(&log_prob)
            || !(0.0..=1.0).contains(&fraction)
        {
            return Err(NOT_A_RESULT);
        }
        let probability = libm::exp(log_prob.into()).min(1.0);
        Ok(Drawn { token, probability, fraction: fraction.into() })
    }
}

const NOT_A_RESULT: Fault = Fault::Argument("these bytes are not a result that a GPU plan writes");

fn require_success(status: u32) -> Result<(), Fault> {
    match status {
        STATUS_OK => Ok(()),
        STATUS_INVALID_LOGITS => Err(Fault::NanOnGpu),
        STATUS_EMPTY_SUPPORT => Err(Fault::EmptySupport),
        STATUS_HANDED_BACK => Err(Fault::HandedBack),
        _ => Err(NOT_A_RESULT),
    }
}

/// One row's best tokens, from a plan that stops at those. Give them to
/// [`Logits::candidates`](crate::Logits::candidates).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GpuCandidates<'a> {
    /// Ascending.
    pub ids: &'a [u32],
    /// Their logits as the host gave them, since the CPU makes the edits again.
    pub logits: &'a [f32],
    /// ln of the sum of exp over the whole row, as the host gave it. A token's log-probability under the raw model
    /// is its logit less this.
    pub raw_log_total: f32,
    /// The same after the mask, the bias, the penalties and the bans.
    pub log_total: f32,
}

impl<'a> GpuCandidates<'a> {
    /// Reads one row's result, which is [`GpuPlan::result_size`](crate::GpuPlan::result_size) bytes.
    pub fn read(result: &'a [u32]) -> Result<Self, Error> {
        let &[status, count, raw_log_total, log_total, ref arrays @ ..] = result else {
            return Err(NOT_A_RESULT.into());
        };
        require_success(status)?;
        let (ids, logits) = arrays.split_at(arrays.len() / 2);
        let used = ..count as usize;
        Ok(Self {
            ids: ids.get(used).ok_or(NOT_A_RESULT)?,
            logits: bytemuck::cast_slice(&logits[used]),
            raw_log_total: f32::from_bits(raw_log_total),
            log_total: f32::from_bits(log_total),
        })
    }
}

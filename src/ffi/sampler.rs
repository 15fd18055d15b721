//! The sampler handle.

use super::decoder::csx_decoder;
use super::memory::{create, destroy, exclusive, optional_slice, shared, slice};
use super::status::{csx_error, csx_status, guard};
use crate::logits::check_vocab;
use crate::row::MASK_WORD_BITS;
use crate::{Logits, Sampler};

/// One sequence: a decoder, a seed, and the accepted tokens, whose number is the step. Calls that
/// take it as const may overlap; the others need it to themselves.
pub struct csx_sampler(pub(super) Sampler);

/// Makes a sampler at step 0. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_new(
    decoder: *const csx_decoder,
    seed: u64,
    out: *mut *mut csx_sampler,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        guard(error, || {
            create(out, || Ok(csx_sampler(Sampler::new(&shared("decoder", decoder)?.0, seed))))
        })
    }
}

/// Makes an independent copy. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_clone(
    sampler: *const csx_sampler,
    out: *mut *mut csx_sampler,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        guard(error, || create(out, || Ok(csx_sampler(shared("sampler", sampler)?.0.try_clone()?))))
    }
}

/// Frees a sampler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_free(sampler: *mut csx_sampler) {
    // SAFETY: the header's contract: a handle is freed once, after its last use.
    unsafe { destroy(sampler) }
}

/// Chooses the next token from one row, without accepting it; `*token` is -1 if the row fails.
///
/// `mask` is NULL, or a grammar mask of (vocab + 31) / 32 words. For other types and more outputs,
/// pass the sampler to csx_batch_run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_sample(
    sampler: *const csx_sampler,
    logits: *const f32,
    vocab: usize,
    mask: *const u32,
    token: *mut i32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        check_vocab(vocab)?;
        // SAFETY: the header's contract.
        let (sampler, row, mask, token) = unsafe {
            let mask = optional_slice("mask", mask, vocab.div_ceil(MASK_WORD_BITS))?;
            (
                shared("sampler", sampler)?,
                slice("logits", logits, vocab)?,
                mask,
                exclusive("token", token)?,
            )
        };
        *token = -1;
        let outcome = sampler.0.request(Logits { mask, ..Logits::new(row) }).run()?;
        *token = outcome.token.map_or(-1, u32::cast_signed);
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Adds a token, drawn or from the prompt, and moves on a step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_accept(
    sampler: *mut csx_sampler,
    token: i32,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe { guard(error, || exclusive("sampler", sampler)?.0.accept(token.cast_unsigned())) }
}

/// Forgets the accepted tokens and goes back to step 0. The seed stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_reset(sampler: *mut csx_sampler) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.0.reset();
    }
}

/// Changes the seed, so that clones made after a shared prompt can go their own ways.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_set_seed(sampler: *mut csx_sampler, seed: u64) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.0.set_seed(seed);
    }
}

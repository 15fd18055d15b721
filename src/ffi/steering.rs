//! Reading where a sampler stands, and changing that other than by adding tokens.

use super::decoder::csx_decoder;
use super::memory::{exclusive, shared, slice_mut, write_growable};
use super::sampler::csx_sampler;
use super::status::{csx_error, csx_status, guard};
use crate::error::Fault;

/// Where a sampler stands. Set `struct_size`, and the library fills in the rest. Growable.
#[repr(C)]
pub struct csx_sampler_info {
    /// sizeof(csx_sampler_info).
    pub struct_size: usize,
    /// How many tokens its history has.
    pub length: usize,
    /// How many of the first are the prompt.
    pub prompt_length: usize,
    /// The step of its next draw. Each token adds 1, and only csx_sampler_forget and csx_sampler_set_step make
    /// it differ from `length`.
    pub step: u64,
    /// The seed that it was last given.
    pub seed: u64,
}

/// Says where a sampler stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_describe(
    sampler: *const csx_sampler,
    info: *mut csx_sampler_info,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let sampler = &unsafe { shared("sampler", sampler) }?.sampler;
        let filled = csx_sampler_info {
            struct_size: 0,
            length: sampler.accepted().len(),
            prompt_length: sampler.prompt_length(),
            step: sampler.step(),
            seed: sampler.seed(),
        };
        // SAFETY: the header's contract; the struct is integers, with no padding.
        Ok(unsafe { write_growable("info", info, &filled) }?)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Copies `count` tokens of the history, from `start` on, to `tokens`. They must all lie within the history.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_tokens(
    sampler: *const csx_sampler,
    start: usize,
    count: usize,
    tokens: *mut i32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let history = unsafe { shared("sampler", sampler) }?.sampler.accepted();
        let part = history.get(start..start.saturating_add(count));
        let part =
            part.ok_or(Fault::Argument("the tokens to read reach past the end of the history"))?;
        // SAFETY: the header's contract.
        unsafe { slice_mut("tokens", tokens.cast(), count) }?.copy_from_slice(part);
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Takes back the last `count` tokens, in time proportional to `count`. The sampler is then, bit for bit, what it was
/// before it took them, with the seed and the step that it had. No draw waits to be accepted.
///
/// It refuses to go past a forgotten token or a change of decoder, and then changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_undo(
    sampler: *mut csx_sampler,
    count: usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe { guard(error, || exclusive("sampler", sampler)?.sampler.undo(count)) }
}

/// Drops `count` tokens of the history from `start` on, as a context shift does. Penalties and bans no longer
/// see them. The step and the state stay, so no random number comes twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_forget(
    sampler: *mut csx_sampler,
    start: usize,
    count: usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe { guard(error, || exclusive("sampler", sampler)?.sampler.forget(start, count)) }
}

/// Discards the latest draw, and takes fresh random numbers for this place and all later ones. They still follow
/// from the seed. A member of a spread group leaves its place in the group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_redraw(sampler: *mut csx_sampler) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.sampler.redraw();
    }
}

/// Sets the step of the next draw, for a host that numbers its draws in a way of its own. It wraps after 2^64 - 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_set_step(sampler: *mut csx_sampler, step: u64) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.sampler.set_step(step);
    }
}

/// Decodes with `decoder` from here on. The tokens, the seed and the step stay. So does what Mirostat or
/// adaptive-p has learnt, if its settings are the same. A member of a spread group refuses `chooser: gumbel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_set_decoder(
    sampler: *mut csx_sampler,
    decoder: *const csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let (sampler, decoder) =
            unsafe { (exclusive("sampler", sampler)?, shared("decoder", decoder)?) };
        sampler.sampler.set_decoder(&decoder.0)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Forgets the accepted tokens and goes back to step 0. The seed, and a member's place in its
/// group, stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_reset(sampler: *mut csx_sampler) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.sampler.reset();
    }
}

/// Changes the seed, so that clones made after a shared prompt can go their own ways.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_set_seed(sampler: *mut csx_sampler, seed: u64) {
    // SAFETY: the header's contract.
    if let Some(sampler) = unsafe { sampler.as_mut() } {
        sampler.sampler.set_seed(seed);
    }
}

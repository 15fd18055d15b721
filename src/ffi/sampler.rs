//! The sampler handle.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;

use super::decoder::csx_decoder;
use super::memory::{create, destroy, exclusive, optional_slice, shared, sized_buffer, slice};
use super::status::{csx_error, csx_status, guard};
use crate::api::{Request, Sampler};
use crate::error::{Error, Fault};
use crate::options::Role;
use crate::row::{Logits, MASK_WORD_BITS, check_vocab};

/// For csx_sampler_extend: the tokens, and all before them, are the prompt.
pub const CSX_ROLE_PROMPT: i32 = 0;
/// For csx_sampler_extend: the tokens are output that the host forced.
pub const CSX_ROLE_OUTPUT: i32 = 1;

/// For csx_sampler_accept_all, in a binding whose samplers are values that share one handle until they change.
/// It says that several callers have solved rows with this sampler, or with the one that it is a clone of. The
/// call then refuses a token whose effect depends on whose row was solved last. With state, that is any token
/// after more than 32 different draws at one place.
pub const CSX_ACCEPT_SHARED: u32 = 1;

/// One sequence: a decoder, a seed, the tokens so far, and the state of spread draws, Mirostat and adaptive-p.
///
/// csx_sampler_next draws a token and adds it, csx_sampler_extend adds tokens that it did not draw, and
/// csx_sampler_undo takes either back; only its own draws move the state. csx_sampler_sample only looks, and
/// csx_sampler_accept then adds that draw as next would have, or any other token as extend would. With state, it
/// refuses that other token if it has solved a row at this place, or a clone may have drawn the token there,
/// since the state would miss a draw.
///
/// Calls that take it as const may overlap; the others need it to themselves.
pub struct csx_sampler {
    pub(super) sampler: Sampler,
    /// Set while a batch checks that it advances no sampler twice.
    pub(super) is_listed: AtomicBool,
}

/// # Safety
/// `out` and `error` are each NULL or writable.
unsafe fn create_sampler(
    out: *mut *mut csx_sampler,
    error: *mut csx_error,
    make: &dyn Fn() -> Result<Sampler, Error>,
) -> csx_status {
    let make = || Ok(csx_sampler { sampler: make()?, is_listed: AtomicBool::new(false) });
    // SAFETY: the caller's promise.
    unsafe { guard(error, || create(out, make)) }
}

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
        create_sampler(out, error, &|| Ok(Sampler::new(&shared("decoder", decoder)?.0, seed)))
    }
}

/// Makes member `index` of a group of `count` (1 to 4,096) that share a seed and a prompt. On failure
/// `*out` is NULL.
///
/// Each member alone follows q. Together they repeat one another as little as that allows: a sequence
/// of probability P appears floor(count * P) or ceil(count * P) times, if all get the same logits and
/// mask after the same tokens. Members need no contact.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_new_spread(
    decoder: *const csx_decoder,
    seed: u64,
    index: usize,
    count: usize,
    out: *mut *mut csx_sampler,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        create_sampler(out, error, &|| {
            Sampler::spread(&shared("decoder", decoder)?.0, seed, index, count)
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
    unsafe { create_sampler(out, error, &|| Ok(shared("sampler", sampler)?.sampler.try_clone()?)) }
}

/// Writes all of a sampler but its decoder, as bytes that csx_sampler_load reads on any system, in any
/// later release. They end in a checksum, and hold what csx_sampler_undo needs.
///
/// `*size` gets the bytes needed. Ask first with `buffer` NULL; a buffer that is too small is
/// CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_save(
    sampler: *const csx_sampler,
    buffer: *mut c_void,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let sampler = &unsafe { shared("sampler", sampler) }?.sampler;
        let needed = sampler.saved_len();
        // SAFETY: the header's contract.
        if let Some(out) = unsafe { sized_buffer(buffer.cast(), capacity, size, needed) }? {
            sampler.save_into(out);
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Makes a sampler that goes on where a saved one stood. Give it the decoder that that one had, or one
/// with the same config. The config is not saved: only a difference in having Mirostat or adaptive-p is
/// refused. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_load(
    decoder: *const csx_decoder,
    saved: *const c_void,
    size: usize,
    out: *mut *mut csx_sampler,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        create_sampler(out, error, &|| {
            Sampler::load(&shared("decoder", decoder)?.0, slice("saved", saved.cast(), size)?)
        })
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
        // SAFETY: the header's contract.
        unsafe {
            let sampler = &shared("sampler", sampler)?.sampler;
            choose(logits, vocab, mask, token, |row| sampler.request(row))
        }
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Chooses the next token and accepts it. A row that fails changes nothing, and `*token` is then -1.
///
/// `mask` is as for csx_sampler_sample. For other types and more outputs, pass the sampler to
/// csx_batch_run in `advancing_samplers`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_next(
    sampler: *mut csx_sampler,
    logits: *const f32,
    vocab: usize,
    mask: *const u32,
    token: *mut i32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        unsafe {
            let sampler = &mut exclusive("sampler", sampler)?.sampler;
            choose(logits, vocab, mask, token, |row| sampler.advance(row))
        }
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// # Safety
/// The pointers follow the header's contract for `'a`.
unsafe fn choose<'a>(
    logits: *const f32,
    vocab: usize,
    mask: *const u32,
    token: *mut i32,
    request: impl FnOnce(Logits<'a>) -> Request<'a>,
) -> Result<(), Error> {
    check_vocab(vocab)?;
    // SAFETY: the caller's promise.
    let (row, mask, token) = unsafe {
        let mask = optional_slice("mask", mask, vocab.div_ceil(MASK_WORD_BITS))?;
        (slice("logits", logits, vocab)?, mask, exclusive("token", token)?)
    };
    *token = -1;
    *token = request(Logits { mask, ..Logits::new(row) }).run_for_token()?.cast_signed();
    Ok(())
}

/// Adds the sampler's latest draw at this place as csx_sampler_next would have, or any other token as
/// csx_sampler_extend would. Such tokens are the prompt until it solves a row, or extend says where the prompt ends.
///
/// A sampler with state refuses any other token if it has solved a row at this place, or a clone may have drawn
/// the token there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_accept(
    sampler: *mut csx_sampler,
    token: i32,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe { guard(error, || exclusive("sampler", sampler)?.sampler.accept(token.cast_unsigned())) }
}

/// Accepts each of `count` tokens in turn, or none if one is refused. `flags` is 0 or CSX_ACCEPT_SHARED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_accept_all(
    sampler: *mut csx_sampler,
    tokens: *const i32,
    count: usize,
    flags: u32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        if flags & !CSX_ACCEPT_SHARED != 0 {
            return Err(Fault::Argument("flags must be 0 or CSX_ACCEPT_SHARED").into());
        }
        // SAFETY: the header's contract.
        let (sampler, tokens) =
            unsafe { (exclusive("sampler", sampler)?, slice("tokens", tokens.cast(), count)?) };
        sampler.sampler.accept_each(tokens, flags == CSX_ACCEPT_SHARED)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Adds tokens that the sampler did not draw, all or none, and moves on a step for each. Spread draws,
/// Mirostat and adaptive-p stay as they are. `role` is a CSX_ROLE_ constant, and `count` may be 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_extend(
    sampler: *mut csx_sampler,
    tokens: *const i32,
    count: usize,
    role: i32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        let role = match role {
            CSX_ROLE_PROMPT => Role::Prompt,
            CSX_ROLE_OUTPUT => Role::Output,
            _ => return Err(Fault::Argument("role must be a CSX_ROLE_ constant").into()),
        };
        // SAFETY: the header's contract.
        let (sampler, tokens) =
            unsafe { (exclusive("sampler", sampler)?, slice("tokens", tokens.cast(), count)?) };
        sampler.sampler.extend(tokens, role)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

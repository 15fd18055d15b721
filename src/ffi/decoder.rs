//! The decoder handle, and the two short calls.

use std::ffi::c_char;

use super::memory::{Grid, create, destroy, shared, sized_buffer, slice, text};
use super::status::{csx_error, csx_status, guard, status_of};
use crate::api::{Batch, Decoder};
use crate::host::headroom;
use crate::options::Form;
use crate::row::{Logits, check_vocab};

/// Turns logits into a next-token distribution. It is immutable: share it between threads.
pub struct csx_decoder(pub(super) Decoder);

/// Makes a decoder from a JSON or YAML config, or from a preset's name such as "best_of_k".
///
/// On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_new(
    config: *const c_char,
    out: *mut *mut csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        guard(error, || create(out, || Decoder::new(text("config", config)?).map(csx_decoder)))
    }
}

/// Frees a decoder. Samplers and beam searches that were made from it keep working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_free(decoder: *mut csx_decoder) {
    // SAFETY: the header's contract: a handle is freed once, after its last use.
    unsafe { destroy(decoder) }
}

/// Writes the decoder's config, with every default filled in, as JSON that loads again.
///
/// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL; a buffer that is
/// too small is CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_config(
    decoder: *const csx_decoder,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let decoder = &unsafe { shared("decoder", decoder) }?.0;
        headroom::require(decoder.recipe().config.memory_to_write())?;
        let json = decoder.config_json() + "\0";
        // SAFETY: the header's contract.
        if let Some(out) = unsafe { sized_buffer(buffer.cast(), capacity, size, json.len()) }? {
            out.copy_from_slice(json.as_bytes());
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Overwrites each of `rows` rows of `vocab` logits with ln q: -inf outside the support and where
/// q is 0. `row_status` is NULL, or gets a status for each row.
///
/// It gives no history, so a decoder that reads one fails each row with CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_solve(
    decoder: *const csx_decoder,
    logits: *mut f32,
    rows: usize,
    vocab: usize,
    row_status: *mut csx_status,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let decoder = &unsafe { shared("decoder", decoder) }?.0;
        check_vocab(vocab)?;
        let logits = Grid::new("logits", logits, rows, vocab, vocab)?;
        let statuses = Grid::optional("row_status", row_status, rows, 1, 1)?;
        let requests = (0..rows).map(|index| {
            // SAFETY: the header's contract, and each row is handed out once.
            let row = unsafe { logits.row_mut(index) };
            (decoder.request(Logits::in_place(row, Form::LogProb)), index)
        });
        // SAFETY: the header's contract, and each row is delivered once.
        Batch::new().run_with(requests, |index, result| unsafe {
            store(&statuses, index, status_of(&result))
        })
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Solves each row and picks one token, or -1 for a row that fails. The logits are only read.
///
/// A token depends only on the row, the config, the row's seed and `step`; add 1 to `step` for each
/// new token of a sequence. `seeds` may be NULL if the decoder is greedy or chooses by argmax.
/// `row_status` is NULL, or gets a status for each row.
///
/// It gives no history, so a decoder that reads one fails each row with CSX_INVALID_ARGUMENT. For
/// penalties, DRY and bans on n-grams or sequences, use a csx_sampler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sample(
    decoder: *const csx_decoder,
    logits: *const f32,
    rows: usize,
    vocab: usize,
    seeds: *const u64,
    step: u64,
    tokens: *mut i32,
    row_status: *mut csx_status,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let decoder = &unsafe { shared("decoder", decoder) }?.0;
        check_vocab(vocab)?;
        let logits = Grid::new("logits", logits, rows, vocab, vocab)?;
        // SAFETY: the header's contract.
        let seeds =
            unsafe { slice("seeds", seeds, if decoder.recipe().draws() { rows } else { 0 }) }?;
        let tokens = Some(Grid::new("tokens", tokens, rows, 1, 1)?);
        let statuses = Grid::optional("row_status", row_status, rows, 1, 1)?;
        let requests = (0..rows).map(|index| {
            // SAFETY: the header's contract.
            let row = Logits::new(unsafe { logits.row(index) });
            let seed = seeds.get(index).copied().unwrap_or(0);
            (decoder.request(row).token(seed, step).token_alone(), index)
        });
        Batch::new().run_with(requests, |index, result| {
            let token = result.as_ref().ok().and_then(|outcome| outcome.token);
            // SAFETY: the header's contract, and each row is delivered once.
            unsafe {
                store(&tokens, index, token.map_or(-1, u32::cast_signed));
                store(&statuses, index, status_of(&result));
            }
        })
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// # Safety
/// As for [`Grid::row_mut`].
unsafe fn store(column: &Option<Grid<i32>>, index: usize, value: i32) {
    if let Some(column) = column {
        // SAFETY: the caller's promise.
        unsafe { column.row_mut(index)[0] = value };
    }
}

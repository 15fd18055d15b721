//! Snapshot tests of a solved row.

use std::ffi::{CStr, c_char};

use super::memory::{optional_slice, shared, sized_buffer, slice};
use super::status::{csx_error, csx_status, guard};
use crate::error::{Error, Fault};
use crate::output::Snapshot;

/// Renders a solved row as short, stable text: up to `max_tokens` lines of "ID: PROBABILITY", best
/// first, and then "rest: " with the mass left out. Each number has `digits` decimals, from 1 to 6.
///
/// `log_probs` holds `count` values of ln q, as csx_solve writes them. `ids` is NULL, or each entry's
/// token id for a candidate list. A row that does not add up to about 1 is CSX_INVALID_LOGITS.
/// `buffer` and `size` are as for csx_decoder_config.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_snapshot_render(
    log_probs: *const f32,
    ids: *const i32,
    count: usize,
    max_tokens: usize,
    digits: usize,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        guard(error, || {
            let text = row(log_probs, ids, count)?.render(max_tokens, digits)?;
            if let Some(out) = sized_buffer(buffer.cast::<u8>(), capacity, size, text.len() + 1)? {
                out[..text.len()].copy_from_slice(text.as_bytes());
                out[text.len()] = 0;
            }
            Ok(())
        })
    }
}

/// Compares a row, given as for csx_snapshot_render, with a text from that call.
///
/// Each probability in the text, and its rest, must be within `tolerance` of the row's, beyond the
/// text's own rounding. No token that it leaves out may be likelier than its least likely one.
/// Otherwise this returns CSX_SNAPSHOT_DIFFERS, and the message names the largest differences. A text
/// that cannot be read is CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_snapshot_compare(
    log_probs: *const f32,
    ids: *const i32,
    count: usize,
    snapshot: *const c_char,
    tolerance: f64,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer. The text is read only once it is known not to
    // be NULL.
    unsafe {
        guard(error, || {
            shared("snapshot", snapshot)?;
            let not_utf8 = |_| Fault::Named { name: "snapshot", problem: "is not UTF-8" };
            let text = CStr::from_ptr(snapshot).to_str().map_err(not_utf8)?;
            row(log_probs, ids, count)?.compare(text, tolerance)
        })
    }
}

/// # Safety
/// Each pointer is NULL, or points to `count` values.
unsafe fn row(log_probs: *const f32, ids: *const i32, count: usize) -> Result<Snapshot, Error> {
    // SAFETY: the caller's promise.
    let (log_probs, ids) = unsafe {
        (slice("log_probs", log_probs, count)?, optional_slice("ids", ids.cast::<u32>(), count)?)
    };
    ids.map_or_else(|| Snapshot::new(log_probs), |ids| Snapshot::with_candidates(log_probs, ids))
}

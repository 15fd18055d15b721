//! Grammar masks that are found lazily.

use std::ffi::c_void;

use super::input::csx_input;
use super::memory::{shared, slice_mut};
use super::rows::Rows;
use super::sampler::csx_sampler;
use super::status::{csx_error, csx_status, guard};
use crate::error::Fault;
use crate::row::MASK_WORD_BITS;

/// Finds a part of a grammar's mask that gives this row, at this step, the whole mask's q within the
/// stated accuracy. Metrics and the gap then describe that part. The sampler stays as it is.
///
/// It asks `test` about few tokens, in rounds, with likelier tokens in earlier rounds. Which tokens those
/// are may change between releases. If none is allowed, it returns CSX_EMPTY_SUPPORT.
///
/// `row` is one dense row, and tokens outside its own mask are not asked about. `mask` has
/// (vocab + 31) / 32 words, gets only allowed tokens, and is untouched on failure.
///
/// `test` gets `count` ascending tokens, none of them twice, and as many zeros in `allowed`. It sets those
/// of the allowed tokens to 1, and returns 0; any other return is CSX_CALLBACK_FAILED. It is called on the
/// caller's thread, may not change the sampler, and must return: no exception and no longjmp.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_find_mask(
    sampler: *const csx_sampler,
    row: *const csx_input,
    test: Option<
        unsafe extern "C" fn(
            user_data: *mut c_void,
            tokens: *const i32,
            count: usize,
            allowed: *mut u8,
        ) -> i32,
    >,
    user_data: *mut c_void,
    mask: *mut u32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract for each pointer.
        let (sampler, rows) = unsafe { (shared("sampler", sampler)?, Rows::new(row, None)?) };
        let test = test.ok_or(Fault::Named { name: "test", problem: "is NULL" })?;
        if rows.count != 1 {
            return Err(
                Fault::Argument("a mask is found for one row, so row.rows must be 1").into()
            );
        }
        // SAFETY: the header's contract, and the row is only read.
        let (row, mask) =
            unsafe { (rows.row(0), slice_mut("mask", mask, rows.vocab.div_ceil(MASK_WORD_BITS))?) };
        sampler.sampler.find_mask_by(&row, mask, &mut |tokens, flags| {
            // SAFETY: the header's contract for the callback; both arrays have that length.
            match unsafe {
                test(user_data, tokens.as_ptr().cast(), tokens.len(), flags.as_mut_ptr())
            } {
                0 => Ok(()),
                code => Err(Fault::CallbackReturned(code)),
            }
        })
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

//! Custom regularisers as C callbacks.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::decoder::csx_decoder;
use super::memory::{Grid, create, growable, shared, text};
use super::status::{csx_error, csx_status, guard};
use crate::api::Decoder;
use crate::error::{Error, Fault};
use crate::host::headroom;
use crate::objective::{Iterate, Regularizer};

/// In `csx_regularizer.flags`: each token's gradient depends on no other token's q. Such a term is solved in
/// far fewer calls, with exact zeros, and need not be smooth. The q that it is shown need not sum to 1.
pub const CSX_SUM_OVER_TOKENS: u32 = 1;

/// In `csx_iterate.flags`: the row has a sampler, or its call gives a step.
pub const CSX_ITERATE_HAS_STEP: u32 = 1;
/// In `csx_iterate.flags`: the row has a sampler, or its call says where the prompt ends.
pub const CSX_ITERATE_HAS_PROMPT_LENGTH: u32 = 2;

/// Where a gradient is wanted. The library fills it in, and it is valid during the callback only.
#[repr(C)]
pub struct csx_iterate {
    /// The size of the library's version of this struct.
    pub struct_size: usize,
    /// The number of tokens in the support, and the length of the next four arrays.
    pub count: usize,
    /// The token ids, ascending.
    pub ids: *const i32,
    /// The logits, after the bias and the penalties, before any temperature.
    pub logits: *const f32,
    /// The reference distribution. No entry is below FLT_MIN.
    pub p: *const f32,
    /// The distribution that is being tried. No entry is 0.
    pub q: *const f32,
    /// The row's index in its batch, or its entry of `csx_settings.row_labels`. It is 0 for a single row.
    pub row: usize,
    /// The sampler's step or the call's, with CSX_ITERATE_HAS_STEP. Otherwise 0.
    pub step: u64,
    /// The latest tokens, oldest first.
    pub history: *const i32,
    /// Their number, which is at most `csx_regularizer.history`.
    pub history_length: usize,
    /// How many of the first of them are the prompt, with CSX_ITERATE_HAS_PROMPT_LENGTH. Otherwise 0.
    pub prompt_length: usize,
    /// CSX_ITERATE_ flags, or-ed together.
    pub flags: u32,
    /// 0.
    pub reserved: u32,
}

/// A convex regulariser of your own. A row gets the optimum under it, or fails with CSX_REGULARIZER_FAILED. A
/// config with an `optimizer` gets that many steps of mirror ascent instead. Growable.
#[repr(C)]
pub struct csx_regularizer {
    /// sizeof(csx_regularizer).
    pub struct_size: usize,
    /// Matches `{type: custom, name: NAME}` in the config. NULL is "custom", the config's default.
    pub name: *const c_char,
    /// Writes the regulariser's derivative by q for each token, over zeros, and returns 0. Any other
    /// return, a NaN or an infinity fails the row with CSX_REGULARIZER_FAILED. A formula may overflow,
    /// though, where q is far from p or close to 0.
    ///
    /// It is called many times for each row, possibly from several threads at once, and must give the same
    /// for the same `at`. It may call the library. It must return: no exception and no longjmp.
    pub gradient: Option<
        unsafe extern "C" fn(
            user_data: *mut c_void,
            at: *const csx_iterate,
            gradient: *mut f32,
        ) -> i32,
    >,
    /// Passed to both callbacks. It must stay valid until `release` would be called.
    pub user_data: *mut c_void,
    /// Optional. Called once, when nothing can call `gradient` any more.
    pub release: Option<unsafe extern "C" fn(user_data: *mut c_void)>,
    /// How many of the latest tokens it reads; SIZE_MAX is all. Above 0, a call that gives no history is refused.
    pub history: usize,
    /// 0, or CSX_SUM_OVER_TOKENS.
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

/// As csx_decoder_new, for a config with custom regularisers. One that the config does not name is
/// released at once. If the call fails, none is released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_new_custom(
    config: *const c_char,
    regularizers: *const csx_regularizer,
    count: usize,
    out: *mut *mut csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract.
    let make = || unsafe {
        let config = text("config", config)?;
        with_regularizers(regularizers, count, |named| Decoder::with_regularizers(config, named))
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, || create(out, || make().map(csx_decoder))) }
}

/// Gives `make` the caller's regularisers. Only if it succeeds will they be released.
///
/// # Safety
/// As for [`read_callbacks`].
pub(super) unsafe fn with_regularizers(
    first: *const csx_regularizer,
    count: usize,
    make: impl FnOnce(&[(&str, Arc<dyn Regularizer>)]) -> Result<Decoder, Error>,
) -> Result<Decoder, Error> {
    // SAFETY: the caller's promise.
    let callbacks = unsafe { read_callbacks(first, count) }?;
    let named: Vec<_> =
        callbacks.iter().map(|(name, callback)| (*name, Arc::clone(callback) as _)).collect();
    let decoder = make(&named)?;
    for (_, callback) in &callbacks {
        callback.owns_user_data.store(true, Ordering::Relaxed);
    }
    Ok(decoder)
}

/// # Safety
/// `first` points to `count` structs, each as large as the first says, with names that last `'a`.
unsafe fn read_callbacks<'a>(
    first: *const csx_regularizer,
    count: usize,
) -> Result<Vec<(&'a str, Arc<Callback>)>, Fault> {
    const NAME: &str = "regularizers";
    const BYTES_FOR_EACH: usize = 512;
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: there is at least one struct, and it starts with its size.
    let size = *unsafe { shared(NAME, first.cast::<usize>()) }?;
    Grid::new(NAME, first.cast::<u8>(), count, size, size)?;
    headroom::require(count.saturating_mul(BYTES_FOR_EACH))?;
    let read = |index| {
        // SAFETY: the caller's promise; NULL pointers and a size of 0 are a valid struct.
        let given: csx_regularizer = unsafe { growable(NAME, first.byte_add(index * size)) }?;
        if given.gradient.is_none() {
            return Err(Fault::Named { name: "a regulariser's gradient", problem: "is NULL" });
        } else if given.flags & !CSX_SUM_OVER_TOKENS != 0 || given.reserved != 0 {
            return Err(Fault::Named {
                name: "a regulariser",
                problem: "sets a flag that this version does not have",
            });
        }
        // SAFETY: the caller's promise.
        let name = (!given.name.is_null()).then(|| unsafe { text("a name", given.name) });
        let name = name.unwrap_or(Ok("custom"))?;
        Ok((name, Arc::new(Callback { given, owns_user_data: AtomicBool::new(false) })))
    };
    (0..count).map(read).collect()
}

struct Callback {
    given: csx_regularizer,
    owns_user_data: AtomicBool,
}

// SAFETY: the header requires callbacks that can run on any thread, and on several at once.
unsafe impl Send for Callback {}
// SAFETY: as above.
unsafe impl Sync for Callback {}

impl Regularizer for Callback {
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let at = csx_iterate {
            struct_size: size_of::<csx_iterate>(),
            count: at.ids.len(),
            ids: at.ids.as_ptr().cast(),
            logits: at.logits.as_ptr(),
            p: at.p.as_ptr(),
            q: at.q.as_ptr(),
            row: at.row,
            step: at.step.unwrap_or(0),
            history: at.history.as_ptr().cast(),
            history_length: at.history.len(),
            prompt_length: at.prompt_length.unwrap_or(0),
            flags: at.step.map_or(0, |_| CSX_ITERATE_HAS_STEP)
                | at.prompt_length.map_or(0, |_| CSX_ITERATE_HAS_PROMPT_LENGTH),
            reserved: 0,
        };
        let callback = self.given.gradient.expect("checked when the decoder was made");
        // SAFETY: every array has its stated length, and `user_data` has not been released.
        match unsafe { callback(self.given.user_data, &at, gradient.as_mut_ptr()) } {
            0 => Ok(()),
            code => Err(format!("the callback returned {code}").into()),
        }
    }

    fn is_sum_over_tokens(&self) -> bool {
        self.given.flags & CSX_SUM_OVER_TOKENS != 0
    }

    fn history(&self) -> usize {
        self.given.history
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        if let Some(release) = self.given.release.filter(|_| *self.owns_user_data.get_mut()) {
            // SAFETY: this is the one call, and the last use of `user_data`.
            unsafe { release(self.given.user_data) }
        }
    }
}

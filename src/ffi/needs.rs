//! What a decoder tells its host about itself.

use super::backend::code_of;
use super::decoder::csx_decoder;
use super::memory::{shared, sized_buffer, write_growable};
use super::output::{CSX_WANT_METRICS, check_wanted};
use super::status::{csx_error, csx_status, guard};

/// In `csx_needs.flags`: the token can depend on the seed.
pub const CSX_NEEDS_SEED: u32 = 1;
/// In `csx_needs.flags`: take the library's token, and do not draw from q yourself. With CSX_NEEDS_SEED that
/// token is a draw from q, as under `chooser: gumbel`. Without, it is q's mode.
pub const CSX_NEEDS_CHOICE: u32 = 2;
/// In `csx_needs.flags`: it keeps state from token to token, and so runs only through a sampler.
pub const CSX_NEEDS_SAMPLER: u32 = 4;
/// In `csx_needs.flags`: it reads where the prompt ends.
pub const CSX_NEEDS_PROMPT_LENGTH: u32 = 8;
/// In `csx_needs.flags`: each row must come with a second one, in `csx_input.second`.
pub const CSX_NEEDS_SECOND_ROW: u32 = 16;

/// What a decoder asks of its host. Set `struct_size`, and the library fills in the rest. Growable.
#[repr(C)]
pub struct csx_needs {
    /// sizeof(csx_needs).
    pub struct_size: usize,
    /// How many of the latest tokens it reads; SIZE_MAX is all.
    pub history: usize,
    /// q depends only on this many of the best tokens, after the bias, the penalties and the bans.
    /// Those touch only the history's tokens and those of csx_decoder_named_tokens. csx_decoder_selection
    /// works out the list to fetch.
    pub best_tokens: usize,
    /// The same, if metrics are wanted.
    pub best_tokens_for_metrics: usize,
    /// A bound on one row's time, for a server's cap, after a history of up to 262,144 tokens. A unit is one
    /// token in the cheapest pass over a row.
    pub work: u64,
    /// CSX_NEEDS_ flags, or-ed together. A later release sets a new one only for a config that uses a new key.
    pub flags: u32,
    /// The config's `backend`, as a CSX_BACKEND_ constant.
    pub backend: i32,
    /// The config's `threads`; 0 is all cores, which `csx_settings.threads` calls CSX_THREADS_ALL.
    pub threads: usize,
}

/// Says what a host must supply for rows with this vocabulary, and what it can leave out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_needs(
    decoder: *const csx_decoder,
    vocab: usize,
    needs: *mut csx_needs,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let found = unsafe { shared("decoder", decoder) }?.0.needs(vocab)?;
        let filled = csx_needs {
            struct_size: 0,
            history: found.history,
            best_tokens: found.best_tokens,
            best_tokens_for_metrics: found.best_tokens_for_metrics,
            work: found.work,
            flags: flag(found.seed, CSX_NEEDS_SEED)
                | flag(found.choice, CSX_NEEDS_CHOICE)
                | flag(found.sampler, CSX_NEEDS_SAMPLER)
                | flag(found.prompt_length, CSX_NEEDS_PROMPT_LENGTH)
                | flag(found.second_row, CSX_NEEDS_SECOND_ROW),
            backend: code_of(found.backend),
            threads: found.threads,
        };
        // SAFETY: the header's contract; the struct is integers, with no padding.
        Ok(unsafe { write_growable("needs", needs, &filled) }?)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Lists the tokens whose logits the decoder may change although the history does not hold them, such
/// as those with a bias, and the tokens of `allowed_token_ids`, in ascending order.
///
/// `*count` gets their number. Ask first with `tokens` NULL; a buffer that is too small is
/// CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_named_tokens(
    decoder: *const csx_decoder,
    tokens: *mut i32,
    capacity: usize,
    count: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let named = unsafe { shared("decoder", decoder) }?.0.named_tokens()?;
        // SAFETY: the header's contract.
        if let Some(out) = unsafe { sized_buffer(tokens.cast(), capacity, count, named.len()) }? {
            out.copy_from_slice(&named);
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// In `csx_selection.flags`: the list also needs the latest `csx_needs.history` tokens and those of
/// csx_decoder_named_tokens, wherever they rank.
pub const CSX_SELECTION_NEEDS_EDITED: u32 = 1;
/// In `csx_selection.flags`: such a list always gives the row's q, if ties for its last place go to the lower ids.
/// Without this it needs a csx_totals with a ceiling, and may prove too short.
pub const CSX_SELECTION_CERTAIN: u32 = 2;

/// The tokens to list in place of a whole row. Set `struct_size`, and the library fills in the rest. Growable.
#[repr(C)]
pub struct csx_selection {
    /// sizeof(csx_selection).
    pub struct_size: usize,
    /// How many of the highest logits, as the model gave them. The vocabulary's size means the whole row.
    pub best: usize,
    /// The temperature of `csx_totals.log_total`, or 0 if that is not needed.
    pub total_temperature: f64,
    /// CSX_SELECTION_ flags, or-ed together.
    pub flags: u32,
    /// Always 0.
    pub reserved: u32,
}

/// Says which tokens of a row to fetch from a device, after at most `history_length` tokens. `wanted` has the
/// row's CSX_WANT_ flags. For a row with a bias of its own, add those tokens, and as many more of the best.
/// `vocab` is from 1 to 2^24, and a `history_length` of SIZE_MAX stands for any history.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_selection(
    decoder: *const csx_decoder,
    vocab: usize,
    history_length: usize,
    wanted: u32,
    selection: *mut csx_selection,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        check_wanted(wanted)?;
        // SAFETY: the header's contract.
        let decoder = &unsafe { shared("decoder", decoder) }?.0;
        let found = decoder.selection(vocab, history_length, wanted & CSX_WANT_METRICS != 0)?;
        let filled = csx_selection {
            struct_size: 0,
            best: found.best,
            total_temperature: found.total_temperature.unwrap_or(0.0),
            flags: flag(found.needs_edited, CSX_SELECTION_NEEDS_EDITED)
                | flag(found.is_certain, CSX_SELECTION_CERTAIN),
            reserved: 0,
        };
        // SAFETY: the header's contract; the struct is numbers, with no padding.
        Ok(unsafe { write_growable("selection", selection, &filled) }?)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

//! Rows of logits, as the general call and beam search take them.

use std::ffi::c_void;
use std::mem::offset_of;

use crate::row::{TokenBias, Totals};

/// For `csx_input.dtype`: IEEE single precision.
pub const CSX_F32: i32 = 0;
/// For `csx_input.dtype`: IEEE half precision.
pub const CSX_F16: i32 = 1;
/// For `csx_input.dtype`: bfloat16.
pub const CSX_BF16: i32 = 2;

/// A number to add to one token's logit. -inf bans it.
#[repr(C)]
pub struct csx_bias {
    pub id: i32,
    pub bias: f32,
}

/// What a list of candidates leaves out of its row. Each field describes the logits z as the model gave them,
/// before any mask, bias or penalty. NaN is "not known". Sum in f32 or better.
#[repr(C)]
pub struct csx_totals {
    /// ln of the sum of exp(z) over the whole row, for the raw model's outputs.
    pub raw_log_total: f64,
    /// ln of the sum of exp(z / T) over the whole row, for a leading top-p. T is `csx_selection.total_temperature`.
    pub log_total: f64,
    /// No token that is left out has a higher logit. NaN will do for a list that is CSX_SELECTION_CERTAIN, and the
    /// library then cannot check that the list holds the best tokens.
    pub ceiling: f64,
}

// The safe API reads straight from the caller's arrays.
const _: () = {
    assert!(size_of::<csx_bias>() == size_of::<TokenBias>());
    assert!(offset_of!(csx_bias, bias) == offset_of!(TokenBias, bias));
    assert!(size_of::<csx_totals>() == size_of::<Totals>());
    assert!(offset_of!(csx_totals, log_total) == offset_of!(Totals, log_total));
    assert!(offset_of!(csx_totals, ceiling) == offset_of!(Totals, ceiling));
};

/// A batch of logits. Growable.
#[repr(C)]
pub struct csx_input {
    /// sizeof(csx_input).
    pub struct_size: usize,
    /// The first row.
    pub logits: *const c_void,
    /// The number of rows.
    pub rows: usize,
    /// The true vocabulary: 1 to 2^24.
    pub vocab: usize,
    /// The entries in a row; 0 is `vocab`. In a dense row, those from `vocab` on are padding: never
    /// read, and given no mass.
    pub width: usize,
    /// The entries from the start of one row to the start of the next; 0 is `width`.
    pub stride: usize,
    /// Optional. Makes each row a list of candidates in any order: this holds the token id of each
    /// entry of `logits`, with the same stride. Tokens that are not listed are masked, and ids from
    /// `vocab` on are padding.
    pub candidate_ids: *const i32,
    /// Optional. How many candidates each row has, at most `width`; NULL is `width` for all.
    pub candidate_counts: *const usize,
    /// Optional. A grammar mask for each row, as XGrammar and llguidance make them: token t is
    /// allowed if bit t % 32 of word t / 32 is set.
    pub masks: *const u32,
    /// The words from one row's mask to the next; 0 is (vocab + 31) / 32.
    pub mask_stride: usize,
    /// CSX_F32, CSX_F16 or CSX_BF16.
    pub dtype: i32,
    /// Must be 0.
    pub reserved: i32,
    /// In place of `logits`: where each row starts, for rows that lie anywhere. `stride` is then only that of
    /// `candidate_ids`. If the rows are overwritten, there are at most 262,144, and no two may overlap.
    pub logit_rows: *const *const c_void,
    /// In place of `masks`: each row's mask, or NULL for a row that has none.
    pub mask_rows: *const *const u32,
    /// Optional. For each row, numbers to add to some logits before all that its decoder does. The logits stay as
    /// they are, and so does the raw model. Entries may be in any order, and those of one token add up.
    pub biases: *const *const csx_bias,
    /// How many entries each row has in `biases`, up to 2^24. The pointer of a row with none may be NULL.
    pub bias_counts: *const usize,
    /// Optional, with `candidate_ids`: one for each row, which makes its list stand for the whole row. Every
    /// output is then the whole row's, or the row fails with CSX_LIST_TOO_SHORT. See csx_decoder_selection.
    pub totals: *const csx_totals,
    /// Optional. Another model's or prompt's logits, for a decoder with CSX_NEEDS_SECOND_ROW; any other passes them
    /// over. It has these `rows` and this `vocab`, any type and layout, dense or lists, and no masks, biases, totals
    /// or second. It is read only on each row's support, where a logit that is masked, not listed, infinite or NaN
    /// fails the row. It may not share memory with what the call writes.
    pub second: *const csx_input,
}

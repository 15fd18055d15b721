//! Rows of logits, as the general call and beam search take them.

use std::ffi::c_void;
use std::mem::offset_of;

use half::{bf16, f16};

use super::layout::Layout;
use super::memory::{Grid, growable, optional_slice, slice};
use crate::error::{Fault, require_length};
use crate::options::Form;
use crate::row::{Logit, Logits, MASK_WORD_BITS, TokenBias, Totals, check_vocab};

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
    /// No token that is left out has a higher logit. With NaN, you vouch for a list that is CSX_SELECTION_CERTAIN.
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
    /// `candidate_ids`.
    pub logit_rows: *const *const c_void,
    /// In place of `masks`: each row's mask, or NULL for a row that has none.
    pub mask_rows: *const *const u32,
    /// Optional. For each row, numbers to add to some logits before all that its decoder does. The logits stay as
    /// they are, and so does the raw model. Entries may be in any order, and those of one token add up.
    pub biases: *const *const csx_bias,
    /// How many entries each row has in `biases`. The pointer of a row with none may be NULL.
    pub bias_counts: *const usize,
    /// Optional, with `candidate_ids`: one for each row, which makes its list stand for the whole row. Every
    /// output is then the whole row's, or the row fails with CSX_LIST_TOO_SHORT. See csx_decoder_selection.
    pub totals: *const csx_totals,
}

/// Where each row's whole distribution goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The caller's writable pointer to the logits, or to the pointers to their rows.
    InPlace(*mut c_void),
    /// Other rows, and the entries from one to the next; 0 is the input's width.
    Apart(*mut c_void, usize),
}

/// The logits, and a destination of the same type.
struct Grids<'a, T>(Layout<'a, T>, Option<Grid<T>>);

impl<'a, T> Grids<'a, T> {
    /// # Safety
    /// As for [`Rows::new`].
    unsafe fn new(
        input: &csx_input,
        [stride, width]: [usize; 2],
        counts: Option<&[usize]>,
        target: Option<Target>,
    ) -> Result<Self, Fault> {
        let used = |index: usize| counts.map_or(width, |counts| counts[index]);
        let (logits, origin) = match (input.logit_rows.is_null(), input.logits.is_null()) {
            (true, _) => {
                let grid =
                    Grid::new("input.logits", input.logits.cast(), input.rows, stride, width)?;
                (Layout::Strided(grid), input.logits)
            }
            (false, true) => {
                let starts = input.logit_rows.cast();
                // SAFETY: the caller's promise.
                let rows = unsafe {
                    Layout::scattered("input.logit_rows", starts, input.rows, &|index, _| {
                        used(index)
                    })
                };
                (rows?, input.logit_rows.cast())
            }
            (false, false) => {
                return Err(Fault::Argument("input takes only one of logits and logit_rows"));
            }
        };
        match target {
            None => Ok(Self(logits, None)),
            Some(Target::InPlace(base)) if base.cast_const() == origin => Ok(Self(logits, None)),
            Some(Target::InPlace(_)) => Err(Fault::Argument(
                "output.overwrite must be the same pointer as input.logits or input.logit_rows; for other memory, use output.destination",
            )),
            Some(Target::Apart(base, own_stride)) => {
                let own_stride = if own_stride == 0 { width } else { own_stride };
                let destination =
                    Grid::new("output.destination", base.cast(), input.rows, own_stride, width)?;
                let mut grids = (0..input.rows).filter_map(|index| logits.find(index, used(index)));
                if grids.any(|(grid, _)| grid.overlaps(&destination)) {
                    return Err(Fault::Argument(
                        "output.destination overlaps input.logits; use output.overwrite",
                    ));
                }
                Ok(Self(logits, Some(destination)))
            }
        }
    }
}

enum TypedGrid<'a> {
    F32(Grids<'a, f32>),
    F16(Grids<'a, f16>),
    Bf16(Grids<'a, bf16>),
}

/// Each row's entries, and their number.
type Biases<'a> = (Layout<'a, TokenBias>, &'a [usize]);

/// A `csx_input` that has passed every check.
pub(super) struct Rows<'a> {
    pub count: usize,
    pub vocab: usize,
    width: usize,
    logits: TypedGrid<'a>,
    ids: Option<Grid<u32>>,
    candidate_counts: Option<&'a [usize]>,
    masks: Option<Layout<'a, u32>>,
    biases: Option<Biases<'a>>,
    totals: Option<&'a [Totals]>,
    form: Option<Form>,
}

impl<'a> Rows<'a> {
    /// # Safety
    /// `input` and all that it points to follow the header's contract for `'a`.
    pub unsafe fn new(
        input: *const csx_input,
        written: Option<(Target, Form)>,
    ) -> Result<Self, Fault> {
        // SAFETY: the caller's promise; the struct is integers and pointers.
        let input = unsafe { growable("input", input) }?;
        let csx_input { rows, vocab, .. } = input;
        check_vocab(vocab)?;
        let width = or(input.width, vocab);
        let stride = or(input.stride, width);
        if input.reserved != 0 {
            return Err(Fault::Argument("input.reserved must be 0"));
        }

        let ids =
            Grid::optional("input.candidate_ids", input.candidate_ids.cast(), rows, stride, width)?;
        // SAFETY: the caller's promise.
        let (counts, totals) = unsafe {
            (
                optional_slice("input.candidate_counts", input.candidate_counts, rows)?,
                optional_slice("input.totals", input.totals.cast(), rows)?,
            )
        };
        match (&ids, counts) {
            (None, None) if totals.is_none() => require_length("a row", width, vocab)?,
            (None, None) => return Err(Fault::Argument("input.totals needs candidate_ids")),
            (None, Some(_)) => {
                return Err(Fault::Argument("input.candidate_counts needs candidate_ids"));
            }
            (Some(_), counts) => {
                require_length(
                    "a row",
                    width,
                    counts.into_iter().flatten().copied().max().unwrap_or(0),
                )?;
            }
        }

        let ((target, form), shape) = (written.unzip(), [stride, width]);
        // SAFETY: the caller's promise.
        let (logits, masks, biases) = unsafe {
            let logits = match input.dtype {
                CSX_F32 => TypedGrid::F32(Grids::new(&input, shape, counts, target)?),
                CSX_F16 => TypedGrid::F16(Grids::new(&input, shape, counts, target)?),
                CSX_BF16 => TypedGrid::Bf16(Grids::new(&input, shape, counts, target)?),
                _ => {
                    return Err(Fault::Argument(
                        "input.dtype must be CSX_F32, CSX_F16 or CSX_BF16",
                    ));
                }
            };
            (logits, input.read_masks()?, input.read_biases()?)
        };
        Ok(Self {
            count: rows,
            vocab,
            width,
            logits,
            ids,
            candidate_counts: counts,
            masks,
            biases,
            totals,
            form,
        })
    }

    /// # Safety
    /// If the distribution is written, each row is taken at most once.
    pub unsafe fn row(&self, index: usize) -> Logits<'a> {
        // SAFETY: `new`'s caller vouched for the memory, and this one for sole use of the row.
        unsafe {
            let mut row = match &self.logits {
                TypedGrid::F32(grid) => self.typed_row(grid, index),
                TypedGrid::F16(grid) => self.typed_row(grid, index),
                TypedGrid::Bf16(grid) => self.typed_row(grid, index),
            };
            row.vocab = self.vocab;
            row.ids = self.ids.as_ref().map(|ids| &ids.row(index)[..self.used(index)]);
            row.mask = self
                .masks
                .as_ref()
                .and_then(|masks| masks.row(index, self.vocab.div_ceil(MASK_WORD_BITS)));
            row.bias = self
                .biases
                .as_ref()
                .and_then(|(lists, counts)| lists.row(index, counts[index]))
                .unwrap_or(&[]);
            row.totals = self.totals.map(|totals| &totals[index]);
            row
        }
    }

    /// # Safety
    /// As for [`Self::row`].
    unsafe fn typed_row<T: Logit + 'a>(&self, grids: &Grids<'a, T>, index: usize) -> Logits<'a> {
        let (Grids(layout, destination), used) = (grids, self.used(index));
        let (logits, place) = layout.find(index, used).expect("no row of logits is left out");
        // SAFETY: the caller's promise.
        unsafe {
            match (self.form, destination) {
                (None, _) => Logits::new(&logits.row(place)[..used]),
                (Some(form), None) => Logits::in_place(&mut logits.row_mut(place)[..used], form),
                (Some(form), Some(out)) => Logits::with_destination(
                    &logits.row(place)[..used],
                    &mut out.row_mut(index)[..used],
                    form,
                ),
            }
        }
    }

    /// How many of a row's entries are in use.
    fn used(&self, index: usize) -> usize {
        self.candidate_counts.map_or(self.width, |counts| counts[index])
    }
}

impl csx_input {
    /// # Safety
    /// As for [`Rows::new`].
    unsafe fn read_masks<'a>(&self) -> Result<Option<Layout<'a, u32>>, Fault> {
        let words = self.vocab.div_ceil(MASK_WORD_BITS);
        if self.mask_rows.is_null() {
            let grid = Grid::optional(
                "input.masks",
                self.masks,
                self.rows,
                or(self.mask_stride, words),
                words,
            )?;
            return Ok(grid.map(Layout::Strided));
        } else if !self.masks.is_null() {
            return Err(Fault::Argument("input takes only one of masks and mask_rows"));
        }
        let len = |_, start: *const u32| if start.is_null() { 0 } else { words };
        // SAFETY: the caller's promise.
        unsafe { Layout::scattered("input.mask_rows", self.mask_rows, self.rows, &len) }.map(Some)
    }

    /// # Safety
    /// As for [`Rows::new`].
    unsafe fn read_biases<'a>(&self) -> Result<Option<Biases<'a>>, Fault> {
        if self.biases.is_null() && self.bias_counts.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        unsafe {
            let counts = slice("input.bias_counts", self.bias_counts, self.rows)?;
            let lists =
                Layout::scattered("input.biases", self.biases.cast(), self.rows, &|index, _| {
                    counts[index]
                })?;
            Ok(Some((lists, counts)))
        }
    }
}

/// A field's default stands for 0.
fn or(given: usize, default: usize) -> usize {
    if given == 0 { default } else { given }
}

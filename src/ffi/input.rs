//! Rows of logits, as the general call and beam search take them.

use std::ffi::c_void;

use half::{bf16, f16};

use super::memory::{Grid, growable, optional_slice};
use crate::error::{Fault, require_length};
use crate::options::Form;
use crate::row::{Logit, Logits, MASK_WORD_BITS, check_vocab};

/// For `csx_input.dtype`: IEEE single precision.
pub const CSX_F32: i32 = 0;
/// For `csx_input.dtype`: IEEE half precision.
pub const CSX_F16: i32 = 1;
/// For `csx_input.dtype`: bfloat16.
pub const CSX_BF16: i32 = 2;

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
}

/// Where each row's whole distribution goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The caller's writable pointer to the logits.
    InPlace(*mut c_void),
    /// Other rows, and the entries from one to the next; 0 is the input's width.
    Apart(*mut c_void, usize),
}

/// The logits, and a destination of the same type.
struct Grids<T>(Grid<T>, Option<Grid<T>>);

impl<T> Grids<T> {
    fn new(
        input: &csx_input,
        stride: usize,
        width: usize,
        target: Option<Target>,
    ) -> Result<Self, Fault> {
        let grid = |name, base: *const c_void, stride| {
            Grid::new(name, base.cast(), input.rows, stride, width)
        };
        match target {
            None => Ok(Self(grid("input.logits", input.logits, stride)?, None)),
            Some(Target::InPlace(base)) if base.cast_const() == input.logits => {
                Ok(Self(grid("input.logits", base, stride)?, None))
            }
            Some(Target::InPlace(_)) => Err(Fault::Argument(
                "output.overwrite must be the same pointer as input.logits; for other memory, use output.destination",
            )),
            Some(Target::Apart(base, own_stride)) => {
                let logits = grid("input.logits", input.logits, stride)?;
                let destination = grid(
                    "output.destination",
                    base,
                    if own_stride == 0 { width } else { own_stride },
                )?;
                if logits.overlaps(&destination) {
                    return Err(Fault::Argument(
                        "output.destination overlaps input.logits; use output.overwrite",
                    ));
                }
                Ok(Self(logits, Some(destination)))
            }
        }
    }
}

enum TypedGrid {
    F32(Grids<f32>),
    F16(Grids<f16>),
    Bf16(Grids<bf16>),
}

/// A `csx_input` that has passed every check.
pub(super) struct Rows<'a> {
    pub count: usize,
    pub vocab: usize,
    width: usize,
    logits: TypedGrid,
    ids: Option<Grid<u32>>,
    candidate_counts: Option<&'a [usize]>,
    masks: Option<Grid<u32>>,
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
        let or = |given: usize, default: usize| if given == 0 { default } else { given };
        let width = or(input.width, vocab);
        let stride = or(input.stride, width);
        let words = vocab.div_ceil(MASK_WORD_BITS);
        if input.reserved != 0 {
            return Err(Fault::Argument("input.reserved must be 0"));
        }

        let (target, form) = written.unzip();
        let logits = match input.dtype {
            CSX_F32 => TypedGrid::F32(Grids::new(&input, stride, width, target)?),
            CSX_F16 => TypedGrid::F16(Grids::new(&input, stride, width, target)?),
            CSX_BF16 => TypedGrid::Bf16(Grids::new(&input, stride, width, target)?),
            _ => {
                return Err(Fault::Argument("input.dtype must be CSX_F32, CSX_F16 or CSX_BF16"));
            }
        };

        let ids =
            Grid::optional("input.candidate_ids", input.candidate_ids.cast(), rows, stride, width)?;
        // SAFETY: the caller's promise.
        let candidate_counts =
            unsafe { optional_slice("input.candidate_counts", input.candidate_counts, rows) }?;
        match (&ids, candidate_counts) {
            (None, None) => require_length("a row", width, vocab)?,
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
        let masks =
            Grid::optional("input.masks", input.masks, rows, or(input.mask_stride, words), words)?;
        Ok(Self { count: rows, vocab, width, logits, ids, candidate_counts, masks, form })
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
            row = match &self.ids {
                Some(ids) => row.candidates(&ids.row(index)[..self.used(index)], self.vocab),
                None => row.vocab(self.vocab),
            };
            match &self.masks {
                Some(masks) => row.mask(masks.row(index)),
                None => row,
            }
        }
    }

    /// # Safety
    /// As for [`Self::row`].
    unsafe fn typed_row<T: Logit + 'a>(&self, grids: &Grids<T>, index: usize) -> Logits<'a> {
        let (Grids(logits, destination), used) = (grids, ..self.used(index));
        // SAFETY: the caller's promise.
        unsafe {
            match (self.form, destination) {
                (None, _) => Logits::new(&logits.row(index)[used]),
                (Some(form), None) => Logits::in_place(&mut logits.row_mut(index)[used], form),
                (Some(form), Some(out)) => Logits::with_destination(
                    &logits.row(index)[used],
                    &mut out.row_mut(index)[used],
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

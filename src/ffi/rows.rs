//! Checks a `csx_input`, and hands out its rows.

use std::ffi::c_void;
use std::ops::Range;

use half::{bf16, f16};

use super::input::{CSX_BF16, CSX_F16, CSX_F32, csx_input};
use super::layout::Layout;
use super::memory::{Grid, growable, optional_slice, slice};
use crate::error::{Fault, require_length};
use crate::limits::{MAX_BIAS_ENTRIES, MAX_SCATTERED_OVERWRITES};
use crate::options::Form;
use crate::row::{
    Buffer, Logit, Logits, MASK_WORD_BITS, SecondRow, TokenBias, Totals, check_vocab,
};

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
            Some(Target::InPlace(base)) if base.cast_const() == origin => {
                if !input.logit_rows.is_null() && input.rows > MAX_SCATTERED_OVERWRITES {
                    return Err(Fault::Argument(
                        "one call overwrites at most 262144 input.logit_rows",
                    ));
                } else if logits.overlaps_itself(&used) {
                    return Err(Fault::Argument(
                        "input.logit_rows overlap, so they cannot be overwritten; use output.destination",
                    ));
                }
                Ok(Self(logits, None))
            }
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

    /// The grid that holds a row of `used` entries, and its index there.
    fn find(&self, index: usize, used: usize) -> (Grid<T>, usize) {
        self.0.find(index, used).expect("no row of logits is left out")
    }

    fn bytes(&self, index: usize, used: usize) -> Range<usize> {
        let (grid, place) = self.find(index, used);
        grid.bytes_of(place)
    }

    /// The grid that the row's distribution goes to, if it is written.
    fn written(&self, index: usize, used: usize) -> Grid<T> {
        self.1.unwrap_or_else(|| self.find(index, used).0)
    }

    /// # Safety
    /// As for [`Rows::row`].
    unsafe fn row(&self, index: usize, used: usize, form: Option<Form>) -> Logits<'a>
    where
        T: Logit,
    {
        let (logits, place) = self.find(index, used);
        // SAFETY: the caller's promise.
        unsafe {
            match (form, &self.1) {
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
}

/// Evaluates `$body` with `$grids` bound to the [`Grids`] of a [`TypedGrid`].
macro_rules! typed {
    ($typed:expr, $grids:ident => $body:expr) => {
        match $typed {
            TypedGrid::F32($grids) => $body,
            TypedGrid::F16($grids) => $body,
            TypedGrid::Bf16($grids) => $body,
        }
    };
}

enum TypedGrid<'a> {
    F32(Grids<'a, f32>),
    F16(Grids<'a, f16>),
    Bf16(Grids<'a, bf16>),
}

/// The logits of a `csx_input`, with their ids if its rows are lists.
struct Entries<'a> {
    width: usize,
    logits: TypedGrid<'a>,
    ids: Option<Grid<u32>>,
    counts: Option<&'a [usize]>,
    form: Option<Form>,
}

impl<'a> Entries<'a> {
    /// # Safety
    /// As for [`Rows::new`].
    unsafe fn new(input: &csx_input, written: Option<(Target, Form)>) -> Result<Self, Fault> {
        let &csx_input { rows, vocab, .. } = input;
        let width = or(input.width, vocab);
        let stride = or(input.stride, width);
        if input.reserved != 0 {
            return Err(Fault::Argument("input.reserved must be 0"));
        }

        let ids =
            Grid::optional("input.candidate_ids", input.candidate_ids.cast(), rows, stride, width)?;
        // SAFETY: the caller's promise.
        let counts =
            unsafe { optional_slice("input.candidate_counts", input.candidate_counts, rows) }?;
        match (&ids, counts) {
            (None, None) if input.totals.is_null() => require_length("a row", width, vocab)?,
            (None, None) => return Err(Fault::Argument("input.totals needs candidate_ids")),
            (None, Some(_)) => {
                return Err(Fault::Argument("input.candidate_counts needs candidate_ids"));
            }
            (Some(_), counts) => {
                let longest = counts.into_iter().flatten().copied().max();
                require_length("a row", width, longest.unwrap_or(0))?;
            }
        }

        let ((target, form), shape) = (written.unzip(), [stride, width]);
        // SAFETY: the caller's promise.
        let logits = unsafe {
            match input.dtype {
                CSX_F32 => TypedGrid::F32(Grids::new(input, shape, counts, target)?),
                CSX_F16 => TypedGrid::F16(Grids::new(input, shape, counts, target)?),
                CSX_BF16 => TypedGrid::Bf16(Grids::new(input, shape, counts, target)?),
                _ => {
                    return Err(Fault::Argument(
                        "input.dtype must be CSX_F32, CSX_F16 or CSX_BF16",
                    ));
                }
            }
        };
        Ok(Self { width, logits, ids, counts, form })
    }

    /// Those of `first.second`, which may not lie where the call writes `own`, the entries of `first`.
    ///
    /// # Safety
    /// As for [`Rows::new`].
    #[inline(never)]
    unsafe fn second_of(first: &csx_input, own: &Self) -> Result<Self, Fault> {
        // SAFETY: the caller's promise; the struct is integers and pointers.
        let input = unsafe { growable("input.second", first.second) }?;
        let has_masks = !(input.masks.is_null() && input.mask_rows.is_null());
        let has_biases = !(input.biases.is_null() && input.bias_counts.is_null());
        if (input.rows, input.vocab) != (first.rows, first.vocab) {
            return Err(Fault::Argument("input.second needs the rows and the vocabulary of input"));
        } else if has_masks || has_biases || !input.totals.is_null() || !input.second.is_null() {
            return Err(Fault::Argument("input.second takes no masks, biases, totals or second"));
        }
        // SAFETY: the caller's promise.
        let second = unsafe { Self::new(&input, None) }.map_err(Fault::in_second_input)?;
        if own.form.is_some()
            && (0..input.rows).any(|index| own.writes_to(index, second.bytes(index)))
        {
            return Err(Fault::Argument("input.second overlaps the rows that the call writes"));
        }
        Ok(second)
    }

    /// The addresses of a row's logits.
    fn bytes(&self, index: usize) -> Range<usize> {
        typed!(&self.logits, grids => grids.bytes(index, self.used(index)))
    }

    /// Whether any of `bytes` is written. Of rows that lie anywhere, it looks only at row `index`.
    fn writes_to(&self, index: usize, bytes: Range<usize>) -> bool {
        typed!(&self.logits, grids => grids.written(index, self.used(index)).has_any_of(bytes))
    }

    /// # Safety
    /// As for [`Rows::row`].
    #[inline]
    unsafe fn row(&self, index: usize) -> Logits<'a> {
        let used = self.used(index);
        // SAFETY: the caller's promise.
        unsafe {
            let row = typed!(&self.logits, grids => grids.row(index, used, self.form));
            Logits { ids: self.ids.as_ref().map(|ids| &ids.row(index)[..used]), ..row }
        }
    }

    /// How many of a row's entries are in use.
    fn used(&self, index: usize) -> usize {
        self.counts.map_or(self.width, |counts| counts[index])
    }
}

/// Each row's entries, and their number.
type Biases<'a> = (Layout<'a, TokenBias>, &'a [usize]);

/// A `csx_input` that has passed every check.
pub(super) struct Rows<'a> {
    pub count: usize,
    pub vocab: usize,
    entries: Entries<'a>,
    second: Option<Entries<'a>>,
    masks: Option<Layout<'a, u32>>,
    biases: Option<Biases<'a>>,
    totals: Option<&'a [Totals]>,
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
        check_vocab(input.vocab)?;
        // SAFETY: the caller's promise.
        unsafe {
            let entries = Entries::new(&input, written)?;
            let second = (!input.second.is_null()).then(|| Entries::second_of(&input, &entries));
            Ok(Self {
                count: input.rows,
                vocab: input.vocab,
                entries,
                second: second.transpose()?,
                masks: input.read_masks()?,
                biases: input.read_biases()?,
                totals: optional_slice("input.totals", input.totals.cast(), input.rows)?,
            })
        }
    }

    /// # Safety
    /// If the distribution is written, each row is taken at most once.
    pub unsafe fn row(&self, index: usize) -> Logits<'a> {
        // SAFETY: `new`'s caller vouched for the memory, and this one for sole use of the row.
        unsafe {
            let mut row = self.entries.row(index);
            row.vocab = self.vocab;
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
            row.second = self.second.as_ref().map(|second| match second.row(index) {
                Logits { buffer: Buffer::Read(values), ids, .. } => SecondRow { values, ids },
                _ => unreachable!("a second row is never written"),
            });
            row
        }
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
            if counts.iter().any(|&count| count > MAX_BIAS_ENTRIES) {
                return Err(Fault::Argument("a row's bias has at most 16777216 entries"));
            }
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

//! What the general call computes, and where it puts it.

use std::ffi::c_void;
use std::mem::offset_of;

use super::backend::code_of;
use super::memory::{Grid, growable, optional_slice, require_struct_size};
use super::rows::Target;
use super::status::{csx_status, status_of};
use crate::error::{Error, Fault};
use crate::options::{Form, RankBy};
use crate::outcome::{Alternative, Metrics, Outcome, Solver, TokenProb};
use crate::pipeline::Wanted;

/// For `csx_output.wanted`: a token, and its log-probability under q.
pub const CSX_WANT_TOKEN: u32 = 1;
/// For `csx_output.wanted`: the token's log-probability under the raw model. Needs CSX_WANT_TOKEN.
pub const CSX_WANT_RAW_LOG_PROB: u32 = 2;
/// For `csx_output.wanted`: the distribution's metrics.
pub const CSX_WANT_METRICS: u32 = 4;
/// For `csx_output.wanted`: a bound on how far the objective is below its optimum.
pub const CSX_WANT_GAP: u32 = 8;
/// For `csx_output.wanted`, in place of CSX_WANT_TOKEN: the same token, without its log-probability. If nothing
/// else is asked for, it can often be found without weighing the row.
pub const CSX_WANT_TOKEN_ALONE: u32 = 16;

/// A form of a distribution: ln q, and -inf where q is 0.
pub const CSX_FORM_LOG_PROB: i32 = 0;
/// A form of a distribution: q.
pub const CSX_FORM_PROB: i32 = 1;

/// For `csx_output.rank_by`: the decoder's q.
pub const CSX_RANK_BY_DECODER: i32 = 0;
/// For `csx_output.rank_by`: the raw model, which is the softmax of the logits as given, before the
/// grammar mask, the bias, the penalties and any temperature.
pub const CSX_RANK_BY_RAW_MODEL: i32 = 1;

/// For `csx_result.solver`: all mass on the best token.
pub const CSX_SOLVER_GREEDY: i32 = 1;
/// For `csx_result.solver`: a softmax or sparsemax.
pub const CSX_SOLVER_CLOSED_FORM: i32 = 2;
/// For `csx_result.solver`: the paper's iteration.
pub const CSX_SOLVER_MIRROR_ASCENT: i32 = 3;
/// For `csx_result.solver`: the optimum, by root search.
pub const CSX_SOLVER_EXACT: i32 = 4;

/// A token and its probability under q.
#[repr(C)]
pub struct csx_token_prob {
    pub id: i32,
    pub prob: f32,
}

/// A likely token, with its log-probability under q (-inf if it has no mass) and the raw model.
#[repr(C)]
pub struct csx_alternative {
    pub id: i32,
    pub log_prob: f32,
    pub raw_log_prob: f32,
}

// The safe API writes straight into the caller's arrays.
const _: () = {
    assert!(size_of::<csx_token_prob>() == size_of::<TokenProb>());
    assert!(offset_of!(csx_token_prob, prob) == offset_of!(TokenProb, prob));
    assert!(size_of::<csx_alternative>() == size_of::<Alternative>());
    assert!(offset_of!(csx_alternative, log_prob) == offset_of!(Alternative, log_prob));
    assert!(offset_of!(csx_alternative, raw_log_prob) == offset_of!(Alternative, raw_log_prob));
};

/// The results for one row. It may grow at the end: see `csx_output.result_size`.
///
/// For a row that failed, and for what was not asked for, `token` is -1, a float is NaN and any
/// other number is 0.
#[repr(C)]
pub struct csx_result {
    /// CSX_OK, or why the row failed.
    pub status: csx_status,
    /// The chosen token.
    pub token: i32,
    /// Its log-probability under q.
    pub log_prob: f32,
    /// Its log-probability under the raw model.
    pub raw_log_prob: f32,
    /// How many tokens have a probability above 0, which may be more than `sparse_capacity`.
    pub sparse_count: u32,
    /// How many alternatives were written.
    pub alternative_count: u32,
    /// A CSX_SOLVER_ constant.
    pub solver: i32,
    /// CSX_BACKEND_CPU or CSX_BACKEND_GPU: where the row was solved.
    pub backend: i32,
    /// Steps of mirror ascent, or rounds of the exact solver's search.
    pub iterations: u32,
    /// The objective at q is at most this far below its optimum.
    pub gap: f32,
    /// The metrics start here. They use K = 16, m = 8 and tau = 1 whatever the objective.
    /// This is KL(q || p), in nats.
    pub kl_q_p: f32,
    /// The Jensen-Shannon divergence of q and p, in nats.
    pub js_q_p: f32,
    /// The entropy of q, in nats.
    pub entropy: f32,
    /// The expected number of distinct tokens in K draws, divided by K.
    pub unique_token_coverage: f32,
    /// The coverage utility with topm_uniform weights.
    pub topm_coverage: f32,
    /// The diversity-gap utility with normalised weights.
    pub diversity_gap: f32,
    /// e to the entropy.
    pub effective_choices: f32,
    /// How many tokens the support rules kept.
    pub support_size: u32,
}

/// What to compute, and where to put it. Every part is optional. Growable.
#[repr(C)]
pub struct csx_output {
    /// sizeof(csx_output).
    pub struct_size: usize,
    /// One for each row. Needed for `wanted`, `sparse` and `alternatives`.
    pub results: *mut csx_result,
    /// sizeof(csx_result).
    pub result_size: usize,
    /// Set this to `csx_input.logits`, or to its `logit_rows`, to have each row overwritten with its distribution, in the
    /// input's own type and layout.
    pub overwrite: *mut c_void,
    /// `sparse_capacity` entries for each row: its tokens with a probability above 0, best first.
    pub sparse: *mut csx_token_prob,
    pub sparse_capacity: usize,
    /// `alternative_capacity` entries for each row: its most likely tokens, best first.
    pub alternatives: *mut csx_alternative,
    pub alternative_capacity: usize,
    /// CSX_WANT_ flags, or-ed together.
    pub wanted: u32,
    /// A CSX_FORM_ constant, for `overwrite` or `destination`.
    pub overwrite_with: i32,
    /// A CSX_RANK_BY_ constant, for the alternatives.
    pub rank_by: i32,
    /// Must be 0.
    pub reserved: i32,
    /// In place of `overwrite`: gets each row's distribution, in the input's type and width, while the
    /// logits are only read. A row that fails leaves its part untouched.
    pub destination: *mut c_void,
    /// The entries from the start of one of its rows to the start of the next; 0 is the input's width.
    pub destination_stride: usize,
    /// Optional. CSX_WANT_ flags for each row, on top of `wanted`. A row pays only for its own outputs.
    pub row_wanted: *const u32,
    /// Optional. How many sparse pairs each row wants, up to `sparse_capacity`. With 0, they are not counted.
    pub row_sparse: *const usize,
    /// Optional. How many alternatives each row wants, up to `alternative_capacity`.
    pub row_alternatives: *const usize,
}

/// A `csx_output` that has passed every check.
pub(super) struct Outputs<'a> {
    wanted: u32,
    row_wanted: Option<&'a [u32]>,
    results: Option<Grid<u32>>,
    sparse: Option<Lists<'a, TokenProb>>,
    alternatives: Option<Lists<'a, Alternative>>,
    rank_by: RankBy,
}

impl csx_output {
    /// # Safety
    /// `output` follows the header's contract.
    pub(super) unsafe fn read(output: *const Self) -> Result<Self, Fault> {
        // SAFETY: the caller's promise; the struct is integers and pointers.
        unsafe { growable("output", output) }
    }

    pub(super) fn written(&self) -> Result<Option<(Target, Form)>, Fault> {
        let form = form_of("output.overwrite_with", self.overwrite_with)?;
        match (self.overwrite.is_null(), self.destination.is_null()) {
            (false, false) => {
                Err(Fault::Argument("output takes only one of overwrite and destination"))
            }
            (true, false) => {
                Ok(Some((Target::Apart(self.destination, self.destination_stride), form)))
            }
            _ if self.destination_stride != 0 => {
                Err(Fault::Argument("output.destination_stride needs destination"))
            }
            (false, true) => Ok(Some((Target::InPlace(self.overwrite), form))),
            (true, true) => Ok(None),
        }
    }

    /// # Safety
    /// All that it points to follows the header's contract for `'a`.
    pub(super) unsafe fn check<'a>(&self, rows: usize) -> Result<Outputs<'a>, Fault> {
        // SAFETY: the caller's promise.
        let (row_wanted, row_sparse, row_alternatives) = unsafe {
            (
                optional_slice("output.row_wanted", self.row_wanted, rows)?,
                optional_slice("output.row_sparse", self.row_sparse, rows)?,
                optional_slice("output.row_alternatives", self.row_alternatives, rows)?,
            )
        };
        row_wanted.unwrap_or(&[0]).iter().try_for_each(|own| check_wanted(self.wanted | own))?;
        if self.reserved != 0 {
            return Err(Fault::Argument("output.reserved must be 0"));
        }
        let rank_by = match self.rank_by {
            CSX_RANK_BY_DECODER => RankBy::Decoder,
            CSX_RANK_BY_RAW_MODEL => RankBy::RawModel,
            _ => {
                return Err(Fault::Argument("output.rank_by must be a CSX_RANK_BY_ constant"));
            }
        };
        let sparse = Lists::new(
            "output.sparse",
            self.sparse.cast(),
            rows,
            self.sparse_capacity,
            row_sparse,
        )?;
        let (base, capacity) = (self.alternatives.cast(), self.alternative_capacity);
        let alternatives =
            Lists::new("output.alternatives", base, rows, capacity, row_alternatives)?;
        let needs_results =
            self.wanted != 0 || row_wanted.is_some() || sparse.is_some() || alternatives.is_some();
        let results = if needs_results || !self.results.is_null() {
            require_struct_size::<csx_result>("output.results", self.result_size)?;
            let words = self.result_size / size_of::<u32>();
            Some(Grid::new("output.results", self.results.cast(), rows, words, words)?)
        } else {
            None
        };
        Ok(Outputs { wanted: self.wanted, row_wanted, results, sparse, alternatives, rank_by })
    }
}

pub(super) fn check_wanted(wanted: u32) -> Result<(), Fault> {
    const KNOWN: u32 = CSX_WANT_TOKEN
        | CSX_WANT_RAW_LOG_PROB
        | CSX_WANT_METRICS
        | CSX_WANT_GAP
        | CSX_WANT_TOKEN_ALONE;
    if wanted & !KNOWN != 0 {
        return Err(Fault::Argument("the outputs that are wanted have an unknown flag"));
    } else if wanted & (ANY_TOKEN | CSX_WANT_RAW_LOG_PROB) == CSX_WANT_RAW_LOG_PROB {
        return Err(Fault::Argument("CSX_WANT_RAW_LOG_PROB needs CSX_WANT_TOKEN"));
    }
    Ok(())
}

const ANY_TOKEN: u32 = CSX_WANT_TOKEN | CSX_WANT_TOKEN_ALONE;

/// Room for a list for each row, and how much of it each wants.
struct Lists<'a, T> {
    grid: Grid<T>,
    lengths: Option<&'a [usize]>,
}

impl<'a, T> Lists<'a, T> {
    /// `None` if neither the pointer nor the capacity is set.
    fn new(
        name: &'static str,
        base: *mut T,
        rows: usize,
        capacity: usize,
        lengths: Option<&'a [usize]>,
    ) -> Result<Option<Self>, Fault> {
        if lengths.is_some_and(|lengths| lengths.iter().any(|&length| length > capacity)) {
            return Err(Fault::Named { name, problem: "has less capacity than a row wants" });
        }
        let grid = (!base.is_null() || capacity > 0)
            .then(|| Grid::new(name, base, rows, capacity, capacity));
        Ok(grid.transpose()?.map(|grid| Self { grid, lengths }))
    }

    /// # Safety
    /// As for [`Grid::row_mut`].
    unsafe fn row(&self, index: usize) -> Option<&'a mut [T]> {
        // SAFETY: the caller's promise.
        let room = unsafe { self.grid.row_mut(index) };
        match self.lengths {
            Some(lengths) => Some(&mut room[..lengths[index]]).filter(|list| !list.is_empty()),
            None => Some(room),
        }
    }
}

impl<'a> Outputs<'a> {
    fn flags(&self, index: usize) -> u32 {
        self.wanted | self.row_wanted.map_or(0, |flags| flags[index])
    }

    pub fn wants_token(&self, index: usize) -> bool {
        self.flags(index) & ANY_TOKEN != 0
    }

    /// All that a row wants but the token.
    ///
    /// # Safety
    /// Each row is asked for once.
    #[inline]
    pub unsafe fn wanted(&self, index: usize) -> Wanted<'a> {
        let has = |flag: u32| self.flags(index) & flag != 0;
        // SAFETY: `check`'s caller vouched for the buffers, and this one for sole use of the row.
        let (sparse, alternatives) = unsafe {
            (
                self.sparse.as_ref().and_then(|lists| lists.row(index)),
                self.alternatives.as_ref().and_then(|lists| lists.row(index)),
            )
        };
        Wanted {
            is_token_alone: !has(CSX_WANT_TOKEN),
            raw_log_prob: has(CSX_WANT_RAW_LOG_PROB),
            metrics: has(CSX_WANT_METRICS),
            gap: has(CSX_WANT_GAP),
            sparse,
            alternatives: alternatives.map(|list| (list, self.rank_by)),
            ..Wanted::default()
        }
    }

    /// # Safety
    /// The results follow the header's contract, and each row is delivered once.
    pub unsafe fn deliver(&self, index: usize, result: &Result<Outcome, Error>) {
        const WORDS: usize = size_of::<csx_result>() / size_of::<u32>();
        let Some(results) = &self.results else { return };
        // SAFETY: the struct is 32-bit numbers with no padding, and the row is the caller's promise.
        let (words, out) = unsafe {
            (
                std::mem::transmute::<csx_result, [u32; WORDS]>(csx_result::of(result)),
                results.row_mut(index),
            )
        };
        // The caller's version of the struct may be shorter or longer.
        let (known, unknown) = out.split_at_mut(out.len().min(WORDS));
        known.copy_from_slice(&words[..known.len()]);
        unknown.fill(0);
    }
}

impl csx_result {
    fn of(result: &Result<Outcome, Error>) -> Self {
        let outcome = result.as_ref().ok();
        let float =
            |field: fn(&Outcome) -> Option<f32>| outcome.and_then(field).unwrap_or(f32::NAN);
        let count =
            |field: fn(&Outcome) -> Option<usize>| outcome.and_then(field).unwrap_or(0) as u32;
        let metric =
            |field: fn(Metrics) -> f32| outcome.and_then(|o| o.metrics).map_or(f32::NAN, field);
        Self {
            status: status_of(result),
            token: outcome.and_then(|o| o.token).map_or(-1, u32::cast_signed),
            log_prob: float(|o| o.log_prob),
            raw_log_prob: float(|o| o.raw_log_prob),
            sparse_count: count(|o| o.sparse_count),
            alternative_count: count(|o| o.alternative_count),
            solver: outcome.map_or(0, |o| match o.solver {
                Solver::Greedy => CSX_SOLVER_GREEDY,
                Solver::ClosedForm => CSX_SOLVER_CLOSED_FORM,
                Solver::MirrorAscent => CSX_SOLVER_MIRROR_ASCENT,
                Solver::Exact => CSX_SOLVER_EXACT,
            }),
            backend: outcome.map_or(0, |o| code_of(o.backend)),
            iterations: outcome.map_or(0, |o| o.iterations),
            gap: float(|o| o.gap),
            kl_q_p: metric(|m| m.kl_q_p),
            js_q_p: metric(|m| m.js_q_p),
            entropy: metric(|m| m.entropy),
            unique_token_coverage: metric(|m| m.unique_token_coverage),
            topm_coverage: metric(|m| m.topm_coverage),
            diversity_gap: metric(|m| m.diversity_gap),
            effective_choices: metric(|m| m.effective_choices),
            support_size: count(|o| o.metrics.map(|m| m.support_size)),
        }
    }
}

pub(super) fn form_of(name: &'static str, constant: i32) -> Result<Form, Fault> {
    match constant {
        CSX_FORM_LOG_PROB => Ok(Form::LogProb),
        CSX_FORM_PROB => Ok(Form::Prob),
        _ => Err(Fault::Named { name, problem: "must be a CSX_FORM_ constant" }),
    }
}

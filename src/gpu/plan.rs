//! The buffers and dispatches for some decoders.

use std::iter::repeat_n;

use super::layout::*;
use super::options::{BINDINGS, BufferRole, Dtype, GpuOffsets, GpuOptions};
use super::program::{Demand, Program};
use super::shader::Kernel;
use crate::error::Fault;
use crate::pipeline::Recipe;

/// A storage buffer that every dispatch binds, in group (or set) 0.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GpuBuffer<'a> {
    /// Its binding number, which is also its index in Metal.
    pub binding: u32,
    /// What it is for.
    pub role: BufferRole,
    /// Whether the shaders declare it read-only.
    pub is_read_only: bool,
    /// Its least size in bytes, for the most rows and offsets of 0. It is a multiple of 4, and never 0.
    pub size: usize,
    /// In the trial, what to put in it, if it is an input.
    pub contents: Option<&'a [u8]>,
}

/// One dispatch, of (`groups`, the step's rows, 1) workgroups. Rows past the step's do nothing, so commands that
/// were recorded for the most rows serve any step. Each dispatch must see the writes of the one before.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GpuDispatch {
    /// The same name in every language.
    pub entry_point: &'static str,
    /// The workgroups for each row.
    pub groups: u32,
    /// A workgroup is (`workgroup_size`, 1, 1) invocations.
    pub workgroup_size: u32,
    pub(crate) kernel: Kernel,
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(super) options: GpuOptions,
    pub(super) demand: Demand,
    /// The most bytes that a row's rules and edits take of the parameters.
    listed_bytes: usize,
}

impl Plan {
    pub fn new<'r>(
        recipes: impl Iterator<Item = &'r Recipe>,
        options: GpuOptions,
    ) -> Result<Self, Fault> {
        options.check()?;
        if options.candidates > Some(LIST as usize) {
            return Err(Fault::Argument("a GPU plan lists at most 512 candidates"));
        }
        let mut plan = Self { options, demand: Demand::default(), listed_bytes: 0 };
        for recipe in recipes {
            let program = Program::new(recipe, options.vocab, options.candidates)?;
            plan.demand = plan.demand.or(program.demand);
            let rules = program.rules().count() * size_of::<Rule>();
            let lists = recipe.most_changes(options.vocab, options.history.unwrap_or(usize::MAX));
            let edits: usize = lists.map(|count| WORD + count * size_of::<Edit>()).sum();
            plan.listed_bytes = plan.listed_bytes.max(rules + edits);
        }
        if plan.listed_bytes == 0 {
            return Err(Fault::Argument("a GPU plan needs a decoder"));
        }
        let fits = |bytes: &usize| bytes.checked_mul(options.rows).is_some_and(|all| all < 1 << 31);
        if !plan.bytes_per_row().iter().all(fits) {
            return Err(Fault::Argument(
                "a buffer of this GPU plan would pass 2 GiB: give it fewer rows, or bound its history",
            ));
        }
        Ok(plan)
    }

    pub fn rows(&self) -> usize {
        self.options.rows
    }

    pub fn has_masks(&self) -> bool {
        self.options.masks
    }

    /// How many candidates each row lists, or 0 if the plan goes on to the token.
    pub fn candidates(&self) -> usize {
        self.options.candidates.map_or(0, |_| self.demand.list as usize)
    }

    pub fn result_size(&self) -> usize {
        match self.candidates() {
            0 => WORD * RESULT_WORDS as usize,
            length => WORD * (CANDIDATES_HEADER_WORDS as usize + 2 * length),
        }
    }

    /// The parameters' header, with the fields that change from step to step left at 0.
    pub(super) fn header(&self) -> Header {
        let Self { options, demand, .. } = self;
        let vocab = options.vocab as u32;
        let [groups, blocks] = [GROUP, GROUP * GROUP].map(|size| vocab.div_ceil(size));
        let selecting = blocks.max(vocab.min(GROUP * demand.list));
        Header {
            vocab,
            width: options.row_width() as u32,
            stride: options.row_stride() as u32,
            dtype: match options.dtype {
                Dtype::F32 => DTYPE_F32,
                Dtype::F16 => DTYPE_F16,
                Dtype::Bf16 => DTYPE_BF16,
            },
            mask_stride: options.words_between_masks() as u32,
            wants_raw: (options.raw_log_prob || options.candidates.is_some()).into(),
            candidates: self.candidates() as u32,
            row_words: vocab + groups + blocks + COLUMNS * demand.entries + selecting,
            column_words: demand.entries,
            row_tallies: match demand {
                Demand { has_grid: true, .. } => HISTOGRAM_WORDS + 2 * NODES,
                Demand { sweeps: 1.., .. } => HISTOGRAM_WORDS,
                _ => 0,
            },
            ..Header::default()
        }
    }

    /// The bytes that each row takes of each binding. The logits and the masks are the host's to size, and
    /// count as 0.
    pub(super) fn bytes_per_row(&self) -> [usize; BINDINGS.len()] {
        let Header { vocab, row_words, row_tallies, .. } = self.header();
        [
            size_of::<Row>() + size_of::<Problem>() + self.listed_bytes,
            0,
            0,
            self.result_size(),
            WORD * row_words as usize,
            WORD * row_tallies as usize,
            size_of::<Tile>() * vocab.div_ceil(TILE) as usize,
            size_of::<Progress>(),
        ]
    }

    pub fn buffers(&self) -> impl Iterator<Item = GpuBuffer<'static>> + use<> {
        let options = self.options;
        let [logits, masks] =
            options.extent(options.rows, GpuOffsets::default()).expect("`new` checked it");
        let bindings = (0..).zip(BINDINGS).zip(self.bytes_per_row());
        bindings.map(move |((binding, (role, is_read_only)), per_row)| {
            let size = match role {
                BufferRole::Parameters => size_of::<Header>() + per_row * options.rows,
                BufferRole::Logits if options.dtype == Dtype::F32 => WORD * logits,
                BufferRole::Logits => WORD * logits.div_ceil(2),
                BufferRole::Masks if options.masks => WORD * masks,
                _ => per_row * options.rows,
            };
            GpuBuffer { binding, role, is_read_only, size: size.max(WORD), contents: None }
        })
    }

    pub fn dispatches(&self) -> impl Iterator<Item = GpuDispatch> + use<> {
        let (options, Demand { sweeps, solves, gathers, has_grid, .. }) =
            (self.options, self.demand);
        let counts = [
            (Kernel::Scan, 1),
            (Kernel::Select, 1),
            (Kernel::Sweep, sweeps),
            (Kernel::Gather, gathers.into()),
            // This kernel draws too, so every row needs it once, and a row with a grid once more at the end.
            (Kernel::Solve, solves.max(options.candidates.is_none().into())),
            (Kernel::Interpolate, has_grid.into()),
            (Kernel::Solve, has_grid.into()),
            (Kernel::Write, options.overwrite.into()),
        ];
        counts.into_iter().flat_map(move |(kernel, count)| {
            let groups = match kernel {
                Kernel::Select | Kernel::Solve => 1,
                Kernel::Write => (options.row_width() as u32).div_ceil(TILE),
                _ => (options.vocab as u32).div_ceil(TILE),
            };
            let entry_point = kernel.name().to_str().expect("the names are ASCII");
            repeat_n(
                GpuDispatch { entry_point, groups, workgroup_size: WORKGROUP, kernel },
                count as usize,
            )
        })
    }
}

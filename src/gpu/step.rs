//! Writes one step's parameters, without allocating.

use bytemuck::{Pod, bytes_of};

use super::layout::*;
use super::options::GpuOffsets;
use super::plan::Plan;
use super::program::Program;
use crate::error::{Fault, require_length};
use crate::pipeline::{Pick, Recipe, Task};

pub(crate) struct StepWriter<'a, 'r> {
    plan: &'a Plan,
    out: &'a mut [u8],
    /// The rows that there is room for, and those written so far.
    most_rows: usize,
    rows: usize,
    /// The end of the rules and edits, which follow the rows' fixed parts.
    end: usize,
    /// Neighbouring rows nearly always share a decoder, and so its rules.
    latest: Option<(&'r Recipe, Row, Problem)>,
}

impl<'a, 'r> StepWriter<'a, 'r> {
    pub fn new(plan: &'a Plan, most_rows: usize, out: &'a mut [u8]) -> Result<Self, Fault> {
        if most_rows > plan.rows() {
            return Err(Fault::Argument("this step has more rows than its GPU plan was made for"));
        }
        let end = place_of_row(most_rows);
        require_length("the parameters' buffer", out.len(), end)?;
        Ok(Self { plan, out, most_rows, rows: 0, end, latest: None })
    }

    /// Adds a row. One that fails is left out.
    pub fn push(&mut self, task: &mut Task<'r>, has_mask: bool) -> Result<(), Fault> {
        assert!(self.rows < self.most_rows);
        task.check_sequence()?;
        let (mut row, problem) = self.settings_of(task.recipe)?;
        (row.has_mask, row.edits_at) = (has_mask.into(), self.next_word());
        task.visit_changes(self.plan.options.vocab, |changes| {
            row.edit_lists += 1;
            self.append(&(changes.len() as u32))?;
            changes.iter().try_for_each(|change| {
                let shift = change.shift.min(f32::MAX).to_bits();
                self.append(&Edit { token: change.token, damping: change.damping, shift })
            })
        })?;
        if self.plan.candidates() == 0 {
            let pick = task.pick().filter(|_| task.recipe.draws());
            (row.chooser, [row.random_first, row.random_second]) = chooser_of(pick);
            row.stamp = task.stamp();
        }
        let at = place_of_row(self.rows);
        self.put(at, &row);
        self.put(at + size_of::<Row>(), &problem);
        self.rows += 1;
        Ok(())
    }

    /// Writes the header, and returns the number of bytes written in all. A row whose support is below
    /// `least_support` will be handed back.
    pub fn finish(mut self, offsets: GpuOffsets, least_support: u32) -> Result<usize, Fault> {
        self.plan.options.extent(self.rows, offsets)?;
        let header = Header {
            rows: self.rows as u32,
            logits_offset: offsets.logits as u32,
            mask_offset: offsets.masks as u32,
            least_support,
            ..self.plan.header()
        };
        self.put(0, &header);
        Ok(self.end)
    }

    fn settings_of(&mut self, recipe: &'r Recipe) -> Result<(Row, Problem), Fault> {
        if let Some((latest, row, problem)) = self.latest
            && std::ptr::eq(latest, recipe)
        {
            return Ok((row, problem));
        }
        // Every row lists as many candidates as the plan does.
        let candidates = Some(self.plan.candidates()).filter(|&length| length > 0);
        let program = Program::new(recipe, self.plan.options.vocab, candidates)?;
        if self.plan.demand.or(program.demand) != self.plan.demand {
            return Err(Fault::Argument(
                "this decoder needs more than the GPU plan has: make a plan that names it too",
            ));
        }
        let row = Row { rules_at: self.next_word(), ..program.row };
        program.rules().try_for_each(|rule| self.append(&rule))?;
        self.latest = Some((recipe, row, program.problem));
        Ok((row, program.problem))
    }

    /// Where the next rule or edit goes, as an index into the words after the header.
    fn next_word(&self) -> u32 {
        ((self.end - size_of::<Header>()) / WORD) as u32
    }

    fn append<T: Pod>(&mut self, value: &T) -> Result<(), Fault> {
        if self.end + size_of::<T>() > self.out.len().min(u32::MAX as usize) {
            return Err(Fault::Argument(
                "the parameters' buffer is too small for this step: a history is longer than the plan's, \
                 or a decoder makes more edits than those that the plan names",
            ));
        }
        self.put(self.end, value);
        self.end += size_of::<T>();
        Ok(())
    }

    /// The buffer may be device memory, so it is never read.
    fn put<T: Pod>(&mut self, at: usize, value: &T) {
        self.out[at..][..size_of::<T>()].copy_from_slice(bytes_of(value));
    }
}

/// `Row.chooser`, and its random words. If only the CPU can pick the token, the device finds the mode, which is
/// then ignored.
fn chooser_of(pick: Option<Pick>) -> (u32, [u32; 2]) {
    match pick {
        Some(Pick::Point(point)) => {
            // The first part is exact in f32, so the two together carry 48 bits.
            let coarse = (point * f64::from(1 << 24)).floor() / f64::from(1 << 24);
            (BY_POINT, [coarse, point - coarse].map(|part| (part as f32).to_bits()))
        }
        Some(Pick::Gumbel(noise)) => {
            (BY_NOISE, [noise.state() as u32, (noise.state() >> 32) as u32])
        }
        Some(Pick::Mode | Pick::Given(_) | Pick::Verify { .. }) | None => (BY_MODE, [0; 2]),
    }
}

fn place_of_row(row: usize) -> usize {
    size_of::<Header>() + row * (size_of::<Row>() + size_of::<Problem>())
}

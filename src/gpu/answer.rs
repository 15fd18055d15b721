//! Takes a row's answer out of what the device sent back. One that is no distribution is left there: a
//! driver's fault is no reason to fail a row that the CPU can solve.

use super::job::{Excerpt, Job};
use super::layout::{Control, NO_SLOT, Problem, SOLVED, Summary};
use crate::row::{BLOCK, LOWEST_LOGIT, Weigher};

/// The host's view of one run's results.
#[derive(Clone, Copy)]
pub(super) struct Readback<'a> {
    pub controls: &'a [Control],
    pub summaries: &'a [Summary],
    /// Only the parts that were asked for are fresh.
    pub scores: &'a [f32],
}

impl Job {
    /// `problem` is this job's, as row `row` of the run. If its excerpt lacks a block, it wants all
    /// its scores from then on. A draw within rounding of a block's edge has that effect.
    pub(super) fn take_answer(&mut self, row: usize, problem: &Problem, readback: Readback<'_>) {
        let control = readback.controls[row];
        self.iterations = None;
        self.ln_q.clear();
        self.digest.block_masses.clear();
        self.digest.held_blocks.clear();
        if control.status != SOLVED {
            return;
        }
        let scores = &readback.scores[problem.tokens()];
        let is_sound = if problem.tiles() == 0 {
            self.ln_q.extend_from_slice(scores);
            are_below(scores, f32::MAX) && scores.iter().any(|&score| score >= LOWEST_LOGIT)
        } else {
            let summaries = &readback.summaries[problem.blocks()];
            self.take_digest(summaries) && self.take_blocks(problem, summaries, readback.scores)
        };
        self.ln_q.resize(self.ln_q.len().next_multiple_of(BLOCK), f32::NEG_INFINITY);
        self.iterations = is_sound.then_some(control.iterations);
    }

    fn take_digest(&mut self, summaries: &[Summary]) -> bool {
        let best = summaries.iter().map(|block| block.peak).fold(f32::MIN, f32::max);
        let (scale, floor) = (libm::expf(-best), best + 1.0 - Weigher::DEPTH as f32);
        // These agree with the host's weights on what has none, and on the best token's.
        let masses = summaries.iter().map(|block| match block.peak {
            peak if peak == best => (block.mass * scale).max(1.0),
            peak if peak < floor => 0.0,
            _ => block.mass * scale,
        });
        self.digest.block_masses.extend(masses);
        self.digest.with_mass = summaries.iter().map(|block| block.with_mass as usize).sum();
        let total: f64 = summaries.iter().map(|block| f64::from(block.mass)).sum();
        (total - 1.0).abs() < 1e-3
            && best.abs() < 20.0
            && summaries.iter().all(|block| block.mass >= 0.0)
    }

    fn take_blocks(&mut self, problem: &Problem, summaries: &[Summary], scores: &[f32]) -> bool {
        for (block, summary) in summaries.iter().enumerate() {
            let start = match self.excerpt {
                None => problem.start as usize + block * BLOCK,
                Some(_) if summary.slot >= problem.slots => continue,
                Some(_) => problem.excerpt_start as usize + summary.slot as usize * BLOCK,
            };
            let scores = &scores[start..][..BLOCK.min(self.tokens() - block * BLOCK)];
            if !are_below(scores, summary.peak) || !scores.contains(&summary.peak) {
                return false;
            }
            self.ln_q.extend_from_slice(scores);
            self.digest.held_blocks.push(block as u32);
        }
        self.excerpt.is_none_or(|excerpt| {
            self.excerpt = self.holds(excerpt, summaries).then_some(excerpt);
            self.excerpt.is_some()
        })
    }

    fn holds(&self, Excerpt { point, best }: Excerpt, summaries: &[Summary]) -> bool {
        let beats = |a: usize, b: usize| (summaries[a].peak, b) > (summaries[b].peak, a);
        let left_out = (0..summaries.len()).filter(|&block| summaries[block].slot == NO_SLOT);
        let best_left_out = left_out.reduce(|a, b| if beats(b, a) { b } else { a });
        let held = self.digest.held_blocks.iter();
        let ahead =
            held.filter(|&&block| best_left_out.is_none_or(|out| beats(block as usize, out)));
        ahead.count() >= best
            && self.digest.held_blocks.len() <= best + 1
            && point.is_none_or(|point| self.digest.can_draw_at(point))
    }
}

/// False if any is NaN.
fn are_below(scores: &[f32], ceiling: f32) -> bool {
    scores.iter().fold(true, |all, &score| all & (score <= ceiling))
}

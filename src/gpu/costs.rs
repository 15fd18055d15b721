//! Whether a load is solved sooner on the GPU, from costs measured on this machine.

use std::time::Instant;

use super::device::{Device, Failure};
use super::layout::{MIRROR_ASCENT, Problem};
use super::run::Job;
use crate::Decoder;

/// What the host spends on a row that goes to the GPU (posing it, and finding its support again
/// for the outputs), in CPU steps.
const HOST_STEPS: f64 = 3.0;

/// Some rows to iterate on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub tokens: f64,
    /// Tokens times steps, summed over the rows.
    pub work: f64,
    /// The part of `work` that the CPU would have to do.
    pub cpu_work: f64,
    /// The most steps of any row.
    pub steps: f64,
}

impl Load {
    pub fn of(tokens: usize, steps: u32) -> Self {
        let work = tokens as f64 * f64::from(steps);
        Self { tokens: tokens as f64, work, cpu_work: work, steps: steps.into() }
    }

    /// Rows with supports of `tokens` each.
    pub fn of_rows(decoder: &Decoder, rows: usize, tokens: usize) -> Self {
        let load = Self::of(rows * tokens, decoder.plan().cost_in_steps());
        Self { cpu_work: load.work * decoder.cpu_share(tokens), ..load }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            tokens: self.tokens + other.tokens,
            work: self.work + other.work,
            cpu_work: self.cpu_work + other.cpu_work,
            steps: self.steps.max(other.steps),
        }
    }
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Costs {
    pub round_trip: f64,
    pub per_step: f64,
    /// To send a token and get it back.
    pub per_token: f64,
    pub per_token_step: f64,
    /// On one core.
    pub cpu_per_token_step: f64,
}

impl Costs {
    pub fn gpu_is_sooner(&self, load: Load, threads: usize) -> bool {
        let cpu = self.cpu_per_token_step / threads.max(1) as f64;
        let fixed = self.round_trip + self.per_step * load.steps;
        let moving = (self.per_token + cpu * HOST_STEPS) * load.tokens;
        fixed + moving + self.per_token_step * load.work < cpu * load.cpu_work
    }

    /// Times a small and a large load at two step counts, which separates the four GPU costs.
    pub fn measure(device: &Device, threads: usize) -> Result<Self, Failure> {
        const SMALL: usize = 1 << 13;
        const LARGE: usize = 1 << 17;
        const LARGE_ROWS: usize = 16;
        const EXTRA_STEPS: u32 = 16;
        let on_gpu = |rows: usize, tokens: usize, steps: u32| {
            let mut jobs: Vec<Job> = (0..rows).map(|_| probe(tokens, steps)).collect();
            best_time(|| device.solve(&mut jobs, threads).map(drop))
        };
        let on_cpu = |steps: u32| {
            // A tolerance makes it visit every token, and this one is never met.
            let config = format!(
                "{{preset: best_of_k, support: full, backend: cpu, optimizer: {{steps: {steps}, tol: 1e-30}}}}"
            );
            let (decoder, row) =
                (Decoder::new(&config).map_err(super::device::describe)?, probe(LARGE, 0).values);
            best_time(|| decoder.sample(&row, 0, 0).map(drop).map_err(super::device::describe))
        };
        let (extra, large_tokens) = (f64::from(EXTRA_STEPS), (LARGE_ROWS * LARGE) as f64);
        let (round_trip, large) = (on_gpu(1, SMALL, 1)?, on_gpu(LARGE_ROWS, LARGE, 1)?);
        let per_step = (on_gpu(1, SMALL, 1 + EXTRA_STEPS)? - round_trip).max(0.0) / extra;
        let large_step = (on_gpu(LARGE_ROWS, LARGE, 1 + EXTRA_STEPS)? - large) / extra;
        Ok(Self {
            round_trip,
            per_step,
            per_token: (large - round_trip).max(0.0) / large_tokens,
            per_token_step: (large_step - per_step).max(0.0) / large_tokens,
            cpu_per_token_step: (on_cpu(1 + EXTRA_STEPS)? - on_cpu(1)?).max(0.0)
                / (extra * LARGE as f64),
        })
    }
}

/// A row shaped like Best-of-K's. Only its cost matters.
pub(super) fn probe(tokens: usize, steps: u32) -> Job {
    let problem = Problem {
        solver: MIRROR_ASCENT,
        count: tokens as u32,
        steps,
        base_gain: 1.0,
        tilt: 0.25,
        log_gain: 0.05,
        coverage_draws: 16.0,
        best_height: 0.3,
        gap_draws: 1.0,
        ..Problem::default()
    };
    Job {
        problem,
        values: (0..tokens).map(|token| -((token % 20) as f32)).collect(),
        iterations: None,
    }
}

/// The first run also pays for buffers and cold caches.
fn best_time(mut run: impl FnMut() -> Result<(), Failure>) -> Result<f64, Failure> {
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        run()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

//! Every estimate of what a row costs: for threads, for the GPU, and for a server's cap on work.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::adjust::Adjustment;
use crate::config::{Config, Stage};
use crate::gpu::{Device, Failure, Job};
use crate::pipeline::{self, Choice, Recipe, Task};
use crate::row::{Buffer, Logits};
use crate::solver::{Plan, has_tail};

/// The least work, in nanoseconds, that repays waking a thread and being woken by it.
pub(super) const WORK_PER_THREAD: f64 = 150e3;

/// A low guess at a row's cost in nanoseconds, from figures for a fast desktop core. Guessing low
/// only costs a slower machine some parallelism on small batches.
pub(super) fn row_nanoseconds(task: &Task<'_>) -> f64 {
    const OVERHEAD: f64 = 300.0;
    // For each entry of the row.
    const SCAN: f64 = 0.04;
    const EXP: f64 = 0.06;
    const WRITE: f64 = 0.02;
    // The scan leaves a row in the cache, but a destination has to be fetched from memory.
    const FETCH: f64 = 0.15;
    // For each token of the support.
    const SELECT: f64 = 1.0;
    const STEP: f64 = 0.4;
    const METRICS: f64 = 0.3;
    const GAP: f64 = 5.0;
    // For each token of the history or the bias.
    const EDIT: f64 = 5.0;

    let (recipe, wanted) = (task.recipe, &task.wanted);
    let (entries, count) = (task.logits.buffer.values().len(), |is: bool| f64::from(u8::from(is)));
    let per_entry = SCAN
        + EXP * (count(recipe.sums_over_the_row()) + count(wanted.reads_the_raw_model()))
        + WRITE * count(!matches!(task.logits.buffer, Buffer::Read(_)))
        + FETCH * count(matches!(task.logits.buffer, Buffer::Apart(..)));

    let support = likely_support(recipe, entries);
    let per_token = SELECT * count(!recipe.stages().is_empty())
        + STEP * f64::from(steps(recipe.plan)) * iterated_share(recipe, support)
        + METRICS * count(wanted.metrics)
        + GAP * count(wanted.gap && recipe.plan.is_iterative());

    let past = task.sequence.past(task.past);
    let (settings, read) = (&recipe.config.settings, |window| past.history.latest(window).len());
    let mut edits = recipe.adjustments().map(|adjustment| read(adjustment.window())).sum::<usize>();
    if let Some(tally) = past.tally.filter(|_| settings.penalties.is_on()) {
        edits -= read(settings.penalties.window).saturating_sub(tally.len());
    }
    edits += settings.logit_bias.0.len();
    OVERHEAD + per_entry * entries as f64 + per_token * support as f64 + EDIT * edits as f64
}

/// A rule that goes by probability may keep one token or all, so this goes by the rows so far.
fn likely_support(recipe: &Recipe, entries: usize) -> usize {
    /// Before any row: such a rule often keeps no more than this.
    const FEW: usize = 16;
    let recent = Some(recipe.recent_support.load(Relaxed)).filter(|&recent| recent > 0);
    let rules = recipe.stages().iter().filter_map(Stage::rule);
    rules.fold(entries, |most, rule| most.min(rule.best_tokens().or(recent).unwrap_or(FEW)))
}

/// Tells [`row_nanoseconds`] of a support that was really found.
pub(super) fn note_support(recipe: &Recipe, tokens: usize) {
    /// Smaller supports cost little beside the scan, and do not repay writing to a shared cache line.
    const NOTABLE: usize = 512;
    let recent = recipe.recent_support.load(Relaxed);
    if tokens.max(recent) > NOTABLE {
        recipe
            .recent_support
            .store(if recent == 0 { tokens } else { (3 * recent + tokens) / 4 }, Relaxed);
    }
}

/// Roughly what a solver costs, in steps of mirror ascent.
fn steps(plan: Plan) -> u32 {
    match plan {
        Plan::MirrorAscent(optimizer) => optimizer.steps,
        Plan::Exact => 24,
        Plan::Greedy | Plan::Softmax { .. } | Plan::Sparsemax { .. } => 0,
    }
}

/// What iterating on a support of this size costs the CPU, as a share of visiting every token at every
/// step.
fn iterated_share(recipe: &Recipe, tokens: usize) -> f64 {
    /// Laying a grid and reading it back, in steps.
    const GRID_STEPS: f64 = 2.5;
    const GRID_ENTRIES: f64 = 4096.0;
    let objective = recipe.objective();
    match recipe.plan {
        Plan::MirrorAscent(optimizer) if has_tail(&objective, optimizer, tokens) => 0.25,
        plan if plan.takes_a_grid(&objective, tokens) => {
            GRID_STEPS / f64::from(steps(plan)) + GRID_ENTRIES / tokens as f64
        }
        _ => 1.0,
    }
}

/// The sum, over a row's passes, of the tokens that each may visit. It goes by the config alone, so
/// that a server can refuse one before it runs.
pub(crate) fn work_bound(recipe: &Recipe, vocab: usize) -> u64 {
    /// A pass costs about this much however few its tokens.
    const SHORTEST_PASS: usize = 64;
    const EXACT_PASSES: u32 = 50;
    let mut total = 0;
    for adjustment in recipe.adjustments() {
        // An unbounded window is counted as a vocabulary's worth of tokens.
        total += adjustment.window().min(vocab) as u64 * adjustment.visits_per_token() as u64;
        adjustment.name_tokens(&mut |_| total += 1);
    }
    let settings = &recipe.config.settings;
    // After XTC, everything is done twice.
    let (mut tokens, mut branches) = (vocab, 1);
    for stage in recipe.stages() {
        total += branches * tokens as u64;
        branches += u64::from(stage.xtc().is_some());
        let best = stage.rule().and_then(|rule| rule.best_tokens());
        tokens = best.map_or(tokens, |best| tokens.min(best).max(SHORTEST_PASS));
    }
    let solving =
        if matches!(recipe.plan, Plan::Exact) { EXACT_PASSES } else { steps(recipe.plan).max(1) };
    let others = [
        settings.mirostat.is_some(),
        settings.dynamic_temperature.is_some(),
        settings.adaptive_p.is_some(),
    ];
    let passes = u64::from(solving) + others.map(u64::from).iter().sum::<u64>();
    total + branches * tokens as u64 * passes
}

/// What the host spends on a row that goes to the GPU (describing it, copying its support, and taking
/// the answer back), in CPU steps.
const HOST_STEPS: f64 = 3.0;

/// A wave ends once it holds this many tokens. That is enough to fill a large GPU, and makes four waves of
/// 64 full rows, so that most of their preparation overlaps a solve.
pub(super) const TOKENS_PER_WAVE: usize = 2_400_000;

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
    pub fn of_rows(recipe: &Recipe, rows: usize, tokens: usize) -> Self {
        let load = Self::of(rows * tokens, steps(recipe.plan));
        Self { cpu_work: load.work * iterated_share(recipe, tokens), ..load }
    }

    pub fn times(self, factor: f64) -> Self {
        let Self { tokens, work, cpu_work, steps } = self;
        Self { tokens: tokens * factor, work: work * factor, cpu_work: cpu_work * factor, steps }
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
        let waves = (load.tokens / TOKENS_PER_WAVE as f64).max(1.0);
        let fixed = self.round_trip + self.per_step * load.steps * waves;
        let moving = (self.per_token + cpu * HOST_STEPS) * load.tokens;
        fixed + moving + self.per_token_step * load.work < cpu * load.cpu_work
    }

    /// Times a few solves on this machine.
    pub fn measure(device: &Device, threads: usize) -> Result<Self, Failure> {
        let on_gpu = |rows: usize, tokens: usize, steps: u32| {
            let mut jobs = Vec::from_iter((0..rows).map(|_| Job::probe(tokens, steps)));
            let seconds = best_time(|| device.solve(&mut jobs, threads).map(drop))?;
            let is_solved = jobs.iter().all(|job| job.iterations == Some(steps));
            if is_solved {
                Ok(seconds)
            } else {
                Err("the device did not solve the timed rows".into())
            }
        };
        let on_cpu = |tokens: usize, steps: u32| {
            // A tolerance makes it visit every token, and this one is never met.
            let text = format!(
                "{{preset: best_of_k, support: full, optimizer: {{steps: {steps}, tol: 1e-30}}}}"
            );
            let recipe =
                Recipe::new(Config::parse(&text)?, &[]).map_err(|fault| fault.to_string())?;
            let row = Job::probe(tokens, 0).logits;
            let mut task = Task::new(&recipe, Logits::new(&row));
            task.wanted.token = Some(Choice::Draw { seed: 0, step: 0 });
            best_time(|| {
                pipeline::run(&mut task, None).map(drop).map_err(|fault| fault.to_string().into())
            })
        };
        Self::fit(on_gpu, on_cpu)
    }

    /// A small and a large load, each at two step counts, separate the four GPU costs. `on_gpu` times
    /// some rows, tokens and steps, and `on_cpu` one row.
    pub fn fit(
        on_gpu: impl Fn(usize, usize, u32) -> Result<f64, Failure>,
        on_cpu: impl Fn(usize, u32) -> Result<f64, Failure>,
    ) -> Result<Self, Failure> {
        const SMALL: usize = 1 << 13;
        const LARGE: usize = 1 << 17;
        const LARGE_ROWS: usize = 16;
        const EXTRA_STEPS: u32 = 16;
        let (extra, large_tokens) = (f64::from(EXTRA_STEPS), (LARGE_ROWS * LARGE) as f64);
        let (round_trip, large) = (on_gpu(1, SMALL, 1)?, on_gpu(LARGE_ROWS, LARGE, 1)?);
        let per_step = (on_gpu(1, SMALL, 1 + EXTRA_STEPS)? - round_trip).max(0.0) / extra;
        let large_step = (on_gpu(LARGE_ROWS, LARGE, 1 + EXTRA_STEPS)? - large) / extra;
        Ok(Self {
            round_trip,
            per_step,
            per_token: (large - round_trip).max(0.0) / large_tokens,
            per_token_step: (large_step - per_step).max(0.0) / large_tokens,
            cpu_per_token_step: (on_cpu(LARGE, 1 + EXTRA_STEPS)? - on_cpu(LARGE, 1)?).max(0.0)
                / (extra * LARGE as f64),
        })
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

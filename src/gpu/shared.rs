// What the host and the shaders must agree on. `layout.rs` reads this as Rust, and `build.rs` as WGSL.
// Every constant is a u32.
shared! {
    /// Invocations in a workgroup.
    const WORKGROUP = 128;
    /// A row of up to this many tokens is solved within one workgroup.
    const SMALL_ROW = 640;
    /// A larger row gets a workgroup for each this many.
    const TILE = 2048;
    /// The host's blocks in a tile.
    const BLOCKS_PER_TILE = 8;
    /// Keeps a dispatch short, for watchdogs and for drivers that cap a shader's loop iterations. The
    /// worst case is the exact solver's 51 sweeps of 5 tokens of 64 rounds: under 20,000.
    const SWEEPS_PER_DISPATCH = 256;
    /// The exact solver's sweeps before it tries a level, and the most levels that it tries. One more
    /// sweep checks the answer.
    const SETUP_SWEEPS = 2;
    const MAX_LEVELS = 48;
    /// How many numbers a token keeps from sweep to sweep.
    const STATE_FLOATS = 4;

    /// `Problem.solver`.
    const MIRROR_ASCENT = 0;
    const EXACT = 1;

    /// `Control.status`. Any other means that f32 is too coarse, and the host solves the row itself.
    const RUNNING = 0;
    const SOLVED = 1;

    /// `Summary.slot`, of a block that is in no excerpt.
    const NO_SLOT = 0xffffffff;
    ---
    /// One row. Gains are as in `objective/gradient.rs`, and x is a logit less the largest.
    struct Problem {
        solver: u32,
        /// The row's place in `logits`, `states` and `scores`, and in `tile_rows` and `partials`.
        start: u32,
        count: u32,
        first_tile: u32,
        /// The place of its excerpt in `scores`, with a slot for each block. With no slots, the host reads
        /// the whole row. The draw's point is from 0 to 1.
        excerpt_start: u32,
        slots: u32,
        point: f32,
        steps: u32,
        /// The tolerance times the step size; 0 runs every step.
        tolerance: f32,
        max_logit: f32,
        /// ln p = x·`base_gain` − `base_ln_total`.
        base_gain: f32,
        base_ln_total: f32,
        logit_gain: f32,
        log_gain: f32,
        curve_gains: [f32; CURVE_COUNT],
        /// The curves add at least `barrier_gain`·ln(p/q) − `curve_drop` to a gradient.
        barrier_gain: f32,
        curve_drop: f32,
        /// Coverage's gradient at q = 0 is `best_gain` on the best tokens, which end at this logit and
        /// position, plus `reference_gain`·p.
        coverage_draws: f32,
        best_gain: f32,
        best_last_logit: f32,
        best_last_position: u32,
        reference_gain: f32,
        /// The diversity term's is −x·exp((x − `diversity_nearest`)·`diversity_decay`)·`diversity_gain`.
        diversity_draws: f32,
        diversity_nearest: f32,
        diversity_decay: f32,
        diversity_gain: f32,
    }

    /// A row's progress. It starts as zeros.
    struct Control {
        status: u32,
        sweeps: u32,
        iterations: u32,
        /// Mirror ascent: the logarithm of the pending iterate's total. Exact: the best intercept.
        shift: f32,
        /// Mirror ascent: a bound on the mean error of ln q under q, and the mean fall of a step.
        doubt: f32,
        mean_fall: f32,
        /// The mass that it has moved since the CPU might have stopped.
        overrun: f32,
        /// The rest is the exact solver's search, as in `solver/exact`.
        level: f32,
        previous_level: f32,
        low: f32,
        high: f32,
        older_error: f32,
        last_error: f32,
        /// How many tokens share `left_over`, and which takes it all if none does.
        sharers: f32,
        first_best: u32,
        left_over: f32,
        /// Not 0 once the search has ended.
        is_checking: u32,
    }

    /// A block of a large row's scores.
    struct Summary {
        /// The largest, and the sum of their exponentials.
        peak: f32,
        mass: f32,
        /// How many have a probability above 0.
        with_mass: u32,
        /// Its place in the row's excerpt.
        slot: u32,
    }
}

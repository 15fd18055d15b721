// The buffers. The files in this folder are joined into one module.
//
// Both solvers are a series of sweeps. A sweep visits each token of a row, reduces what the visits
// return, and advances the row's control. WGSL may assume that no value is infinite or NaN, so the
// host sends only gains from 1e-12 to 1e12, and every formula keeps below HUGE.

const WORKGROUP = 128u;
// A row of up to this many tokens is solved within one workgroup.
const SMALL_ROW = 768u;
// A larger row gets a workgroup for each this many.
const TILE = 2048u;

const HUGE = 1e37;
// With the smallest gain, a token this far behind still has no mass.
const LOWEST = -1e18;

const MIRROR_ASCENT = 0u;
const EXACT = 1u;

// One row. Gains are already multiplied in, as in src/objective/gradient.rs.
struct Problem {
    solver: u32,
    // The row's place in `logits`, `states` and `scores`, and in `tile_rows` and `partials`.
    start: u32,
    count: u32,
    first_tile: u32,
    steps: u32,
    // The tolerance times the step size; 0 runs every step.
    tolerance: f32,
    max_logit: f32,
    // ln p = x * base_gain - base_ln_total, where x is the logit less the largest.
    base_gain: f32,
    base_ln_total: f32,
    tilt: f32,
    log_gain: f32,
    js_gain: f32,
    quadratic_gain: f32,
    // Coverage: a height on the best tokens, which end at this logit and position, or one on p.
    coverage_draws: f32,
    best_height: f32,
    best_last_logit: f32,
    best_last_position: u32,
    reference_height: f32,
    // The diversity gap: -x * exp((x - gap_nearest) * gap_decay) * gap_height.
    gap_draws: f32,
    gap_nearest: f32,
    gap_decay: f32,
    gap_height: f32,
}

const RUNNING = 0u;
const SOLVED = 1u;
// f32 cannot meet the accuracy that the library promises. The host solves the row itself.
const TOO_COARSE = 2u;

// A row's progress. It starts as zeros.
struct Control {
    status: u32,
    sweeps: u32,
    iterations: u32,
    // Mirror ascent: the logarithm of the pending iterate's total. Exact: the best lead.
    shift: f32,
    // The rest is the exact solver's search.
    level: f32,
    previous_level: f32,
    low: f32,
    high: f32,
    older_error: f32,
    last_error: f32,
    sloping_leaders: f32,
    first_leader: u32,
    left_over: f32,
}

// A token's state between sweeps. Each solver names the three numbers for itself.
struct State {
    a: f32,
    b: f32,
    c: f32,
}

struct Visit {
    state: State,
    partial: vec4f,
}

@group(0) @binding(0) var<storage, read> problems: array<Problem>;
@group(0) @binding(1) var<storage, read> tile_rows: array<u32>;
@group(0) @binding(2) var<storage, read> logits: array<f32>;
@group(0) @binding(3) var<storage, read_write> controls: array<Control>;
@group(0) @binding(4) var<storage, read_write> states: array<State>;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> scores: array<f32>;

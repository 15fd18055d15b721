// Mirror ascent. Each sweep over the entries takes one step.
//
// Beside ln q, each token carries a bound on how far rounding has moved it: its *doubt*. If a step falls
// by f for each unit that ln q rises, it turns an error e into (1 - f) * e. So a step that overshoots
// makes doubt grow, and a row whose doubt passes the budget is handed back.

struct MirrorState {
    // ln q is the sum of a multiple of 1/256 and a small remainder, so that thousands of tiny steps
    // are not lost to rounding.
    coarse: f32,
    remainder: f32,
    // The pending step. It is taken only after the sweep's reduction has found the normaliser, and has not
    // stopped the iteration.
    next_step: f32,
    // The bound on the error of ln q, once the pending step is taken.
    doubt: f32,
}

// The L1 error is at most twice the mean doubt. The rest of the promised 1e-4 is left to the CPU.
const DOUBT_BUDGET = 2.5e-5;
// The bound is of first order, so it is not believed once it has been this large.
const LARGEST_DOUBT = 1e-3;
// The rounding of the normaliser, which every token shares.
const SHIFT_DOUBT = 5e-7;

// The partial result of no entries. In a partial, the `values` are the logarithm of the next iterate's total
// (as a peak, and a sum under it), the largest step, and the mean step. The doubts are the same logarithm with
// each token weighed by its doubt, the most that a step could really be, and the mean fall.
const MIRROR_NOTHING = Partial(vec4f(-HUGE, 0.0, -HUGE, 0.0), vec4f(-HUGE, 0.0, -HUGE, 0.0));

fn mirror_unpacked(state: State) -> MirrorState {
    return MirrorState(state[0], state[1], state[2], state[3]);
}

fn mirror_combine_four(left: vec4f, right: vec4f) -> vec4f {
    let peak = max(left.x, right.x);
    let total = left.y * decay(left.x - peak) + right.y * decay(right.x - peak);
    return vec4f(peak, total, max(left.z, right.z), left.w + right.w);
}

fn mirror_combine(left: Partial, right: Partial) -> Partial {
    return Partial(mirror_combine_four(left.values, right.values), mirror_combine_four(left.doubts, right.doubts));
}

fn mirror_moved(state: MirrorState, by: f32) -> MirrorState {
    let remainder = state.remainder + by;
    let carry = round(remainder * 256.0) / 256.0;
    let doubt = state.doubt + 0.5 * EPSILON * abs(remainder);
    return MirrorState(clamp(state.coarse + carry, LOWEST, -LOWEST), clamp(remainder - carry, -1.0, 1.0), 0.0, doubt);
}

fn mirror_visit(problem: Problem, control: Control, count: f32, token: Token, packed: State) -> Visit {
    let before = mirror_unpacked(packed);
    var state = mirror_moved(MirrorState(0.0, 0.0, 0.0, -EPSILON * token.ln_p), token.ln_p);
    if control.sweeps > 0u {
        state = mirror_moved(before, before.next_step - control.shift);
    }
    let ln_q = min(state.coarse + state.remainder, 0.0);
    let q = decay(ln_q);
    let terms = gradient_of_terms(problem, token, ln_q, q);
    let step = token.x * problem.logit_gain + terms.value;

    // An error that all tokens share is normalised away, so the normaliser's error counts only as far as
    // this token's fall differs from the others'.
    let fall = min(terms.fall_by_ln_q + q * terms.fall_by_q, 1e9);
    let rounding = EPSILON * (terms.size - token.x * problem.logit_gain + fall * (1.0 - ln_q));
    let from_others = abs(fall - control.mean_fall) * (control.doubt + SHIFT_DOUBT);
    // A token whose start was clamped stays in doubt for good, in case it ever gains mass.
    let least_doubt = f32(token.ln_p <= LOWEST || token.x <= LOWEST);
    let doubt = clamp(abs(1.0 - fall) * state.doubt + from_others + rounding, least_doubt, -LOWEST);

    let next = ln_q + step;
    let doubted = next + doubt + log(max(doubt, 1e-30));
    let steepest = step + fall * state.doubt + rounding;
    let partial = Partial(vec4f(next, count, step, count * q * step), vec4f(doubted, count, steepest, count * q * fall));
    return Visit(State(state.coarse, state.remainder, step, doubt), partial);
}

fn mirror_advance(problem: Problem, before: Control, reduced: Partial) -> Control {
    var control = before;
    let values = reduced.values;
    if problem.tolerance > 0.0 {
        // The CPU may decide a close call the other way. So from the first one on, every step counts as
        // error, and so do the steps that a stop leaves out. A step moves at most `gap` of the mass.
        let gap = max(values.z - values.w, 0.0);
        let blur = reduced.doubts.z - values.z + reduced.doubts.w * control.doubt + gap * problem.gap_blur;
        let must_stop = gap + blur <= problem.tolerance;
        let steps_felt = min(f32(problem.steps - control.iterations), 1.0 / max(problem.log_gain, 1e-9));
        let left_out = select(gap * max(steps_felt, 1.0), 0.0, must_stop);
        let is_accurate = control.doubt + max(control.overrun, left_out) <= DOUBT_BUDGET;
        if must_stop || (gap <= problem.tolerance && is_accurate) {
            control.status = select(TOO_COARSE, SOLVED, is_accurate);
            return control;
        }
        control.overrun += select(0.0, gap, control.overrun > 0.0 || gap - blur <= problem.tolerance);
    }
    control.shift = values.x + log(values.y);
    control.doubt = decay(reduced.doubts.x + log(reduced.doubts.y) - control.shift);
    control.mean_fall = reduced.doubts.w;
    control.iterations++;
    if control.iterations == problem.steps || control.doubt > LARGEST_DOUBT || control.overrun > DOUBT_BUDGET {
        control.status = select(TOO_COARSE, SOLVED, control.doubt + control.overrun <= DOUBT_BUDGET);
    }
    return control;
}

fn mirror_score(control: Control, packed: State) -> f32 {
    let state = mirror_unpacked(packed);
    let stopped_early = control.iterations < control.sweeps;
    return max(state.coarse + (state.remainder + select(state.next_step - control.shift, 0.0, stopped_early)), LOWEST);
}

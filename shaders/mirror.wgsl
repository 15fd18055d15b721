// Mirror ascent, a step a sweep.

struct MirrorState {
    // ln q is the sum of a multiple of 1/256 and a small remainder, so that thousands of tiny steps
    // are not lost to rounding.
    coarse: f32,
    remainder: f32,
    // It is taken only once the sweep's reduction has given its normaliser and has not called a stop.
    next_step: f32,
}

fn mirror_unpacked(state: State) -> MirrorState {
    return MirrorState(state[0], state[1], state[2]);
}

// A partial is the peak of the next ln q, its total under that peak, the largest step, and the
// mean step under q.
const MIRROR_NOTHING = vec4f(-HUGE, 0.0, -HUGE, 0.0);

fn mirror_combine(left: vec4f, right: vec4f) -> vec4f {
    let peak = max(left.x, right.x);
    let total = left.y * decay(left.x - peak) + right.y * decay(right.x - peak);
    return vec4f(peak, total, max(left.z, right.z), left.w + right.w);
}

fn mirror_moved(state: MirrorState, by: f32) -> MirrorState {
    let remainder = state.remainder + by;
    let carry = round(remainder * 256.0) / 256.0;
    return MirrorState(clamp(state.coarse + carry, LOWEST, -LOWEST), clamp(remainder - carry, -1.0, 1.0), 0.0);
}

fn mirror_visit(problem: Problem, control: Control, token: Token, packed: State) -> Visit {
    let before = mirror_unpacked(packed);
    var state = mirror_moved(MirrorState(), token.ln_p);
    if control.sweeps > 0u {
        state = mirror_moved(before, before.next_step - control.shift);
    }
    let ln_q = min(state.coarse + state.remainder, 0.0);
    let q = decay(ln_q);
    state.next_step = token.x * problem.logit_gain + gradient_of_terms(problem, token, ln_q, q).value;
    let next = State(state.coarse, state.remainder, state.next_step);
    return Visit(next, vec4f(ln_q + state.next_step, 1.0, state.next_step, q * state.next_step));
}

fn mirror_advance(problem: Problem, before: Control, reduced: vec4f) -> Control {
    var control = before;
    if problem.tolerance > 0.0 && reduced.z - reduced.w <= problem.tolerance {
        control.status = SOLVED;
        return control;
    }
    control.shift = reduced.x + log(reduced.y);
    control.iterations++;
    if control.iterations == problem.steps {
        control.status = SOLVED;
    }
    return control;
}

fn mirror_score(control: Control, packed: State) -> f32 {
    let state = mirror_unpacked(packed);
    let stopped_early = control.iterations < control.sweeps;
    return max(state.coarse + (state.remainder + select(state.next_step - control.shift, 0.0, stopped_early)), LOWEST);
}

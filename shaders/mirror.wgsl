// Mirror ascent, a step a sweep.
//
// The state holds ln q as `a` + `b`: a multiple of 1/256 and a small remainder, so that thousands
// of tiny steps are not lost to rounding. `c` is the next step. It is taken only once the sweep's
// reduction has given its normaliser and has not called a stop.

// A partial is the peak of the next ln q, its total under that peak, the largest step, and the
// mean step under q.
const MIRROR_NOTHING = vec4f(-HUGE, 0.0, -HUGE, 0.0);

fn mirror_combine(left: vec4f, right: vec4f) -> vec4f {
    let peak = max(left.x, right.x);
    let total = left.y * decay(left.x - peak) + right.y * decay(right.x - peak);
    return vec4f(peak, total, max(left.z, right.z), left.w + right.w);
}

fn mirror_moved(state: State, by: f32) -> State {
    let remainder = state.b + by;
    let carry = round(remainder * 256.0) / 256.0;
    return State(clamp(state.a + carry, LOWEST, -LOWEST), clamp(remainder - carry, -1.0, 1.0), 0.0);
}

fn mirror_visit(problem: Problem, control: Control, token: Token, before: State) -> Visit {
    var state = mirror_moved(State(), token.ln_p);
    if control.sweeps > 0u {
        state = mirror_moved(before, before.c - control.shift);
    }
    let ln_q = min(state.a + state.b, 0.0);
    let q = decay(ln_q);
    state.c = token.x * problem.tilt + pull_of(problem, token, ln_q, q).value;
    return Visit(state, vec4f(ln_q + state.c, 1.0, state.c, q * state.c));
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

fn mirror_score(control: Control, state: State) -> f32 {
    let stopped_early = control.iterations < control.sweeps;
    return max(state.a + (state.b + select(state.c - control.shift, 0.0, stopped_early)), LOWEST);
}

// The exact solver's search for its *level*, the gradient that all tokens with mass share. It is the twin of
// src/solver/exact/mod.rs.
//
// The first sweep finds the best *intercept* (the part of a gradient that does not depend on q), the second
// brackets the level, and each later one tries a level. A last one checks the answer, and hands back a row that
// it cannot show to be accurate enough.

const TINY_LEVEL = 1e-25;
const TOTAL_TOLERANCE = 4e-6;
// The most that the total's distance from 1 and the bounds on the masses' errors may add up to.
const ERROR_BUDGET = 4e-5;
// A score this low is masked.
const NO_MASS = -HUGE;

// Whether no term's gradient can be negative, so that the level is at least 0.
fn is_positive(problem: Problem) -> bool {
    return problem.log_gain + problem.curve_drop == 0.0;
}

// Whether the token's gradient falls at all as its mass grows.
fn is_sloping(problem: Problem, token: Token) -> bool {
    return is_logarithmic(problem) || any(sloping_part(token).at_zero > vec2f());
}

// The partial result of no entries. During the setup sweeps a partial is three maxima and a count, and after
// them four sums.
fn exact_nothing(control: Control) -> vec4f {
    return select(vec4f(), vec4f(vec3f(-HUGE), 0.0), control.sweeps < SETUP_SWEEPS);
}

fn exact_combine(control: Control, left: vec4f, right: vec4f) -> vec4f {
    let sum = left + right;
    return select(sum, vec4f(max(left.xyz, right.xyz), sum.w), control.sweeps < SETUP_SWEEPS);
}

fn exact_visit(problem: Problem, control: Control, position: u32, count: f32, token: Token, packed: State) -> Visit {
    let before = exact_unpacked(packed);
    if control.sweeps == 0u {
        let intercept = token.x * problem.logit_gain + constant_gradient(token);
        return exact_visited(ExactState(intercept, 0.0, 0.0), vec4f(intercept));
    }
    if control.sweeps == 1u {
        let intercept = before.intercept - control.shift;
        let even = 1.0 / f32(problem.count);
        let with_all = intercept + gradient_of_terms(problem, sloping_part(token), 0.0, 1.0).value;
        let with_even = intercept + gradient_of_terms(problem, sloping_part(token), log(even), even).value;
        let is_best = intercept >= -TINY_LEVEL;
        let sharer = count * f32(is_best && is_sloping(problem, token));
        return exact_visited(before, vec4f(with_all, with_even, select(-HUGE, -f32(position), is_best), sharer));
    }
    if control.is_checking != 0u {
        return exact_visited(before, vec4f(count * exact_check(problem, control, token, before), 0.0, 0.0));
    }
    let settled = exact_settle(problem, control, token, before);
    return Visit(settled.state, Partial(count * settled.partial.values, vec4f()));
}

fn exact_advance(problem: Problem, before: Control, reduced: vec4f) -> Control {
    var control = before;
    let positive = is_positive(problem);
    if control.sweeps == 1u {
        control.shift = reduced.x;
    } else if control.sweeps == SETUP_SWEEPS {
        let start = select(reduced.x, reduced.y, positive && !is_logarithmic(problem));
        control.level = select(start, max(start, TINY_LEVEL), positive);
        control.low = select(reduced.x, 0.0, positive && reduced.x <= TINY_LEVEL);
        control.high = reduced.y;
        control.older_error = HUGE;
        control.last_error = HUGE;
        control.first_best = u32(-reduced.z);
        control.sharers = reduced.w;
    } else if control.is_checking != 0u {
        // What the others' masses are out by, the token that takes the rest is too.
        let doubt = select(reduced.y, 2.0 * reduced.y, control.left_over > 0.0);
        let error = abs(reduced.x + control.left_over - 1.0) + doubt;
        control.status = select(TOO_COARSE, SOLVED, error <= ERROR_BUDGET);
    } else {
        control.iterations++;
        if positive && control.level <= TINY_LEVEL && reduced.x < 1.0 {
            control.left_over = 1.0 - reduced.x;
        }
        let error = abs(reduced.x + control.left_over - 1.0);
        let moved = next_level(problem, control, max(reduced.x, 1e-30), max(reduced.y, 1e-20));
        if error > TOTAL_TOLERANCE && moved.level != control.level && control.iterations < MAX_LEVELS {
            return moved;
        }
        control.is_checking = 1u;
    }
    return control;
}

// Newton's method inside the bracket. The level stays as it is if the bracket has closed.
fn next_level(problem: Problem, before: Control, total: f32, fall: f32) -> Control {
    var control = before;
    let level = before.level;
    control.low = select(before.low, level, total > 1.0);
    control.high = select(level, before.high, total > 1.0);
    let logarithmic = is_logarithmic(problem);
    let error = select(total - 1.0, select(ln_1p(total - 1.0), log(total), total < 0.5), logarithmic);
    let stride = error * select(1.0, total, logarithmic) / fall;
    control.previous_level = level;
    control.older_error = before.last_error;
    control.last_error = abs(error);

    // The candidates for the next level, from the last resort to the first choice.
    var choices = vec3f(0.5 * (control.low + control.high), level + stride, level + stride);
    if is_positive(problem) {
        let ratio = min(stride / max(level, abs(stride) / 60.0), 20.0);
        choices.x = max(sqrt(control.low) * sqrt(max(control.high, 0.0)), TINY_LEVEL);
        choices.z = max(level * exp(ratio), TINY_LEVEL);
    }
    let converging = abs(error) <= 0.5 * before.older_error;
    for (var index = 0u; index < select(1u, 3u, converging); index++) {
        if choices[index] > control.low && choices[index] < control.high {
            control.level = choices[index];
        }
    }
    return control;
}

fn exact_score(problem: Problem, control: Control, position: u32, token: Token, packed: State) -> f32 {
    let state = exact_unpacked(packed);
    var extra = 0.0;
    if control.sharers == 0.0 {
        extra = select(0.0, control.left_over, position == control.first_best);
    } else if state.intercept - control.shift >= -TINY_LEVEL && is_sloping(problem, token) {
        extra = control.left_over / control.sharers;
    }
    if is_logarithmic(problem) && extra == 0.0 {
        return state.unknown;
    }
    return ln_or_no_mass(select(state.unknown, decay(state.unknown), is_logarithmic(problem)) + extra);
}

fn ln_or_no_mass(q: f32) -> f32 {
    return select(NO_MASS, log(max(q, 1e-37)), q > 1e-37);
}

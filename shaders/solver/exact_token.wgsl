// One token's mass at the exact solver's level: the twin of src/solver/exact/masses.rs.

struct ExactState {
    // The part of the token's gradient that does not depend on q.
    intercept: f32,
    // ln q under a logarithmic term or a barrier, and else q.
    unknown: f32,
    // How fast that falls as the level rises.
    sensitivity: f32,
}

fn exact_unpacked(state: State) -> ExactState {
    return ExactState(state[0], state[1], state[2]);
}

fn exact_visited(state: ExactState, partial: vec4f) -> Visit {
    return Visit(State(state.intercept, state.unknown, state.sensitivity, 0.0), Partial(partial, vec4f()));
}

const MAX_TOKEN_ROUNDS = 64u;

fn is_logarithmic(problem: Problem) -> bool {
    return problem.log_gain + problem.barrier_gain > 0.0;
}

// With K = 1 a utility's gradient is a constant, which belongs to the intercept.
fn constant_gradient(token: Token) -> f32 {
    return dot(token.at_zero, vec2f(token.draws == vec2f(1.0)));
}

fn sloping_part(token: Token) -> Token {
    return Token(token.x, token.ln_p, token.at_zero * vec2f(token.draws > vec2f(1.0)), token.draws);
}

fn has_constant_gradients(problem: Problem) -> bool {
    return (problem.coverage_draws == 1.0 && problem.best_gain + problem.reference_gain > 0.0)
        || (problem.diversity_draws == 1.0 && problem.diversity_gain > 0.0);
}

// An intercept's rounding error is at most EPSILON times this. With no constant gradients, the best logit's
// intercept is exactly 0.
fn intercept_size(control: Control, whole: Token, state: ExactState) -> f32 {
    return abs(state.intercept) + 2.0 * constant_gradient(whole) + abs(control.shift);
}

// Finds the token's mass at the level, by a bracketed Newton search. The partial that it returns is that mass,
// and how fast it falls as the level rises.
fn exact_settle(problem: Problem, control: Control, whole: Token, before: ExactState) -> Visit {
    let token = sloping_part(whole);
    let logarithmic = is_logarithmic(problem);
    let intercept = before.intercept - control.shift;
    let surplus = intercept - control.level;

    var least = 0.0;
    var most = 1.0;
    var unknown = 0.0;
    if logarithmic {
        let slope = problem.log_gain + problem.barrier_gain;
        let straight = clamp(surplus + problem.barrier_gain * token.ln_p, LOWEST * slope, -LOWEST * slope);
        least = max(min(straight - problem.curve_drop, 0.0) / slope * 1.001 - 1.0, LOWEST);
        most = 0.0;
        unknown = straight / slope;
    } else if surplus + token.at_zero.x + token.at_zero.y <= 0.0 {
        return exact_visited(ExactState(before.intercept, 0.0, 0.0), vec4f());
    }
    if control.iterations > 0u {
        unknown = before.unknown + before.sensitivity * clamp(control.previous_level - control.level, -1e9, 1e9);
    }
    unknown = clamp(unknown, least, most);

    // The bracket starts outside the range, so that each end of the range can be tried.
    var bracket = vec2f(2.0 * least - 1.0, most + 1.0);
    var moves = vec2f(HUGE);
    for (var attempt = 0u; attempt < MAX_TOKEN_ROUNDS; attempt++) {
        let q = select(unknown, decay(unknown), logarithmic);
        let terms = gradient_of_terms(problem, token, unknown, q);
        let excess = surplus + terms.value;
        let fall = max(select(terms.fall_by_q, terms.fall_by_ln_q + q * terms.fall_by_q, logarithmic), 1e-28);
        let stride = excess / max(fall, abs(excess) * 1e-28);
        bracket = select(vec2f(bracket.x, unknown), vec2f(unknown, bracket.y), excess > 0.0);

        var next = clamp(unknown + stride, least, most);
        let draws = max(token.draws.x, token.draws.y);
        let bend = select(draws, 1.0 - q + q * draws, logarithmic);
        let resolution = 2.0 * EPSILON * (abs(unknown) + select(1e-6, 1.0, logarithmic));
        let size = intercept_size(control, whole, before) + abs(control.level) + terms.size;
        if abs(stride) * bend < 1e-3 * (1.0 - q) || abs(excess) <= EPSILON * size
            || min(abs(next - unknown), bracket.y - bracket.x) <= resolution {
            next = clamp(next, bracket.x, bracket.y);
            let mass = select(next, decay(next), logarithmic);
            let mass_fall = select(1.0, mass, logarithmic) / fall;
            return exact_visited(ExactState(before.intercept, next, 1.0 / fall), vec4f(mass, mass_fall, 0.0, 0.0));
        }
        if next <= bracket.x || next >= bracket.y || abs(next - unknown) > 0.5 * moves.x {
            let ends = clamp(bracket, vec2f(least), vec2f(most));
            let geometric = 1.0 - sqrt(1.0 - ends.x) * sqrt(1.0 - ends.y);
            next = select(0.5 * (ends.x + ends.y), geometric, ends.y - ends.x > 4.0);
        }
        moves = vec2f(moves.y, abs(next - unknown));
        unknown = next;
    }
    return exact_visited(ExactState(before.intercept, unknown, 0.0), vec4f());
}

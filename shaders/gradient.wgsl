// The objective's gradient for one token: the twin of src/objective/gradient.rs.

struct Token {
    x: f32,
    ln_p: f32,
    // Each utility's gradient at q = 0: coverage, then the diversity gap.
    at_zero: vec2f,
    draws: vec2f,
}

// Where a gradient is taken.
struct Point {
    ln_p: f32,
    ln_q: f32,
    q: f32,
}

// The regularisers' part of the gradient, and how fast it falls as q grows.
struct TermGradient {
    value: f32,
    fall_by_ln_q: f32,
    fall_by_q: f32,
    // Its rounding error is at most EPSILON times this.
    size: f32,
}

// e^x for x at most 0, without the subnormal range, where devices differ.
fn decay(x: f32) -> f32 {
    return select(exp(clamp(x, -86.0, 0.0)), 0.0, x < -86.0);
}

// A device's log is only promised an absolute error near 1, so there a series stands in.
fn ln_1p(x: f32) -> f32 {
    let r = x / (2.0 + x);
    let s = r * r;
    let series = r * (2.0 + s * (2.0 / 3.0 + s * (0.4 + s * (2.0 / 7.0 + s * (2.0 / 9.0)))));
    return select(log(max(1.0 + x, 1e-30)), series, abs(r) < 0.2);
}

fn token_of(problem: Problem, position: u32, logit: f32) -> Token {
    let x = max(logit - problem.max_logit, LOWEST);
    let ln_p = max(x * problem.base_gain - problem.base_ln_total, LOWEST);
    let among_best = logit > problem.best_last_logit
        || (logit == problem.best_last_logit && position <= problem.best_last_position);
    let coverage = select(0.0, problem.best_gain, among_best) + problem.reference_gain * decay(ln_p);
    let diversity = -x * decay((x - problem.diversity_nearest) * problem.diversity_decay) * problem.diversity_gain;
    return Token(x, ln_p, vec2f(coverage, diversity), vec2f(problem.coverage_draws, problem.diversity_draws));
}

fn add_part(value: f32, sum: ptr<function, TermGradient>) {
    (*sum).value += value;
    (*sum).size += abs(value);
}

fn gradient_of_terms(problem: Problem, token: Token, ln_q: f32, q: f32) -> TermGradient {
    var sum = TermGradient(0.0, problem.log_gain, 0.0, 0.0);
    add_part(-problem.log_gain * ln_q, &sum);
    // build.rs writes this function: it calls each file of curves/.
    add_curves(problem, Point(token.ln_p, ln_q, q), &sum);
    // A barrier feels the rounding of ln p as it does that of ln q.
    sum.size -= (sum.fall_by_ln_q - problem.log_gain) * token.ln_p;
    if token.at_zero.x + token.at_zero.y > 0.0 {
        let ln_miss = ln_1p(-q);
        let exponents = token.draws - 1.0;
        let utilities = token.at_zero * vec2f(decay(exponents.x * ln_miss), decay(exponents.y * ln_miss));
        add_part(utilities.x + utilities.y, &sum);
        // A power is only as accurate as its exponent, and so is a weight.
        let weight_exponents = vec2f(select(0.0, token.ln_p, problem.reference_gain > 0.0), token.x * problem.diversity_decay);
        sum.size -= dot(utilities, max(exponents * ln_miss + weight_exponents, vec2f(-200.0)));
        sum.fall_by_q += dot(utilities, exponents) / max(1.0 - q, 1e-30);
    }
    return sum;
}

// The objective's gradient for one token: the twin of src/objective/gradient.rs.

struct Token {
    // Its logit less the best one.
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
    // The rounding error of `value` is at most EPSILON times this.
    size: f32,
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

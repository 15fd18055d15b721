// The objective's gradient for one token: the twin of src/objective/gradient.rs.

struct Token {
    x: f32,
    ln_p: f32,
    // Each utility's gradient at q = 0: coverage, then the diversity gap.
    heights: vec2f,
    draws: vec2f,
}

// The part of the gradient that depends on q, and how fast it falls.
struct Pull {
    value: f32,
    fall_by_ln_q: f32,
    fall_by_q: f32,
    // The sum of its terms' magnitudes, which its rounding error follows.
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
    let coverage = select(0.0, problem.best_height, among_best) + problem.reference_height * decay(ln_p);
    let gap = -x * decay((x - problem.gap_nearest) * problem.gap_decay) * problem.gap_height;
    return Token(x, ln_p, vec2f(coverage, gap), vec2f(problem.coverage_draws, problem.gap_draws));
}

fn pull_of(problem: Problem, token: Token, ln_q: f32, q: f32) -> Pull {
    var rising = -problem.log_gain * ln_q;
    var fall_by_ln_q = problem.log_gain;
    if problem.js_gain > 0.0 {
        let t = token.ln_p - ln_q;
        let small = decay(-abs(t));
        rising += problem.js_gain * (max(t, 0.0) + ln_1p(small));
        fall_by_ln_q += problem.js_gain * select(small, 1.0, t >= 0.0) / (1.0 + small);
    }
    var fall_by_q = problem.quadratic_gain;
    if token.heights.x + token.heights.y > 0.0 {
        let ln_miss = ln_1p(-q);
        let exponents = token.draws - 1.0;
        let utilities = token.heights * vec2f(decay(exponents.x * ln_miss), decay(exponents.y * ln_miss));
        rising += utilities.x + utilities.y;
        fall_by_q += dot(utilities, exponents) / max(1.0 - q, 1e-30);
    }
    let falling = problem.quadratic_gain * q;
    return Pull(rising - falling, fall_by_ln_q, fall_by_q, abs(rising) + falling);
}

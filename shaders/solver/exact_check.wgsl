// Checks the exact solver's answer, and trusts nothing of the search that found it.
//
// A token's gradient falls as its mass grows. So if it is surely above the level at one mass, and surely
// below at another, the true mass at that level lies between them. All masses move the same way with the
// level, so those margins and the total's distance from 1 together bound the L1 error.

// The tokens that hold less than this in all need no lower bound.
const NEGLIGIBLE_MASS = 1e-6;

// How far the gradient at `unknown` is above the level, how far rounding may have moved that, and how fast
// it falls.
fn exact_excess(problem: Problem, control: Control, whole: Token, state: ExactState, unknown: f32) -> vec3f {
    let logarithmic = is_logarithmic(problem);
    let q = select(unknown, decay(unknown), logarithmic);
    let terms = gradient_of_terms(problem, sloping_part(whole), unknown, q);
    let size = intercept_size(control, whole, state) + abs(control.level) + terms.size;
    let fall = select(terms.fall_by_q, terms.fall_by_ln_q + q * terms.fall_by_q, logarithmic);
    return vec3f(state.intercept - control.shift - control.level + terms.value, EPSILON * size, fall);
}

// The mass, and how far the true one may be from it.
fn exact_check(problem: Problem, control: Control, whole: Token, state: ExactState) -> vec2f {
    let logarithmic = is_logarithmic(problem);
    let mass = select(state.unknown, decay(state.unknown), logarithmic);
    if control.left_over > 0.0 && state.intercept - control.shift >= -TINY_LEVEL {
        // This token takes the mass that the others leave, which is right if it is the only one that can, and
        // is really the best.
        let is_sure = whole.x == 0.0 && control.sharers <= 1.0 && !has_constant_gradients(problem);
        return vec2f(mass, f32(!is_sure));
    }

    let here = exact_excess(problem, control, whole, state, state.unknown);
    if !logarithmic && mass == 0.0 && here.x + here.y <= 0.0 {
        return vec2f();
    }
    let reach = abs(here.x) + here.y;
    let spacing = 2.0 * EPSILON * (abs(state.unknown) + f32(logarithmic));
    let margin = 1.25 * reach / max(here.z, max(reach * 1e-18, 1e-30)) + spacing;
    let negligible = NEGLIGIBLE_MASS / f32(problem.count);
    let full = select(1.0, 0.0, logarithmic);
    let high = clamp(state.unknown + margin, select(negligible, log(negligible), logarithmic), full);
    let above = exact_excess(problem, control, whole, state, high);
    let most = select(1.0, select(high, decay(high), logarithmic), above.x + above.y <= 0.0);

    var least = 0.0;
    if mass > negligible && (logarithmic || margin < mass) {
        let low = max(state.unknown - margin, LOWEST);
        let below = exact_excess(problem, control, whole, state, low);
        least = select(0.0, select(low, decay(low), logarithmic), below.x - below.y >= 0.0);
    }
    return vec2f(mass, max(most - mass, mass - least));
}

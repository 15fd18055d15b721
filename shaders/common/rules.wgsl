// The support rules: the twins of src/rules. The same passes serve a list, within one workgroup, and a wide
// row, with a dispatch for each pass.
//
// A weighing pass drops what the last rule cut off, and sums the rest for the next. A rule with a floor knows
// its boundary from those sums. The others search for it.

// `RuleState.pass_kind`.
const WEIGHING = 0u;
const SEARCHING = 1u;
const NO_PASS = 2u;

// Thresholds are loosened by this much, so that rounding cannot fail one that exact arithmetic meets.
const SLACK = 1e-6;
// Several times the error, in nats, of a mean that is summed in f32.
const MEAN_ERROR = 2e-5;
// Rounding may move a boundary by this much mass.
const BOUNDARY_MASS = 2e-5;

// A weighing pass over the positions of `span`. `start` is the index in `words` of position 0. Returns the
// totals of the tokens that stay.
fn weigh_span(state: RuleState, start: u32, span: vec2u, gain: f32) -> Totals {
    let is_typical = state.by_distance != 0u && state.inverse_total > 0.0;
    let boundary = distance_at_cut(state);
    let doubt = MEAN_ERROR / state.gain + 4.0 * EPSILON * (boundary - state.centre);
    var own = Totals();
    for (var position = span.x + lane; position < span.y; position += WORKGROUP) {
        let key = words[start + position];
        let stays = is_kept(state, key, position);
        var token = totals_of_token(select(NO_KEY, key, stays), position);
        if !stays && key != NO_KEY {
            words[start + position] = NO_KEY;
            token.dropped_low = u32(gap_of(key, state.peak) <= state.centre);
        }
        if is_typical && is_candidate(key, state.peak) && abs(distance_of(state, key) - boundary) <= doubt {
            token.unsure_mass = weight_of(key, state.peak, state.gain) * state.inverse_total;
            token.unsure_best = key;
            token.unsure_worst = ~key;
            if distance_of(state, key) == boundary {
                token.tied_best = key;
                token.tied_worst = ~key;
            }
        }
        own = joined(own, token, gain);
    }
    return pooled(own, gain);
}

// Whether f32 may have put two different logits at typical's boundary in the wrong order. An error in the centre
// can do that to two on opposite sides of it. On one side it moves all distances alike, so there only rounding
// two of them to the same number can.
fn was_close_call(state: RuleState, totals: Totals) -> bool {
    let has_one_above = gap_of(totals.unsure_best, state.peak) >= state.centre - MEAN_ERROR / state.gain;
    return totals.unsure_mass > BOUNDARY_MASS
        && ((has_one_above && ~totals.unsure_worst < totals.unsure_best) || ~totals.tied_worst < totals.tied_best);
}

// Starts the next rule, on tokens that have been weighed with its gain.
fn next_rule(row: Row, before: RuleState, totals: Totals) -> RuleState {
    let rule = rule_of(row, before.rule);
    var state = keeping_all(totals.peak);
    state.is_unsure = before.is_unsure | u32(was_close_call(before, totals));
    state.gain = rule.gain;
    state.rule = before.rule + 1u;
    let mean_log_weight = totals.moment / totals.total;
    switch rule.kind {
        case END: {
            state.pass_kind = NO_PASS;
        }
        case TOP_K: {
            state = searching_for_count(state, rule.value);
        }
        case TOP_P, TYPICAL: {
            state.pass_kind = SEARCHING;
            state.inverse_total = 1.0 / totals.total;
            state.remaining = (rule.value - SLACK) * WHOLE_MASS;
            state.by_distance = u32(rule.kind == TYPICAL);
            state.centre = select(0.0, mean_log_weight / rule.gain, rule.kind == TYPICAL);
        }
        default: {
            // This is the logarithm of the least ratio to the best token's probability.
            var least = rule.value + select(ln_total_of(totals), 0.0, rule.kind == MIN_P);
            if rule.kind == ETA_CUTOFF {
                least = min(least, 0.5 * rule.value + mean_log_weight);
            }
            let depth = (SLACK - least) / rule.gain;
            // If not even the best token reaches the floor, it stays alone.
            state.by_distance = u32(depth >= 0.0);
            let cut = select(
                order_from(totals.peak, totals.first), order_from(rank_of_distance(depth), POSITION_MASK), depth >= 0.0,
            );
            state.cut_high = cut.x;
            state.cut_low = cut.y;
        }
    }
    return state;
}

// Finds the shortest prefix of some tokens that holds a count or a mass, without sorting them.
//
// A token's *order* is 54 bits: its rank, and then its position reversed, so that a tie goes to the lower id.
// Each round tallies the tokens that agree with the boundary so far by their next 9 bits, and takes the bin
// in which the target is reached. Tallies are integers, so the order of the atomic additions cannot matter.

const DIGIT_BITS = 9u;
const POSITION_MASK = (1u << 22u) - 1u;
// A token's share of the mass is tallied as a whole number of units, of which the whole mass has this many. Its
// fraction of a unit goes in a second word, in 256ths.
const WHOLE_MASS = 0x1p31;

var<workgroup> bins: array<atomic<u32>, 2u * BINS>;
var<workgroup> agreed_rules: RuleState;

// Packs an order into two words, with three digits of 9 bits in each.
fn order_from(rank: u32, position: u32) -> vec2u {
    return vec2u(rank >> 5u, ((rank & 31u) << 22u) | (~position & POSITION_MASK));
}

fn distance_of(state: RuleState, key: u32) -> f32 {
    return abs(gap_of(key, state.peak) - state.centre);
}

fn rank_of_distance(apart: f32) -> u32 {
    return ~(bitcast<u32>(apart) & ~SIGN_BIT);
}

fn distance_at_cut(state: RuleState) -> f32 {
    return bitcast<f32>(min(~((state.cut_high << 5u) | (state.cut_low >> 22u)), INFINITY_BITS - 1u));
}

fn order_of(state: RuleState, key: u32, position: u32) -> vec2u {
    return order_from(select(key, rank_of_distance(distance_of(state, key)), state.by_distance != 0u), position);
}

fn is_kept(state: RuleState, key: u32, position: u32) -> bool {
    let order = order_of(state, key, position);
    return is_candidate(key, state.peak)
        && (order.x > state.cut_high || (order.x == state.cut_high && order.y >= state.cut_low));
}

// A state that keeps every candidate, until a search or a rule moves its boundary.
fn keeping_all(peak: u32) -> RuleState {
    return RuleState(WEIGHING, 0u, peak, 1.0, 0.0, 0u, 0.0, 0u, 0u, 0u, 0.0, 0u);
}

fn searching_for_count(before: RuleState, count: f32) -> RuleState {
    var state = before;
    state.pass_kind = SEARCHING;
    // This is the middle of the last token to keep.
    state.remaining = count - 0.5;
    return state;
}

fn digit_shift(state: RuleState) -> u32 {
    return DIGIT_BITS * (2u - state.round % 3u);
}

fn clear_bins() {
    workgroupBarrier();
    for (var word = lane; word < 2u * BINS; word += WORKGROUP) {
        atomicStore(&bins[word], 0u);
    }
    workgroupBarrier();
}

// Fills `bins` for one round, from the positions of `span`. `start` is the index in `words` of position 0.
fn tally_span(state: RuleState, start: u32, span: vec2u) {
    clear_bins();
    let is_in_low_word = state.round >= 3u;
    for (var position = span.x + lane; position < span.y; position += WORKGROUP) {
        let key = words[start + position];
        let order = order_of(state, key, position);
        // The boundary's later digits are still 0, so this is below BINS just if the earlier ones agree.
        let digit = select(order.x ^ state.cut_high, order.y ^ state.cut_low, is_in_low_word) >> digit_shift(state);
        if is_candidate(key, state.peak) && digit < BINS && (!is_in_low_word || order.x == state.cut_high) {
            tally(BINS - 1u - digit, state, key);
        }
    }
    workgroupBarrier();
}

fn tally(bin: u32, state: RuleState, key: u32) {
    var whole = 1u;
    if state.inverse_total > 0.0 {
        let units = weight_of(key, state.peak, state.gain) * state.inverse_total * WHOLE_MASS;
        whole = u32(units);
        // No token is left with nothing, or the boundary could pass over it.
        atomicAdd(&bins[2u * bin + 1u], max(u32(fract(units) * 256.0 + 0.5), u32(whole == 0u)));
    }
    atomicAdd(&bins[2u * bin], whole);
}

fn bin_mass(bin: u32) -> f32 {
    return f32(atomicLoad(&bins[2u * bin])) + f32(atomicLoad(&bins[2u * bin + 1u])) / 256.0;
}

// Ends a round, whose tallies are in `bins`.
fn narrowed_search(before: RuleState) -> RuleState {
    let own = run_of(lane, BINS);
    var mass = 0.0;
    for (var bin = own.x; bin < own.y; bin++) {
        mass += bin_mass(bin);
    }
    share_mass(mass);
    if lane == 0u {
        let owner = run_holding(before.remaining, 0.0);
        let run = run_of(owner.item, BINS);
        var walk = walk_to(owner.into, 0.0);
        for (var bin = run.x; bin < run.y; bin++) {
            walk = walked(walk, bin, bin_mass(bin));
        }
        var state = before;
        let digit = select(0u, BINS - 1u - walk.item, walk.mass > 0.0) << digit_shift(before);
        state.cut_high |= select(0u, digit, before.round < 3u);
        state.cut_low |= select(digit, 0u, before.round < 3u);
        state.remaining = walk.into;
        state.round++;
        let needs_whole_bin = walk.into + select(0.5, 0.0, before.inverse_total > 0.0) >= walk.mass;
        if needs_whole_bin || state.round == ROUNDS {
            state.pass_kind = WEIGHING;
        }
        agreed_rules = state;
    }
    return workgroupUniformLoad(&agreed_rules);
}

// Runs a whole search within one workgroup, if `before` has started one.
fn searched(before: RuleState, start: u32, count: u32) -> RuleState {
    var state = before;
    while state.pass_kind == SEARCHING {
        tally_span(state, start, vec2u(0u, count));
        state = narrowed_search(state);
    }
    return state;
}

// A boundary that keeps the `wanted` best of `count` keys.
fn best_of(start: u32, count: u32, wanted: u32) -> RuleState {
    var state = keeping_all(NO_KEY);
    if wanted < count {
        state = searching_for_count(state, f32(wanted));
    }
    return searched(state, start, count);
}

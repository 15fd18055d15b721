// Chooses a row's token. Whatever its solver, q is now the softmax of some keys: the list's, or a wide row's.
// As on the CPU, an ordinary draw inverts the cumulative distribution in token order.

var<workgroup> agreed_walk: Walk;

// The items that a draw chooses among, each with its weight under q. They are a run of keys, or the row's tiles
// if `are_tiles`.
struct Weighed {
    are_tiles: bool,
    // The index in `words` of the first key, or which of each tile's totals to read.
    at: u32,
    count: u32,
    peak: u32,
    gain: f32,
}

fn weight_in(items: Weighed, item: u32) -> f32 {
    if items.are_tiles {
        let totals = &tiles[tiles_at + item].totals[items.at];
        return (*totals).total * weight_of((*totals).peak, items.peak, items.gain);
    }
    return weight_of(words[items.at + item], items.peak, items.gain);
}

// The item that holds a point, which is given as a fraction of their whole weight.
fn item_holding(items: Weighed, point: vec2f) -> Walk {
    let own = run_of(lane, items.count);
    var mass = 0.0;
    for (var item = own.x; item < own.y; item++) {
        mass += weight_in(items, item);
    }
    let scaled = point * share_mass(mass);
    if lane == 0u {
        let owner = run_holding(scaled.x, scaled.y);
        let run = run_of(owner.item, items.count);
        var walk = walk_to(owner.into, owner.remainder);
        for (var item = run.x; item < run.y; item++) {
            walk = walked(walk, item, weight_in(items, item));
        }
        agreed_walk = walk;
    }
    return workgroupUniformLoad(&agreed_walk);
}

// Chooses the token, writes the row's result, and moves the row to the stage DRAWN.
fn with_token(row: Row, before: Progress) -> Progress {
    var progress = before;
    let gain = row.last_gain;
    let is_wide = progress.is_wide != 0u;
    let start = select(column_at(KEY_COLUMN), keys_at, is_wide);
    let latest = tiles[tiles_at].latest_totals;
    var totals: Totals;
    var raw: Totals;
    // The raw model's totals are pooled by the same call as q's, since software drivers compile each call of a
    // function anew.
    for (var which = 0u; which <= parameters.header.wants_raw; which++) {
        let is_raw = which == 1u;
        var own = Totals();
        if is_raw || is_wide {
            own = own_row_totals(select(latest, RAW_TOTALS, is_raw), select(gain, 1.0, is_raw));
        } else {
            for (var entry = lane; entry < progress.listed; entry += WORKGROUP) {
                own = joined(own, totals_of_token(words[start + entry], entry), gain);
            }
        }
        let all_lanes = pooled(own, select(gain, 1.0, is_raw));
        if is_raw {
            raw = all_lanes;
        } else {
            totals = all_lanes;
        }
    }
    progress.peak = totals.peak;
    progress.ln_total = select(ln_total_of(totals), 0.0, row.solver == GREEDY);
    // A solver's scores are ln q. If they do not add up, the driver has computed something else.
    let is_finite = totals.peak != NO_KEY && totals.peak < FORCED_KEY;
    if is_iterative(row) && !(is_finite && abs(value_of(totals.peak) + progress.ln_total) < 1e-3) {
        progress.stage = ENDED;
        return progress;
    }

    var position = totals.first;
    let random = vec2u(row.random_first, row.random_second);
    if row.chooser == BY_NOISE {
        position = gumbel_winner(row, progress, Race(random, start, totals.peak, gain), position);
    }
    var point = bitcast<vec2f>(select(vec2u(), random, row.chooser == BY_POINT));
    var span = vec2u(0u, select(progress.listed, tile_count(), is_wide));
    // A wide row takes two turns: one to find the tile, and one for the token.
    for (var turns = select(1u + u32(is_wide), 0u, row.chooser != BY_POINT); turns > 0u; turns--) {
        let at = select(start + span.x, latest, turns == 2u);
        let found = item_holding(Weighed(turns == 2u, at, span.y - span.x, totals.peak, gain), point);
        position = span.x + found.item;
        span = tile_span(found.item);
        point = vec2f(min(clamp(found.into + found.remainder, 0.0, found.mass) / found.mass, 1.0), 0.0);
    }

    progress.stage = DRAWN;
    progress.token = position;
    if !is_wide {
        progress.token = words[column_at(ID_COLUMN) + position];
    }
    if lane == 0u {
        let log_prob = log_weight_of(words[start + position], totals.peak, gain) - progress.ln_total;
        write_result(row, STATUS_OK, progress.token, vec2f(log_prob, raw_log_prob(progress, raw)), progress, point.x);
    }
    return progress;
}

fn raw_log_prob(progress: Progress, raw: Totals) -> f32 {
    if parameters.header.wants_raw == 0u {
        return 0.0;
    }
    if progress.is_forced != 0u {
        return -ln_1p(f32(raw.forced - 1u));
    }
    return log_weight_of(key_of_bits(given_bits(progress.token)), raw.peak, 1.0) - ln_total_of(raw);
}

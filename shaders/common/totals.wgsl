// Weighs tokens. Sums run in a fixed order, so that results repeat bit for bit.

var<workgroup> lane_totals: array<Totals, WORKGROUP>;

fn totals_of_token(key: u32, position: u32) -> Totals {
    var totals = Totals();
    if key != NO_KEY {
        totals = Totals(key, position, 1u, u32(key == FORCED_KEY), 1.0, 0.0, 0u, 0.0, 0u, 0u, 0u, 0u);
    }
    return totals;
}

// The totals of two sets of tokens together. The set with the lower peak is rescaled to the other's.
fn joined(a: Totals, b: Totals, gain: f32) -> Totals {
    let a_leads = a.peak > b.peak || (a.peak == b.peak && a.first < b.first);
    let peak = max(a.peak, b.peak);
    let leading = select(vec2f(b.total, b.moment), vec2f(a.total, a.moment), a_leads);
    let behind = select(vec2f(a.total, a.moment), vec2f(b.total, b.moment), a_leads);
    let shift = gap_of(min(a.peak, b.peak), peak) * gain;
    let sums = leading + decay(shift) * vec2f(behind.x, behind.y + shift * behind.x);
    return Totals(
        peak, select(b.first, a.first, a_leads), a.count + b.count, a.forced + b.forced, sums.x, sums.y,
        a.dropped_low | b.dropped_low,
        a.unsure_mass + b.unsure_mass, max(a.unsure_best, b.unsure_best), max(a.unsure_worst, b.unsure_worst),
        max(a.tied_best, b.tied_best), max(a.tied_worst, b.tied_worst),
    );
}

// Joins every lane's totals, and gives all of them the answer.
fn pooled(own: Totals, gain: f32) -> Totals {
    var totals = own;
    for (var kept = WORKGROUP; kept > 0u; kept /= 2u) {
        if lane < kept {
            if kept < WORKGROUP {
                totals = joined(totals, lane_totals[lane + kept], gain);
            }
            lane_totals[lane] = totals;
        }
        workgroupBarrier();
    }
    return workgroupUniformLoad(&lane_totals[0]);
}

// The last of a tile's totals are those of the logits as they were given.
const RAW_TOTALS = 2u;

// This lane's part of the whole row's totals, from what a pass with this gain left in the tiles.
fn own_row_totals(which: u32, gain: f32) -> Totals {
    var own = Totals();
    for (var tile = lane; tile < tile_count(); tile += WORKGROUP) {
        own = joined(own, tiles[tiles_at + tile].totals[which], gain);
    }
    return own;
}

fn row_totals(which: u32, gain: f32) -> Totals {
    return pooled(own_row_totals(which, gain), gain);
}

// How many of the tokens in `totals` are candidates, in a row with this peak.
fn candidates_in(totals: Totals, peak: u32) -> u32 {
    return select(totals.count, totals.forced, peak == FORCED_KEY);
}

fn ln_total_of(totals: Totals) -> f32 {
    return ln_1p(totals.total - 1.0);
}

fn save_tile_totals(tile: u32, which: u32, totals: Totals) {
    if lane == 0u {
        tiles[tiles_at + tile].totals[which] = totals;
    }
}

// One pass of the rules over a wide row.
//
// Workgroups cannot wait for each other within a dispatch. So each starts by ending the pass before, from what
// all of them left. They come to the same state, and each keeps its own copy. Three histograms take turns at
// being read, filled and cleared.

fn histogram_at(pass_number: u32) -> u32 {
    return tallies_at + pass_number % 3u * 2u * BINS;
}

fn rules_of(tile: u32) -> RuleState {
    if lane == 0u {
        agreed_rules = tiles[tiles_at + tile].rules;
    }
    return workgroupUniformLoad(&agreed_rules);
}

fn has_ended_its_rules(row: Row, state: RuleState) -> bool {
    return state.pass_kind == WEIGHING && rule_of(row, state.rule).kind == END;
}

@compute @workgroup_size(WORKGROUP)
fn sweep_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    if agreed(progresses[group.y].stage) != SWEEPING {
        return;
    }
    var state = rules_of(group.x);
    if has_ended_its_rules(row, state) {
        return;
    }
    var latest = tiles[tiles_at + group.x].latest_totals;
    let passes = tiles[tiles_at + group.x].passes;

    if state.pass_kind == WEIGHING {
        state = next_rule(row, state, row_totals(latest, rule_of(row, state.rule).gain));
    } else {
        for (var word = lane; word < 2u * BINS; word += WORKGROUP) {
            atomicStore(&bins[word], atomicLoad(&tallies[histogram_at(passes + 2u) + word]));
        }
        workgroupBarrier();
        state = narrowed_search(state);
    }

    if state.pass_kind == WEIGHING {
        latest ^= 1u;
        let totals = weigh_span(state, keys_at, tile_span(group.x), rule_of(row, state.rule).gain);
        save_tile_totals(group.x, latest, totals);
    } else {
        tally_span(state, keys_at, tile_span(group.x));
        for (var word = lane; word < 2u * BINS; word += WORKGROUP) {
            let own = atomicLoad(&bins[word]);
            if own > 0u {
                atomicAdd(&tallies[histogram_at(passes) + word], own);
            }
        }
    }
    for (var word = lane; word < 2u * BINS && group.x == 0u; word += WORKGROUP) {
        atomicStore(&tallies[histogram_at(passes + 1u) + word], 0u);
    }
    // Every lane has read the tile's old state before it is replaced.
    storageBarrier();
    if lane == 0u {
        tiles[tiles_at + group.x].latest_totals = latest;
        tiles[tiles_at + group.x].passes = passes + 1u;
        tiles[tiles_at + group.x].rules = state;
    }
}

// Ends a wide row's last pass, which gives its support. It hands back any row whose support is unsure, or
// smaller than `least_support`.
fn with_support(row: Row, before: Progress) -> Progress {
    var progress = before;
    if progress.stage == SWEEPING {
        let state = rules_of(0u);
        let totals = row_totals(tiles[tiles_at].latest_totals, row.last_gain);
        let is_sure = has_ended_its_rules(row, state) && state.is_unsure == 0u && !was_close_call(state, totals);
        progress.stage = select(ENDED, SUPPORTED, is_sure);
        progress.support = candidates_in(totals, totals.peak);
        progress.peak = totals.peak;
    }
    if progress.stage == SUPPORTED && progress.support < parameters.header.least_support {
        progress.stage = ENDED;
    }
    return progress;
}

// Makes a wide support small enough for one workgroup to iterate on. If it has at most ENTRIES tokens, they
// are copied to the list. Otherwise those that are not listed are counted into the cells of a grid.

@compute @workgroup_size(WORKGROUP)
fn gather_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    if !is_iterative(row) {
        return;
    }
    let progress = with_support(row, load_progress());
    if progress.stage != SUPPORTED || progress.is_wide == 0u {
        return;
    }
    let span = tile_span(group.x);
    if progress.support <= ENTRIES {
        copy_to_list(group.x, span, progress.peak);
        return;
    }
    let ruler = ruler_of(problem_of(group.y), progress);
    for (var token = span.x + lane; token < span.y; token += WORKGROUP) {
        let key = words[keys_at + token];
        if is_candidate(key, progress.peak) && entry_of(progress, key, token) == NOT_LISTED {
            count_in_cell(cell_of(ruler, gap_of(key, progress.peak)));
        }
    }
}

fn copy_to_list(tile: u32, span: vec2u, peak: u32) {
    let latest = tiles[tiles_at].latest_totals;
    var in_earlier_tiles = 0u;
    for (var earlier = lane; earlier < tile; earlier += WORKGROUP) {
        in_earlier_tiles += candidates_in(tiles[tiles_at + earlier].totals[latest], peak);
    }
    var entry = u32(share_mass(f32(in_earlier_tiles)));

    let run = span.x + run_of(lane, span.y - span.x);
    var own = 0.0;
    for (var token = run.x; token < run.y; token++) {
        own += f32(is_candidate(words[keys_at + token], peak));
    }
    share_mass(own);
    entry += u32(mass_before_own_run());
    for (var token = run.x; token < run.y; token++) {
        let key = words[keys_at + token];
        if is_candidate(key, peak) {
            words[column_at(ID_COLUMN) + entry] = token;
            words[column_at(KEY_COLUMN) + entry] = key;
            entry++;
        }
    }
}

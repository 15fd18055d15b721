// Replaces the key of each token of a wide support by that of its score, read off the solved grid.

@compute @workgroup_size(WORKGROUP)
fn interpolate_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    enter(group.y, own_lane);
    if agreed(progresses[group.y].stage) != GRID_SOLVED {
        return;
    }
    let progress = progresses[group.y];
    let problem = problem_of(group.y);
    let ruler = ruler_of(problem, progress);
    let span = tile_span(group.x);
    var own = Totals();
    for (var token = span.x + lane; token < span.y; token += WORKGROUP) {
        let key = words[keys_at + token];
        var score = NO_KEY;
        if is_candidate(key, progress.peak) {
            let entry = entry_of(progress, key, token);
            if entry == NOT_LISTED {
                score = score_in_cell(problem, progress, cell_of(ruler, gap_of(key, progress.peak)));
            } else {
                score = words[column_at(KEY_COLUMN) + entry];
            }
        }
        words[keys_at + token] = score;
        own = joined(own, totals_of_token(score, token), 1.0);
    }
    save_tile_totals(group.x, tiles[tiles_at + group.x].latest_totals, pooled(own, 1.0));
    if lane == 0u {
        tiles[tiles_at + group.x].has_scores = 1u;
    }
}

// Runs a row's iterative solver for a bounded number of sweeps, and draws the token of any row that is ready.

@compute @workgroup_size(WORKGROUP)
fn solve_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    let before = load_progress();
    if before.stage == ENDED || before.stage == DRAWN {
        return;
    }
    var progress = with_support(row, before);
    if progress.stage == GRID_SOLVED && agreed(tiles[tiles_at].has_scores) != 0u {
        progress.stage = SCORED;
    }
    let problem = problem_of(group.y);
    if progress.stage == SUPPORTED && is_iterative(row) {
        progress = with_entries(problem, progress);
    }
    if progress.stage == SOLVING {
        progress = iterated(problem, progress);
    }
    if progress.stage == SUPPORTED || progress.stage == SCORED {
        progress = with_token(row, progress);
    }
    // Every lane has read the old progress before it is replaced.
    storageBarrier();
    if lane == 0u {
        progresses[group.y] = progress;
    }
}

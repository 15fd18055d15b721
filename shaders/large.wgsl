// A large row: a workgroup for each tile. A sweep is two dispatches, since workgroups cannot wait
// for each other within one.

@compute @workgroup_size(WORKGROUP)
fn sweep_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = tile_rows[group.x];
    let problem = problems[row];
    let control = load_control(row, lane);
    if control.status != RUNNING {
        return;
    }
    let first = (group.x - problem.first_tile) * TILE;
    var partial = nothing(problem, control);
    for (var position = first + lane; position < min(first + TILE, problem.count); position += WORKGROUP) {
        let slot = problem.start + position;
        let visited = visit(problem, control, position, logits[slot], states[slot]);
        states[slot] = visited.state;
        partial = combine(problem, control, partial, visited.partial);
    }
    partial = reduce(problem, control, lane, partial);
    if lane == 0u {
        partials[group.x] = partial;
    }
}

@compute @workgroup_size(WORKGROUP)
fn advance_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let problem = problems[group.x];
    let control = load_control(group.x, lane);
    if problem.count <= SMALL_ROW || control.status != RUNNING {
        return;
    }
    var partial = nothing(problem, control);
    for (var tile = lane; tile * TILE < problem.count; tile += WORKGROUP) {
        partial = combine(problem, control, partial, partials[problem.first_tile + tile]);
    }
    partial = reduce(problem, control, lane, partial);
    if lane == 0u {
        controls[group.x] = advance(problem, control, partial);
    }
}

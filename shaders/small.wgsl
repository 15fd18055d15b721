// A small row: one workgroup keeps it in workgroup memory from sweep to sweep.

// Each invocation touches only its own entries, so they need no barrier.
var<workgroup> row_logits: array<f32, SMALL_ROW>;
var<workgroup> row_states: array<State, SMALL_ROW>;

@compute @workgroup_size(WORKGROUP)
fn solve_small(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let problem = problems[group.x];
    var control = load_control(group.x, lane);
    if problem.count > SMALL_ROW || control.status != RUNNING {
        return;
    }
    for (var position = lane; position < problem.count; position += WORKGROUP) {
        row_logits[position] = logits[problem.start + position];
        row_states[position] = states[problem.start + position];
    }

    for (var sweep = 0u; sweep < SWEEPS_PER_DISPATCH && control.status == RUNNING; sweep++) {
        var partial = nothing(problem, control);
        for (var position = lane; position < problem.count; position += WORKGROUP) {
            let visited = visit(problem, control, position, row_logits[position], row_states[position]);
            row_states[position] = visited.state;
            partial = combine(problem, control, partial, visited.partial);
        }
        partial = reduce(problem, control, lane, partial);
        if lane == 0u {
            row_control = advance(problem, control, partial);
        }
        control = workgroupUniformLoad(&row_control);
    }

    for (var position = lane; position < problem.count; position += WORKGROUP) {
        let state = row_states[position];
        states[problem.start + position] = state;
        scores[problem.start + position] = score(problem, control, position, row_logits[position], state);
    }
    if lane == 0u {
        controls[group.x] = control;
    }
}

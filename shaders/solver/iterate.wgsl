// Both solvers are a series of sweeps, within one workgroup. A sweep visits each entry, reduces what the visits
// return, and advances the row's control. Each lane keeps to its own entries, so their states need no barrier.

// `Control.status`.
const RUNNING = 0u;
const SOLVED = 1u;
// f32 cannot meet the accuracy that the library promises.
const TOO_COARSE = 2u;

// What an entry keeps from sweep to sweep: a `MirrorState` or an `ExactState`, packed.
alias State = vec4f;

// What a sweep reduces. Each solver gives the numbers its own meanings.
struct Partial {
    values: vec4f,
    doubts: vec4f,
}

struct Visit {
    state: State,
    partial: Partial,
}

var<workgroup> lane_partials: array<Partial, WORKGROUP>;
var<workgroup> agreed_control: Control;

fn iterated(given: Problem, before: Progress) -> Progress {
    var progress = before;
    var problem = given;
    problem.count = progress.support;
    let has_grid = progress.is_wide != 0u;
    if has_grid {
        // The stopping test takes the extreme gradient over the nodes, of which the last lies beyond the tokens.
        let ruler = ruler_of(problem, progress);
        let last = progress.entries - progress.listed - 2u;
        problem.gap_blur = min(2.0 * cell_width(last) * ruler.unit / -gap_of_node(ruler, last), 1.0);
    }

    let is_slow = problem.solver == EXACT && progress.entries > LIST;
    let sweeps = select(SWEEPS_PER_DISPATCH, WIDE_EXACT_SWEEPS_PER_DISPATCH, is_slow);
    // A solver that outlasts its dispatch leaves its control in the row's first tile.
    if lane == 0u {
        var saved = Control();
        if progress.iterations > 0u {
            saved = tiles[tiles_at].control;
        }
        agreed_control = saved;
    }
    var control = workgroupUniformLoad(&agreed_control);
    var grid_error = 0.0;
    for (var sweep = 0u; sweep < sweeps && control.status == RUNNING; sweep++) {
        control = swept(problem, progress, control);
        // Each iterate of mirror ascent is the start of the next, so a grid has to resolve them all.
        if control.status == SOLVED || (has_grid && problem.solver == MIRROR_ASCENT) {
            write_scores(problem, progress, control);
            storageBarrier();
            grid_error = max(grid_error, own_grid_error(problem, progress));
            storageBarrier();
        }
    }
    progress.iterations = control.iterations;
    if lane == 0u {
        tiles[tiles_at].control = control;
    }
    if control.status != RUNNING {
        progress.stage = select(ENDED, select(SCORED, GRID_SOLVED, has_grid), control.status == SOLVED);
    }
    if has_grid {
        progress.grid_error = max(progress.grid_error, agreed_number(share_mass(grid_error)));
        progress.stage = select(ENDED, progress.stage, progress.grid_error + progress.weights_error <= GRID_BUDGET);
    }
    return progress;
}

fn swept(problem: Problem, progress: Progress, control: Control) -> Control {
    var partial = MIRROR_NOTHING;
    if problem.solver == EXACT {
        partial = Partial(exact_nothing(control), vec4f());
    }
    for (var entry = lane; entry < progress.entries; entry += WORKGROUP) {
        // A token that a rule dropped is passed over. A node with no count is followed, but adds to no sum.
        let count = load_column(COUNT_COLUMN, entry);
        if count > 0.0 || entry >= progress.listed {
            let visited = visit(problem, control, entry, count);
            store_four(STATE_COLUMN, entry, visited.state);
            if count > 0.0 {
                partial = combine(problem, control, partial, visited.partial);
            }
        }
    }

    // The tree is fixed, so that results repeat bit for bit.
    for (var kept = WORKGROUP / 2u; kept > 0u; kept /= 2u) {
        if lane >= kept && lane < 2u * kept {
            lane_partials[lane] = partial;
        }
        workgroupBarrier();
        if lane < kept {
            partial = combine(problem, control, partial, lane_partials[lane + kept]);
        }
    }
    if lane == 0u {
        agreed_control = advance(problem, control, partial);
    }
    return workgroupUniformLoad(&agreed_control);
}

fn visit(problem: Problem, control: Control, entry: u32, count: f32) -> Visit {
    let token = token_of(problem, entry);
    // Before the first sweep, the scratch may hold anything.
    var state = State();
    if control.sweeps > 0u {
        state = load_four(STATE_COLUMN, entry);
    }
    if problem.solver == EXACT {
        return exact_visit(problem, control, entry, count, token, state);
    }
    return mirror_visit(problem, control, count, token, state);
}

fn combine(problem: Problem, control: Control, left: Partial, right: Partial) -> Partial {
    if problem.solver == EXACT {
        return Partial(exact_combine(control, left.values, right.values), vec4f());
    }
    return mirror_combine(left, right);
}

fn advance(problem: Problem, before: Control, reduced: Partial) -> Control {
    var control = before;
    control.sweeps++;
    if problem.solver == EXACT {
        return exact_advance(problem, control, reduced.values);
    }
    return mirror_advance(problem, control, reduced);
}

// Replaces each entry's key by that of its ln q.
fn write_scores(problem: Problem, progress: Progress, control: Control) {
    for (var entry = lane; entry < progress.entries; entry += WORKGROUP) {
        if load_column(COUNT_COLUMN, entry) > 0.0 || entry >= progress.listed {
            let state = load_four(STATE_COLUMN, entry);
            var score = mirror_score(control, state);
            if problem.solver == EXACT {
                score = exact_score(problem, control, entry, token_of(problem, entry), state);
            }
            words[column_at(KEY_COLUMN) + entry] = key_of(score);
        }
    }
}

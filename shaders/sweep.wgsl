// The parts of a sweep, for either solver, and the reduction within a workgroup.

var<workgroup> lanes: array<Partial, WORKGROUP / 2u>;
var<workgroup> row_control: Control;

fn nothing(problem: Problem, control: Control) -> Partial {
    if problem.solver == EXACT {
        return Partial(exact_nothing(control), vec4f());
    }
    return MIRROR_NOTHING;
}

fn visit(problem: Problem, control: Control, position: u32, logit: f32, before: State) -> Visit {
    let token = token_of(problem, position, logit);
    if problem.solver == EXACT {
        return exact_visit(problem, control, position, token, before);
    }
    return mirror_visit(problem, control, token, before);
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

// ln q, up to a constant.
fn score(problem: Problem, control: Control, position: u32, logit: f32, state: State) -> f32 {
    if problem.solver == EXACT {
        return exact_score(problem, control, position, token_of(problem, position, logit), state);
    }
    return mirror_score(control, state);
}

// Every invocation gets the same value, so it may decide whether barriers are reached.
fn load_control(row: u32, lane: u32) -> Control {
    if lane == 0u {
        row_control = controls[row];
    }
    return workgroupUniformLoad(&row_control);
}

// Combines every invocation's partial in a fixed tree, so that results repeat bit for bit. Only
// lane 0 gets the answer.
fn reduce(problem: Problem, control: Control, lane: u32, own: Partial) -> Partial {
    var partial = own;
    for (var kept = WORKGROUP / 2u; kept > 0u; kept /= 2u) {
        workgroupBarrier();
        if lane >= kept && lane < 2u * kept {
            lanes[lane - kept] = partial;
        }
        workgroupBarrier();
        if lane < kept {
            partial = combine(problem, control, partial, lanes[lane]);
        }
    }
    return partial;
}

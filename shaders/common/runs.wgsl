// Goes through a sequence in order, with all lanes at once. Each lane takes a *run* of neighbouring items,
// and shares the sum of their masses. Any lane can then tell what lies before a run, or which run holds a
// point, by way of teams of 16 lanes. Whole numbers add up exactly, so a mass may be a count.

const TEAM = 16u;
const TEAMS = WORKGROUP / TEAM;

var<workgroup> run_masses: array<f32, WORKGROUP>;
var<workgroup> team_masses: array<f32, TEAMS>;

// The run that lane `owner` takes of `count` items: from `x` up to but not including `y`.
fn run_of(owner: u32, count: u32) -> vec2u {
    return min(vec2u(owner, owner + 1u) * ceiling_division(count, WORKGROUP), vec2u(count));
}

// Publishes this lane's mass for the functions below, and returns the sum over all lanes.
fn share_mass(mass: f32) -> f32 {
    workgroupBarrier();
    run_masses[lane] = mass;
    workgroupBarrier();
    if lane < TEAMS {
        var sum = 0.0;
        for (var member = 0u; member < TEAM; member++) {
            sum += run_masses[lane * TEAM + member];
        }
        team_masses[lane] = sum;
    }
    workgroupBarrier();
    return mass_of_teams(TEAMS);
}

fn mass_of_teams(count: u32) -> f32 {
    var sum = 0.0;
    for (var team = 0u; team < count; team++) {
        sum += team_masses[team];
    }
    return sum;
}

fn mass_before_own_run() -> f32 {
    var sum = mass_of_teams(lane / TEAM);
    for (var earlier = lane - lane % TEAM; earlier < lane; earlier++) {
        sum += run_masses[earlier];
    }
    return sum;
}

// A walk through items, to the one that holds a point. It ends on the last item with any mass if rounding
// leaves the point beyond them all, and never on an item with none.
struct Walk {
    item: u32,
    mass: f32,
    // The point lies this far into that item: the sum of the two, of which the second may be far smaller.
    into: f32,
    remainder: f32,
}

fn walk_to(point: f32, remainder: f32) -> Walk {
    return Walk(0u, 0.0, point, remainder);
}

fn walked(walk: Walk, item: u32, mass: f32) -> Walk {
    if mass > 0.0 && (walk.mass == 0.0 || walk.into + walk.remainder >= walk.mass) {
        return Walk(item, mass, walk.into - walk.mass, walk.remainder);
    }
    return walk;
}

// A walk whose `item` is the lane whose run holds the point.
fn run_holding(point: f32, remainder: f32) -> Walk {
    var teams = walk_to(point, remainder);
    for (var team = 0u; team < TEAMS; team++) {
        teams = walked(teams, team, team_masses[team]);
    }
    var runs = walk_to(teams.into, remainder);
    for (var owner = teams.item * TEAM; owner < (teams.item + 1u) * TEAM; owner++) {
        runs = walked(runs, owner, run_masses[owner]);
    }
    return runs;
}

// A few thousand entries that stand in for a wide support, as in src/solver/grid/mod.rs.
//
// Below the listed tokens lie closely spaced logits, the *nodes*. Each token is shared between the two around
// it, so a node counts for some number of tokens. The solver runs on the list and the nodes, and each token
// then reads its score off the straight line across its *cell*.

// A token's *mark* is 1 at the worst listed logit, and grows by 1 for each unit below that. The leading bits
// of that f32 are its cell: 1,024 for each of the first four doublings, and 16 for each later one.
const ONE_BITS = 0x3f800000u;
const FINE_SHIFT = 13u;
const COARSE_SHIFT = 19u;
const FINE_CELLS = 4096u;
const FINE_BITS = FINE_CELLS << FINE_SHIFT;
// This leaves two nodes after the last cell: one to end it, and one to show how it bends.
const LARGEST_MARK = 0x1p66;
// Where a token lies in its cell is tallied in these parts. The sum for 2^22 tokens just fits in a word.
const CELL_PARTS = 1023.0;
// The mass that the straight lines may misplace.
const GRID_BUDGET = 2.5e-5;
const NOT_LISTED = ~0u;

struct Ruler {
    first_gap: f32,
    unit: f32,
}

struct Cell {
    index: u32,
    // How far through it a token lies.
    fraction: f32,
}

fn ruler_of(problem: Problem, progress: Progress) -> Ruler {
    let first_gap = gap_of(progress.worst_listed, progress.peak);
    return Ruler(first_gap, max(-first_gap, problem.grid_unit));
}

fn cell_of(ruler: Ruler, gap: f32) -> Cell {
    let bits = bitcast<u32>(clamp(1.0 + (ruler.first_gap - gap) / ruler.unit, 1.0, LARGEST_MARK)) - ONE_BITS;
    let shift = select(COARSE_SHIFT, FINE_SHIFT, bits < FINE_BITS);
    let index = select(FINE_CELLS + ((bits - FINE_BITS) >> shift), bits >> shift, bits < FINE_BITS);
    return Cell(index, f32(bits & ((1u << shift) - 1u)) / f32(1u << shift));
}

fn mark_of_node(node: u32) -> f32 {
    let fine = min(node, FINE_CELLS);
    return bitcast<f32>(ONE_BITS + (fine << FINE_SHIFT) + ((node - fine) << COARSE_SHIFT));
}

fn gap_of_node(ruler: Ruler, node: u32) -> f32 {
    return ruler.first_gap - min(mark_of_node(node) - 1.0, -LOWEST / ruler.unit) * ruler.unit;
}

// A cell's width, in marks.
fn cell_width(cell: u32) -> f32 {
    return mark_of_node(cell + 1u) - mark_of_node(cell);
}

fn cell_at(cell: u32) -> u32 {
    return tallies_at + HISTOGRAM_WORDS + 2u * cell;
}

fn count_in_cell(cell: Cell) {
    atomicAdd(&tallies[cell_at(cell.index)], 1u);
    atomicAdd(&tallies[cell_at(cell.index) + 1u], u32(cell.fraction * CELL_PARTS + 0.5));
}

fn tokens_in_cell(cell: u32) -> f32 {
    return f32(atomicLoad(&tallies[cell_at(cell)]));
}

fn count_of_node(node: u32) -> f32 {
    let own_parts = atomicLoad(&tallies[cell_at(node)]) * u32(CELL_PARTS) - atomicLoad(&tallies[cell_at(node) + 1u]);
    var from_above = 0u;
    if node > 0u {
        from_above = atomicLoad(&tallies[cell_at(node - 1u) + 1u]);
    }
    return (f32(own_parts) + f32(from_above)) / CELL_PARTS;
}

// A token's place in the list, or NOT_LISTED.
fn entry_of(progress: Progress, key: u32, token: u32) -> u32 {
    var first = 0u;
    var end = select(0u, progress.listed, key >= progress.worst_listed);
    while first < end {
        let middle = (first + end) / 2u;
        let id = words[column_at(ID_COLUMN) + middle];
        if id == token {
            return middle;
        }
        first = select(first, middle + 1u, id < token);
        end = select(middle, end, id < token);
    }
    return NOT_LISTED;
}

// Without a logarithmic term, the optimum's q is nearly straight in the logit. Otherwise ln q is.
fn is_straight_in_q(problem: Problem) -> bool {
    return problem.solver == EXACT && !is_logarithmic(problem);
}

// A node's *height*: its q or its ln q, whichever is nearly straight in the logit.
fn height_of_node(problem: Problem, progress: Progress, node: u32) -> f32 {
    let key = words[column_at(KEY_COLUMN) + progress.listed + node];
    let ln_q = select(value_of(key), LOWEST, key == NO_KEY);
    return select(ln_q, decay(ln_q), is_straight_in_q(problem));
}

// The key of a token's score, read off the straight line across its cell.
fn score_in_cell(problem: Problem, progress: Progress, cell: Cell) -> u32 {
    let upper = height_of_node(problem, progress, cell.index);
    let height = upper + (height_of_node(problem, progress, cell.index + 1u) - upper) * cell.fraction;
    return key_of(select(height, ln_or_no_mass(height), is_straight_in_q(problem)));
}

// This lane's part of the mass that the straight lines misplace, by the scores in the list.
//
// If ln q falls by d across a cell, the chord of q is within a share d²/8 of it. If the next cell's fall differs
// by b, the chord of the height is within b/8 of a parabola, and b/2 allows for a corner.
fn own_grid_error(problem: Problem, progress: Progress) -> f32 {
    var error = 0.0;
    for (var cell = lane; cell + 2u < progress.entries - progress.listed; cell += WORKGROUP) {
        let heights = vec3f(
            height_of_node(problem, progress, cell),
            height_of_node(problem, progress, cell + 1u),
            height_of_node(problem, progress, cell + 2u),
        );
        let falls = clamp(heights.xy - heights.yz, vec2f(-1e3), vec2f(1e3));
        let bend = 0.5 * abs(falls.y * cell_width(cell) / cell_width(cell + 1u) - falls.x);
        let share = decay(max(heights.x, heights.y)) * (0.125 * falls.x * falls.x + bend);
        // Little holds down a node that counts for few tokens, so its ln q can rise above 0.
        let has_run_away = !is_straight_in_q(problem) && max(heights.x, heights.y) > 0.0;
        error += tokens_in_cell(cell) * (select(share, bend, is_straight_in_q(problem)) + f32(has_run_away));
    }
    return error;
}

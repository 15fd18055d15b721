// Sets up what a solver runs on: the listed tokens, and then any nodes of a grid. Each *entry* gets the number
// of tokens that it counts for, its reference probability, and its utilities' weights.

// Rounding a utility's gradient moves q by about 1.5e-7·√(gain × steps remembered × total weight) at worst.
// This keeps that under half of the promised accuracy.
const LARGEST_UTILITY_EXPOSURE = 1e5;

var<workgroup> listed_in_support: atomic<u32>;
var<workgroup> nodes_in_use: atomic<u32>;
// The key of the largest logit gap below 0.
var<workgroup> nearest_behind: atomic<u32>;

fn load_column(column: u32, entry: u32) -> f32 {
    return bitcast<f32>(words[column_at(column) + entry]);
}

fn store_column(column: u32, entry: u32, value: f32) {
    words[column_at(column) + entry] = bitcast<u32>(value);
}

fn load_four(first_column: u32, entry: u32) -> vec4f {
    return vec4f(
        load_column(first_column, entry), load_column(first_column + 1u, entry),
        load_column(first_column + 2u, entry), load_column(first_column + 3u, entry),
    );
}

fn store_four(first_column: u32, entry: u32, values: vec4f) {
    store_column(first_column, entry, values.x);
    store_column(first_column + 1u, entry, values.y);
    store_column(first_column + 2u, entry, values.z);
    store_column(first_column + 3u, entry, values.w);
}

fn token_of(problem: Problem, entry: u32) -> Token {
    let stored = load_four(TOKEN_COLUMN, entry);
    return Token(stored.x, stored.y, stored.zw, vec2f(problem.coverage_draws, problem.diversity_draws));
}

fn with_entries(problem: Problem, before: Progress) -> Progress {
    var progress = with_gaps_and_counts(problem, before);
    let wanted = select(progress.listed, problem.best_count, problem.best_gain > 0.0);
    let best = best_of(column_at(KEY_COLUMN), progress.listed, wanted);
    progress.weights_error = agreed_number(store_weights(problem, progress, best));
    progress.stage = select(ENDED, SOLVING, progress.weights_error <= GRID_BUDGET);
    return progress;
}

fn with_gaps_and_counts(problem: Problem, before: Progress) -> Progress {
    var progress = before;
    if progress.is_wide != 0u && progress.support <= ENTRIES {
        progress.is_wide = 0u;
        progress.listed = progress.support;
    }
    if lane == 0u {
        atomicStore(&listed_in_support, 0u);
        atomicStore(&nodes_in_use, 0u);
        atomicStore(&nearest_behind, NO_KEY);
    }
    workgroupBarrier();
    let ruler = ruler_of(problem, progress);
    for (var entry = lane; entry < progress.listed + select(0u, NODES, progress.is_wide != 0u); entry += WORKGROUP) {
        var gap: f32;
        var count: f32;
        var is_behind: bool;
        if entry < progress.listed {
            var key = words[column_at(KEY_COLUMN) + entry];
            if progress.is_wide != 0u {
                key = words[keys_at + words[column_at(ID_COLUMN) + entry]];
                words[column_at(KEY_COLUMN) + entry] = key;
            }
            gap = gap_of(key, progress.peak);
            count = f32(key != NO_KEY);
            is_behind = key != progress.peak;
            atomicAdd(&listed_in_support, u32(key != NO_KEY));
        } else {
            let node = entry - progress.listed;
            gap = gap_of_node(ruler, node);
            count = count_of_node(node);
            is_behind = gap < 0.0;
            if tokens_in_cell(node) > 0.0 {
                atomicMax(&nodes_in_use, node + 3u);
            }
        }
        store_column(TOKEN_COLUMN, entry, gap);
        store_column(COUNT_COLUMN, entry, count);
        if is_behind && count > 0.0 {
            atomicMax(&nearest_behind, key_of(gap));
        }
    }
    workgroupBarrier();
    progress.entries = progress.listed + agreed(atomicLoad(&nodes_in_use));
    storageBarrier();
    return progress;
}

// Stores each entry's ln p and its utilities' gradients at q = 0. `best` is the boundary of the tokens that
// coverage singles out. Returns a bound on the mass that a grid's error in normalising the weights misplaces,
// or 1 if f32 is too coarse for them.
fn store_weights(problem: Problem, progress: Progress, best: RuleState) -> f32 {
    // The diversity weights are Δ·e^(−Δ/τ). Their exponents are taken from the nearest Δ, so that tiny ones still
    // normalise accurately. They are 0 where the CPU's f64 underflows, and the CPU judges what is close to that.
    let nearest_key = atomicLoad(&nearest_behind);
    let nearest = select(value_of(nearest_key), LOWEST, nearest_key == NO_KEY);
    let nearest_exponent = nearest * problem.diversity_decay;
    let has_diversity = problem.diversity_gain > 0.0 && nearest_key != NO_KEY && nearest_exponent > -760.0;
    var is_precise = !has_diversity || (nearest_exponent > -700.0 && nearest <= -1e-12 && nearest >= -1e12);

    // The reference's total and the diversity weights', and how far a grid's chords may be above each.
    var own = vec4f();
    let unit = ruler_of(problem, progress).unit;
    for (var entry = lane; entry < progress.entries; entry += WORKGROUP) {
        let gap = load_column(TOKEN_COLUMN, entry);
        let count = load_column(COUNT_COLUMN, entry);
        let reference = count * decay(gap * problem.base_gain);
        let diversity = count * decay((gap - nearest) * problem.diversity_decay) * f32(has_diversity);
        own += vec4f(reference, -gap * diversity, 0.0, 0.0);
        if entry >= progress.listed {
            let width = min(cell_width(entry - progress.listed), -LOWEST / unit) * unit;
            let falls = min(width * vec2f(problem.base_gain, problem.diversity_decay), vec2f(1e3));
            own += 0.125 * vec4f(0.0, 0.0, reference * falls.x * falls.x, diversity * falls.y * (2.0 * width - gap * falls.y));
        }
    }
    var sums = vec4f();
    for (var index = 0u; index < 4u; index++) {
        sums[index] = share_mass(own[index]);
    }
    let best_count = f32(min(problem.best_count, progress.support));
    // Typical can drop so many listed tokens that some of the support's best lie in the grid.
    is_precise &= f32(atomicLoad(&listed_in_support)) >= best_count || problem.best_gain == 0.0;

    let is_normalized = problem.diversity_is_normalized != 0u && has_diversity;
    let diversity_scale = select(decay(nearest_exponent) * f32(has_diversity), 1.0 / max(sums.y, 1e-20), is_normalized);
    let best_gradient = problem.best_gain * weight_of_best(problem, max(best_count, 1.0));
    let ln_total = ln_1p(sums.x - 1.0);
    for (var entry = lane; entry < progress.entries; entry += WORKGROUP) {
        let gap = load_column(TOKEN_COLUMN, entry);
        let ln_p = max(gap * problem.base_gain - ln_total, LOWEST);
        let is_best = entry < progress.listed && is_kept(best, words[column_at(KEY_COLUMN) + entry], entry);
        let coverage = select(0.0, best_gradient, is_best) + problem.reference_gain * decay(ln_p);
        let diversity = min(-gap * decay((gap - nearest) * problem.diversity_decay) * diversity_scale, 1e12);
        store_four(TOKEN_COLUMN, entry, vec4f(gap, ln_p, coverage, diversity * problem.diversity_gain));
    }

    let exposure = (best_gradient * best_count + problem.reference_gain) / problem.coverage_draws
        + problem.diversity_gain * diversity_scale * sums.y / problem.diversity_draws;
    is_precise &= exposure * problem.remembered_steps <= LARGEST_UTILITY_EXPOSURE;
    return select(1.0, sums.z / sums.x + sums.w * diversity_scale, is_precise);
}

// The twin of `Coverage::weight_of_best`.
fn weight_of_best(problem: Problem, count: f32) -> f32 {
    // This is 1 − (1 − 1/m)^K. A series keeps it accurate where it is small.
    let x = -problem.coverage_draws * ln_1p(-1.0 / count);
    let series = x * (1.0 - x / 2.0 * (1.0 - x / 3.0 * (1.0 - x / 4.0 * (1.0 - x / 5.0 * (1.0 - x / 6.0)))));
    let reached = select(1.0 - decay(-x), series, x < 0.2);
    let shared_out = select(1.0 / (count * reached), inverseSqrt(count), problem.best_weighting == BEST_HAVE_UNIT_NORM);
    return select(shared_out, 1.0, problem.best_weighting == BEST_WEIGH_ONE);
}

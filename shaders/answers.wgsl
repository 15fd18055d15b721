// A large row's answer: its scores, a summary of each block of them, and an excerpt for a host that
// needs only a few blocks. In both kernels a workgroup has a tile, and a team of invocations a block.

// As on the host, a token whose ln q is lower has probability 0.
const LOWEST_LOG_PROB = -86.0;
const BLOCK = TILE / BLOCKS_PER_TILE;
const TEAM = WORKGROUP / BLOCKS_PER_TILE;

var<workgroup> shares: array<vec4f, WORKGROUP>;

// The sum of a team's shares, and the largest of their first numbers.
struct Pooled {
    sum: vec4f,
    largest: f32,
}

fn pool(lane: u32, share: vec4f) -> Pooled {
    shares[lane] = share;
    workgroupBarrier();
    var pooled = Pooled(vec4f(), -HUGE);
    for (var member = 0u; member < TEAM; member++) {
        let other = shares[lane - lane % TEAM + member];
        pooled = Pooled(pooled.sum + other, max(pooled.largest, other.x));
    }
    return pooled;
}

// Counted from the start of the row.
fn block_of(problem: Problem, tile: u32, lane: u32) -> u32 {
    return (tile - problem.first_tile) * BLOCKS_PER_TILE + lane / TEAM;
}

@compute @workgroup_size(WORKGROUP)
fn score_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = tile_rows[group.x];
    let problem = problems[row];
    let control = controls[row];
    let first = block_of(problem, group.x, lane) * BLOCK;
    var share = Summary(-HUGE, 0.0, 0u, NO_SLOT);
    for (var position = first + lane % TEAM; position < min(first + BLOCK, problem.count); position += TEAM) {
        let slot = problem.start + position;
        let ln_q = score(problem, control, position, logits[slot], states[slot]);
        scores[slot] = ln_q;
        share.peak = max(share.peak, ln_q);
        if ln_q >= LOWEST_LOG_PROB {
            share.mass += exp(min(ln_q, 1.0));
            share.with_mass++;
        }
    }
    let pooled = pool(lane, vec4f(share.peak, share.mass, f32(share.with_mass), 0.0));
    if lane % TEAM == 0u {
        let summary = Summary(pooled.largest, pooled.sum.y, u32(pooled.sum.z), NO_SLOT);
        summaries[group.x * BLOCKS_PER_TILE + lane / TEAM] = summary;
    }
}

// The best n tokens lie in the n blocks with the highest peaks, which take slots in that order. The block
// that holds the draw's point takes the last. The host checks both choices.
@compute @workgroup_size(WORKGROUP)
fn excerpt_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let problem = problems[tile_rows[group.x]];
    if problem.slots == 0u {
        return;
    }
    let first_block = problem.first_tile * BLOCKS_PER_TILE;
    let block = block_of(problem, group.x, lane);
    let peak = summaries[first_block + block].peak;
    // The blocks that beat this one, and the mass before it, up to its end, and in all.
    var share = vec4f();
    for (var other = lane % TEAM; other * BLOCK < problem.count; other += TEAM) {
        let other_peak = summaries[first_block + other].peak;
        let mass = summaries[first_block + other].mass;
        let beats = other_peak > peak || (other_peak == peak && other < block);
        share += select(vec4f(), vec4f(1.0, mass, mass, mass), vec4(beats, other < block, other <= block, true));
    }
    let sum = pool(lane, share).sum;
    let point = problem.point * sum.w;
    let slot = min(u32(sum.x), problem.slots - 1u);
    let first = block * BLOCK;
    if first >= problem.count || (slot == problem.slots - 1u && (point < sum.y || point >= sum.z)) {
        return;
    }
    for (var offset = lane % TEAM; offset < min(BLOCK, problem.count - first); offset += TEAM) {
        scores[problem.excerpt_start + slot * BLOCK + offset] = scores[problem.start + first + offset];
    }
    if lane % TEAM == 0u {
        summaries[first_block + block].slot = slot;
    }
}

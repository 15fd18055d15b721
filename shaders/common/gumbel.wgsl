// `chooser: gumbel`, as src/output/gumbel.rs and noise.rs explain it: the token with the largest q / E wins,
// and each FAMILY of neighbouring ids has its least E drawn first. A token's *standing* is ln(q / E), but for a
// constant. A 64-bit number is a vec2u, with its low word first.

const FAMILY = 256u;
// The stream has a number for each family of the largest vocabulary, and after those one for each token.
const FAMILIES = 65536u;
// A device's log need not be monotonic in its last bits, so a bound is loosened by this much.
const STANDING_MARGIN = 1e-3;

// The key of the best standing that any lane has found. Lanes read it only to skip tokens that cannot win, so
// the order in which they write it changes no result.
var<workgroup> lead: atomic<u32>;
var<workgroup> first_leader: atomic<u32>;
// For each of a round's families: ln of its least E, and the highest standing that any of its tokens can have.
var<workgroup> family_bounds: array<vec2f, WORKGROUP>;

// The low 64 bits of the product. WGSL has no high multiply, so the low words are taken in halves.
fn wide_product(a: vec2u, b: vec2u) -> vec2u {
    let x = vec2u(a.x & 0xffffu, a.x >> 16u);
    let y = vec2u(b.x & 0xffffu, b.x >> 16u);
    let first = x.y * y.x + ((x.x * y.x) >> 16u);
    let second = x.x * y.y + (first & 0xffffu);
    return vec2u(a.x * b.x, x.y * y.y + (first >> 16u) + (second >> 16u) + a.x * b.y + a.y * b.x);
}

// bits ^ (bits >> count), for a count from 1 to 31.
fn folded(bits: vec2u, count: u32) -> vec2u {
    return bits ^ vec2u((bits.x >> count) | (bits.y << (32u - count)), bits.y >> count);
}

fn split_mix(state: vec2u, index: u32) -> vec2u {
    var bits = state + wide_product(vec2u(index + 1u, 0u), vec2u(0x7f4a7c15u, 0x9e3779b9u));
    bits.y += u32(bits.x < state.x);
    bits = wide_product(folded(bits, 30u), vec2u(0x1ce4e5b9u, 0xbf58476du));
    bits = wide_product(folded(bits, 27u), vec2u(0x133111ebu, 0x94d049bbu));
    return folded(bits, 31u);
}

// Exp(1), from the top 53 bits. A small one keeps f32's relative precision, which is what a far tail needs.
fn exponential(bits: vec2u) -> f32 {
    let share = f32(bits.y) * 0x1p-32f + f32(bits.x >> 11u) * 0x1p-53f;
    return max(-ln_1p(-share), 0x1p-54f);
}

// One row's draw: its noise, and its keys with the peak and the gain that make them ln q.
struct Race {
    noise: vec2u,
    start: u32,
    peak: u32,
    gain: f32,
}

fn depth_of(race: Race, key: u32) -> f32 {
    return gap_of(key, race.peak) * race.gain;
}

fn could_lead(standing: f32) -> bool {
    return key_of(standing + STANDING_MARGIN) >= atomicLoad(&lead);
}

// Lets the token at `position`, whose ln E is at least `least`, challenge this lane's leader, and returns the
// winner. A leader such as `best` is the key of its standing, and its position. Positions ascend with ids, so a
// tie goes to the lower id.
fn entered(race: Race, best: vec2u, position: u32, id: u32, least: f32) -> vec2u {
    let key = words[race.start + position];
    let depth = depth_of(race, key);
    if !is_candidate(key, race.peak) || !could_lead(depth - least) {
        return best;
    }
    let of_family = split_mix(race.noise, id / FAMILY);
    var noise = exponential(of_family) / f32(FAMILY);
    if of_family.x % FAMILY != id % FAMILY {
        noise += exponential(split_mix(race.noise, FAMILIES + id));
    }
    // A standing too low for a key of its own is far from winning.
    let standing = key_of(max(depth - log(noise), LOWEST));
    atomicMax(&lead, standing);
    return select(best, vec2u(standing, position), standing > best.x || (standing == best.x && position < best.y));
}

// An upper bound on the keys of a family in a wide row. An iterative solver has replaced the keys that the scan
// took its peaks of, so then only the tile's peak is a bound.
fn family_peak(row: Row, family: u32) -> u32 {
    let of_tile = tiles[tiles_at + family / (TILE / FAMILY)].totals[tiles[tiles_at].latest_totals].peak;
    return select(min(of_tile, words[level_at(2u) + family]), of_tile, is_iterative(row));
}

// The winner's position in the list, or in a wide row. `first` is that of the peak, which is the likeliest to win.
fn gumbel_winner(row: Row, progress: Progress, race: Race, first: u32) -> u32 {
    // This is below the ln of any E.
    const NO_BOUND = -64.0;
    if lane == 0u {
        atomicStore(&lead, NO_KEY);
        atomicStore(&first_leader, 0xffffffffu);
    }
    workgroupBarrier();
    // Every token of a list is entered, and at first only the peak of a wide row. One loop serves both, since
    // software drivers compile each call of a function anew.
    let is_wide = progress.is_wide != 0u;
    let span = select(vec2u(lane, progress.listed), vec2u(first, first + 1u), is_wide);
    var best = vec2u(NO_KEY, 0u);
    for (var position = span.x; position < span.y; position += WORKGROUP) {
        var id = position;
        if !is_wide {
            id = words[column_at(ID_COLUMN) + position];
        }
        best = entered(race, best, position, id, NO_BOUND);
    }

    // In each round every lane bounds one family. Then all go together through those that could lead.
    let families = select(0u, ceiling_division(parameters.header.vocab, FAMILY), is_wide);
    for (var earlier = 0u; earlier < families; earlier += WORKGROUP) {
        let own = min(earlier + lane, families - 1u);
        let least = log(exponential(split_mix(race.noise, own)) / f32(FAMILY));
        family_bounds[lane] = vec2f(least, depth_of(race, family_peak(row, own)) - least);
        workgroupBarrier();
        for (var family = earlier; family < min(earlier + WORKGROUP, families); family++) {
            let bounds = family_bounds[family - earlier];
            if could_lead(bounds.y) {
                for (var id = family * FAMILY + lane; id < min((family + 1u) * FAMILY, vocab); id += WORKGROUP) {
                    best = entered(race, best, id, id, bounds.x);
                }
            }
        }
        workgroupBarrier();
    }
    workgroupBarrier();
    if best.x == atomicLoad(&lead) {
        atomicMin(&first_leader, best.y);
    }
    workgroupBarrier();
    return agreed(atomicLoad(&first_leader));
}

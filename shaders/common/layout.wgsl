// The buffers. build.rs joins every file of shaders/ into one module, with the constants and structs of
// src/gpu/shared.rs. docs/architecture.md follows a row through the kernels.
//
// WGSL may assume that no value is infinite or NaN. So those are handled as bits, the host sends only
// gains from 1e-12 to 1e12, and every formula keeps below HUGE.

// The spacing of f32 just above 1.
const EPSILON = 1.2e-7;
const HUGE = 1e37;
// With the smallest gain, a token this far behind still has no mass.
const LOWEST = -1e18;

struct Parameters {
    header: Header,
    // build.rs writes the functions that read a struct from here, such as `read_Row`.
    words: array<u32>,
}

@group(0) @binding(0) var<storage, read> parameters: Parameters;
@group(0) @binding(1) var<storage, read_write> logits: array<u32>;
@group(0) @binding(2) var<storage, read> masks: array<u32>;
@group(0) @binding(3) var<storage, read_write> results: array<u32>;
@group(0) @binding(4) var<storage, read_write> words: array<u32>;
@group(0) @binding(5) var<storage, read_write> tallies: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> tiles: array<Tile>;
@group(0) @binding(7) var<storage, read_write> progresses: array<Progress>;

// WGSL assumes that private variables differ between lanes (the invocations of a workgroup), so none may decide
// whether a barrier is reached.
var<private> lane: u32;
var<private> row_index: u32;
// Where the row's parts of the scratch start. Software drivers compile each read of a buffer to a great deal of
// code, so these are worked out once.
var<private> keys_at: u32;
var<private> columns_at: u32;
var<private> column_words: u32;
var<private> tallies_at: u32;
var<private> tiles_at: u32;
var<private> vocab: u32;

// Every kernel starts with this, once it knows that the row is one of the step's.
fn enter(row: u32, own_lane: u32) -> Row {
    lane = own_lane;
    row_index = row;
    vocab = parameters.header.vocab;
    keys_at = row * parameters.header.row_words;
    columns_at = level_at(3u);
    column_words = parameters.header.column_words;
    tallies_at = row * parameters.header.row_tallies;
    tiles_at = row * tile_count();
    return read_Row(row * (ROW_WORDS + PROBLEM_WORDS));
}

fn problem_of(row: u32) -> Problem {
    return read_Problem(row * (ROW_WORDS + PROBLEM_WORDS) + ROW_WORDS);
}

fn rule_of(row: Row, index: u32) -> Rule {
    return read_Rule(row.rules_at + index * RULE_WORDS);
}

fn is_iterative(row: Row) -> bool {
    return row.solver >= MIRROR_ASCENT;
}

fn ceiling_division(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}

// A row's words start with three levels of keys: each token's, the peak of each GROUP of those, and the
// peak of each GROUP of those peaks.
fn level_length(level: u32) -> u32 {
    return ((vocab - 1u) >> (4u * level)) + 1u;
}

fn level_at(level: u32) -> u32 {
    let before = vec3u(level_length(0u), level_length(1u), level_length(2u));
    return keys_at + dot(before, vec3u(vec3u(0u, 1u, 2u) < vec3u(level)));
}

// Then come the list's columns, and last the keys that the list is being selected from.
const ID_COLUMN = 0u;
const KEY_COLUMN = 1u;
const COUNT_COLUMN = 2u;
// Each of these two is the first of four columns.
const TOKEN_COLUMN = 3u;
const STATE_COLUMN = 7u;

fn column_at(column: u32) -> u32 {
    return columns_at + column * column_words;
}

fn tile_count() -> u32 {
    return ceiling_division(vocab, TILE);
}

// The tile's token positions, from `x` up to but not including `y`.
fn tile_span(tile: u32) -> vec2u {
    return min(vec2u(tile, tile + 1u) * TILE, vec2u(vocab));
}

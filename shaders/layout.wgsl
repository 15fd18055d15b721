// The buffers. build.rs joins the files of this folder into one module, with the constants and
// structs of src/gpu/shared.rs.
//
// Both solvers are a series of sweeps. A sweep visits each token of a row, reduces what the visits
// return, and advances the row's control. WGSL may assume that no value is infinite or NaN, so the
// host sends only gains from 1e-12 to 1e12, and every formula keeps below HUGE.

// The spacing of f32 just above 1.
const EPSILON = 1.2e-7;
const HUGE = 1e37;
// With the smallest gain, a token this far behind still has no mass.
const LOWEST = -1e18;

// A status: f32 cannot meet the accuracy that the library promises.
const TOO_COARSE = 2u;

// What a token keeps from sweep to sweep: a `MirrorState` or an `ExactState`, packed.
alias State = array<f32, STATE_FLOATS>;

// What a sweep reduces. Each solver gives the numbers its own meanings.
struct Partial {
    values: vec4f,
    doubts: vec4f,
}

struct Visit {
    state: State,
    partial: Partial,
}

@group(0) @binding(0) var<storage, read> problems: array<Problem>;
@group(0) @binding(1) var<storage, read> tile_rows: array<u32>;
@group(0) @binding(2) var<storage, read> logits: array<f32>;
@group(0) @binding(3) var<storage, read_write> controls: array<Control>;
@group(0) @binding(4) var<storage, read_write> states: array<State>;
@group(0) @binding(5) var<storage, read_write> partials: array<Partial>;
@group(0) @binding(6) var<storage, read_write> scores: array<f32>;
@group(0) @binding(7) var<storage, read_write> summaries: array<Summary>;

// The buffers. build.rs joins the files of this folder into one module, with the constants and
// structs of src/gpu/shared.rs.
//
// Both solvers are a series of sweeps. A sweep visits each token of a row, reduces what the visits
// return, and advances the row's control. WGSL may assume that no value is infinite or NaN, so the
// host sends only gains from 1e-12 to 1e12, and every formula keeps below HUGE.

const WORKGROUP = 128u;

const HUGE = 1e37;
// With the smallest gain, a token this far behind still has no mass.
const LOWEST = -1e18;

// A status: f32 cannot meet the accuracy that the library promises.
const TOO_COARSE = 2u;

// What a token keeps from sweep to sweep: a `MirrorState` or an `ExactState`, packed.
alias State = array<f32, STATE_FLOATS>;

struct Visit {
    state: State,
    partial: vec4f,
}

@group(0) @binding(0) var<storage, read> problems: array<Problem>;
@group(0) @binding(1) var<storage, read> tile_rows: array<u32>;
@group(0) @binding(2) var<storage, read> logits: array<f32>;
@group(0) @binding(3) var<storage, read_write> controls: array<Control>;
@group(0) @binding(4) var<storage, read_write> states: array<State>;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> scores: array<f32>;

// A row's way from kernel to kernel. Every kernel is dispatched for every row, and leaves at once a row that
// is at another stage.

// The values of `Progress.stage`. Here the row has failed or been handed back to the CPU, and its result says
// so.
const ENDED = 0u;
// The row's rules are being applied by passes over all of it.
const SWEEPING = 1u;
// Its support is known.
const SUPPORTED = 2u;
const SOLVING = 3u;
// Its grid is solved. Its tiles say whether their tokens have read their scores off that.
const GRID_SOLVED = 4u;
// Its keys have been replaced by those of its solver's scores.
const SCORED = 5u;
const DRAWN = 6u;

var<workgroup> agreed_word: u32;
var<workgroup> agreed_progress: Progress;

// These functions give every lane the first lane's value. WGSL then knows it to be uniform, so it may decide
// whether a barrier is reached.
fn agreed(word: u32) -> u32 {
    if lane == 0u {
        agreed_word = word;
    }
    return workgroupUniformLoad(&agreed_word);
}

fn agreed_number(number: f32) -> f32 {
    return bitcast<f32>(agreed(bitcast<u32>(number)));
}

fn load_progress() -> Progress {
    if lane == 0u {
        agreed_progress = progresses[row_index];
    }
    return workgroupUniformLoad(&agreed_progress);
}

// Writes the fields of csx_gpu_result, in order.
fn write_result(row: Row, status: u32, token: u32, log_probs: vec2f, progress: Progress, fraction: f32) {
    let at = row_index * RESULT_WORDS;
    results[at] = status;
    results[at + 1u] = token;
    results[at + 2u] = bitcast<u32>(log_probs.x);
    results[at + 3u] = bitcast<u32>(log_probs.y);
    results[at + 4u] = progress.support;
    results[at + 5u] = progress.iterations;
    results[at + 6u] = bitcast<u32>(fraction);
    results[at + 7u] = row.stamp;
}

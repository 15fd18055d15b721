//! `rten-generate`'s filters and samplers as a rival: see ../rival.hpp.

use rten_generate::Logits;
use rten_generate::filter::{LogitsFilter, Temperature, TopK, TopP};
use rten_generate::sampler::{ArgMax, Multinomial, Sampler};

#[repr(C)]
pub struct Recipe {
    top_k: u32,
    top_p: f32,
    min_p: f32,
    temperature: f32,
    wanted: u32,
    problem: u32,
}

const NOT_OFFERED: i32 = -1;

thread_local! {
    static MULTINOMIAL: Multinomial = Multinomial::with_seed(1);
}

/// `TopP` leaves probabilities, and the later stages read logits.
fn top_p(logits: Logits, mass: f32) -> Logits {
    if mass == 1.0 {
        return logits;
    }
    let (kept, ids) = TopP::new(mass).normalize(true).filter(logits, &[]).into_logits_indices();
    Logits::sparse(kept.into_iter().map(f32::ln).collect(), ids)
}

/// The crate has no min-p. After its top-k, which sorts, that is a cut of a short list.
fn min_p(sorted: Logits, ratio: f32) -> Logits {
    let (mut logits, mut ids) = sorted.into_logits_indices();
    let floor = logits[0] + ratio.ln();
    logits.truncate(logits.partition_point(|&logit| logit >= floor));
    ids.truncate(logits.len());
    Logits::sparse(logits, ids)
}

/// # Safety
///
/// `row` must point to `vocab` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rival_draw(
    recipe: &Recipe,
    row: *const f32,
    vocab: usize,
    _report: *mut std::ffi::c_void,
) -> i32 {
    // It gives only a plain draw's token.
    if recipe.wanted != 0 || recipe.problem != 0 {
        return NOT_OFFERED;
    }
    // SAFETY: the caller's promise.
    let row = unsafe { std::slice::from_raw_parts(row, vocab) };
    // Its filters own their logits, so its own generator makes this copy too.
    let logits = Logits::dense(row.to_vec());
    if recipe.temperature == 0.0 {
        return ArgMax::new().sample(&logits) as i32;
    }
    let temperature = Temperature::new(recipe.temperature);
    let kept = if recipe.top_k > 0 {
        let best = TopK::new(recipe.top_k as usize).filter(logits, &[]);
        temperature.filter(min_p(top_p(best, recipe.top_p), recipe.min_p), &[])
    } else if recipe.min_p > 0.0 {
        return NOT_OFFERED;
    } else {
        top_p(temperature.filter(logits, &[]), recipe.top_p)
    };
    MULTINOMIAL.with(|sampler| sampler.sample(&kept)) as i32
}

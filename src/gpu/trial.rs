//! No driver is trusted until it has solved a few telling rows as the CPU does. A shader compiler may reorder
//! additions, which Metal's does by default, or bring its own coarse `exp` and `log`.

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::layout::{ENTRIES, TILE};
use super::options::{BufferRole, GpuOffsets, GpuOptions};
use super::plan::Plan;
use super::result::GpuResult;
use super::step::StepWriter;
use crate::config::Config;
use crate::error::{Fault, require_length};
use crate::host::headroom;
use crate::options::Form;
use crate::pipeline::{self, Choice, Pick, Recipe, Task};
use crate::row::{Logits, MASK_WORD_BITS};

/// The L1 distance from the CPU's q at which a row fails. A sound driver is within a fifth of this.
const LARGEST_DISTANCE: f64 = 5e-5;

/// The trial's vocabulary is large enough to need a grid, and its last tile is only partly filled.
const VOCAB: usize = (ENTRIES + TILE / 2 + 77) as usize;

/// The trial's decoders and the CPU's answers take less than this.
const MEMORY: usize = 4 << 20;

/// Every kind of term. The reference is nearly flat, which leaves every ln q far from 0 and from the optimum.
const MIX: &str = "regularizers: [entropy, kl, js, quadratic, coverage, {type: diversity, K: 4}], \
                   base_distribution: {temperature: 20}";

/// Each row's name, its config, and whether that has [`MIX`] too. Between them they reach every kernel.
const ROWS: [(&str, &str, bool); 10] = [
    ("a plain draw with edits", "logit_bias: {3: 2.5, 5000: -inf, 6001: 4}, temperature: 2", false),
    (
        "a short list with penalties",
        "top_k: 20, logit_bias: {9: 12, 70: 10}, repetition_penalty: 1.3",
        false,
    ),
    ("a draw under Gumbel noise", "chooser: gumbel, temperature: 2", false),
    ("the rules on a list", "top_k: 300, min_p: 0.8, typical_p: 0.6", false),
    ("the rules on a wide row", "top_p: 0.99, eta_cutoff: 2e-4, temperature: 2", false),
    ("mirror ascent on a list", "top_k: 511, optimizer: {steps: 20, lr: 0.3, tol: 0}", true),
    ("mirror ascent on a grid", "optimizer: {steps: 4, lr: 0.3, tol: 0}", true),
    ("the exact solver on a list", "top_k: 700", true),
    ("the exact solver on a grid", "solver: exact", true),
    // Each step is below the spacing of f32 around ln q, so only a compensated sum keeps it.
    (
        "a thousand tiny steps",
        "top_k: 128, temperature: 0.02, optimizer: {steps: 1000, lr: 4e-8, tol: 0}",
        true,
    ),
];

/// A plan, with its inputs.
#[derive(Debug)]
pub(crate) struct Trial {
    pub plan: Plan,
    recipes: Vec<Recipe>,
    parameters: Vec<u8>,
    /// The same row of logits, once for each of [`ROWS`].
    logits: Vec<f32>,
    masks: Vec<u32>,
}

impl Trial {
    pub fn new() -> Result<Self, Fault> {
        headroom::require(MEMORY)?;
        let recipes = ROWS.iter().map(|&(_, keys, has_mix)| {
            let text = if has_mix { format!("{{{keys}, {MIX}}}") } else { format!("{{{keys}}}") };
            Recipe::new(Config::parse(&text).map_err(Fault::Config)?, &[])
        });
        let recipes: Vec<_> = recipes.collect::<Result<_, _>>()?;
        let options =
            GpuOptions { masks: true, overwrite: true, ..GpuOptions::new(ROWS.len(), VOCAB) };
        let plan = Plan::new(recipes.iter(), options)?;

        let mut parameters = vec![0; plan.buffers().next().expect("the parameters are first").size];
        let mut writer = StepWriter::new(&plan, ROWS.len(), &mut parameters)?;
        for (index, recipe) in recipes.iter().enumerate() {
            writer.push(&mut task_of(index, recipe, Logits::new::<f32>(&[])), true)?;
        }
        writer.finish(GpuOffsets::default(), 0)?;

        // Each logit comes several times, so the rules have ties to break.
        let row = Vec::from_iter((0..VOCAB).map(|id| (id * 7919 % 1009) as f32 / -100.0));
        let masks = vec![0xfffe_ffef; ROWS.len() * VOCAB.div_ceil(MASK_WORD_BITS)];
        Ok(Self { plan, recipes, parameters, logits: row.repeat(ROWS.len()), masks })
    }

    /// The first contents of a buffer, if it is an input.
    pub fn contents(&self, role: BufferRole) -> Option<&[u8]> {
        match role {
            BufferRole::Parameters => Some(&self.parameters),
            BufferRole::Logits => Some(cast_slice(&self.logits)),
            BufferRole::Masks => Some(cast_slice(&self.masks)),
            BufferRole::Results | BufferRole::Scratch => None,
        }
    }

    /// Compares the logits and results buffers, as the trial has left them, with the CPU's answers.
    pub fn check(&self, logits: &[u8], results: &[u8]) -> Result<(), Fault> {
        let sizes = [size_of_val(&*self.logits), ROWS.len() * size_of::<GpuResult>()];
        require_length("the trial's logits, in bytes,", logits.len(), sizes[0])?;
        require_length("the trial's results, in bytes,", results.len(), sizes[1])?;
        let found: Vec<f32> = pod_collect_to_vec(&logits[..sizes[0]]);
        let results: Vec<GpuResult> = pod_collect_to_vec(&results[..sizes[1]]);

        let mut expected = vec![0.0; VOCAB];
        for (index, (found, result)) in found.chunks(VOCAB).zip(results).enumerate() {
            let row = Logits::with_destination(&self.logits[..VOCAB], &mut expected, Form::Prob);
            let mut task = task_of(index, &self.recipes[index], row.mask(&self.masks));
            let (pick, drawn) = (task.pick(), pipeline::run(&mut task, None)?.outcome.token);
            let point = if let Some(Pick::Point(point)) = pick { Some(point) } else { None };
            if !agrees(found, &result, &expected, point, drawn) {
                return Err(Fault::FailedTrial(ROWS[index].0));
            }
        }
        Ok(())
    }
}

fn task_of<'a>(index: usize, recipe: &'a Recipe, logits: Logits<'a>) -> Task<'a> {
    let mut task = Task::new(recipe, logits);
    task.past.get_or_insert_default().history.earlier = &[9, 1009, 9];
    task.wanted.token = Some(Choice::Draw { seed: index as u64, step: 0 });
    task
}

/// Whether `ln_q` is that of `q`, and the result's token is one whose bin holds `point`, but for rounding. A
/// draw with no point must give the CPU's token, which is `drawn`.
fn agrees(
    ln_q: &[f32],
    result: &GpuResult,
    q: &[f32],
    point: Option<f64>,
    drawn: Option<u32>,
) -> bool {
    let Some(token) =
        result.drawn().ok().map(|drawn| drawn.token as usize).filter(|&token| token < VOCAB)
    else {
        return false;
    };
    let errors =
        ln_q.iter().zip(q).map(|(&ln_q, &q)| (libm::exp(ln_q.into()) - f64::from(q)).abs());
    let before: f64 = q[..token].iter().copied().map(f64::from).sum();
    let bin = before - LARGEST_DISTANCE..before + f64::from(q[token]) + LARGEST_DISTANCE;
    errors.sum::<f64>() <= LARGEST_DISTANCE
        && point.map_or(drawn == Some(token as u32), |point| bin.contains(&point))
        && (result.log_prob - ln_q[token]).abs() < 1e-5
}

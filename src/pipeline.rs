//! The way of one row: adjust, scan, choose the support, solve, and read off the outputs.

use crate::config::{Backend, Chooser};
use crate::error::Fault;
use crate::logits::{Buffer, Logits};
use crate::outcome::{Alternative, Metrics, Outcome};
use crate::output::{Distribution, Overwrite};
use crate::request::{RankBy, Request, Wanted};
use crate::row::{Adjustments, EditBuffers, Row, Scanned, Values, stage_candidates};
use crate::scratch::{Arena, with_scratch};
use crate::simd::{Level, Simd, dispatch};
use crate::solver::{Solved, optimality_gap};
use crate::support::{Compact, Tokens};
use crate::{Decoder, support};

/// Who solves a row whose solver is iterative.
#[cfg_attr(
    not(feature = "gpu"),
    expect(dead_code, reason = "the GPU backend takes the other routes")
)]
pub(crate) enum Route<'a> {
    Cpu,
    /// The CPU, unless this takes the support by returning true. The row is then left unfinished.
    Offer(&'a mut dyn FnMut(&Compact<'_>, Arena<'_>) -> bool),
    /// The GPU has, for the support that it was offered.
    Adopt {
        ln_q: &'a [f32],
        iterations: u32,
    },
}

pub(crate) fn run(request: &mut Request<'_>) -> Result<Outcome, Fault> {
    run_via(request, Route::Cpu).transpose().expect("only an offer leaves a row unfinished")
}

pub(crate) fn run_via(
    request: &mut Request<'_>,
    route: Route<'_>,
) -> Result<Option<Outcome>, Fault> {
    request.logits.check()?;
    if request.wanted.raw_log_prob && request.wanted.token.is_none() {
        return Err(Fault::Argument("a raw log-probability was asked for without a token"));
    }
    with_scratch(
        request.logits.vocab,
        |arena, edits| dispatch!(Level::active(), simd => run_in(simd, request, route, arena, edits)),
    )
}

fn run_in<S: Simd>(
    simd: S,
    request: &mut Request<'_>,
    route: Route<'_>,
    mut arena: Arena<'_>,
    edits: &mut EditBuffers,
) -> Result<Option<Outcome>, Fault> {
    let Request { decoder, history, ref mut logits, ref mut wanted } = *request;
    let Logits { ref mut buffer, vocab, ids, mask } = *logits;
    let staged =
        ids.map(|ids| stage_candidates(ids, buffer.values(), vocab, &mut arena)).transpose()?;
    let values = match &staged {
        Some(staged) => Values::F32(staged),
        None => buffer.values().first(vocab),
    };
    let edits = edits.prepare(decoder.config(), history, values, vocab)?;
    let adjustments = Adjustments { mask, edits, mask_nans: false };
    let row = Scanned::new(simd, Row::new(values, adjustments), &mut arena)?;
    let mut support = support::select(simd, row, &decoder.config().support, &mut arena);
    let Some(solved) = solve(simd, decoder, route, &mut support, &mut arena)? else {
        return Ok(None);
    };
    let (q, outcome) = read_off(simd, decoder, row, support, solved, wanted, &mut arena)?;

    // This comes last and cannot fail, so a row that fails is left as it was.
    let answer = q.detach();
    if let Buffer::Overwrite(values, form) = buffer {
        let overwrite = Overwrite::new(answer, values, *form, adjustments);
        match ids.zip(staged) {
            Some((ids, staged)) => overwrite.candidates(simd, values, ids, staged),
            None => overwrite.dense(simd, values, vocab),
        }
    }
    Ok(Some(outcome))
}

fn solve<'r, 'a: 'r, S: Simd>(
    simd: S,
    decoder: &Decoder,
    route: Route<'_>,
    support: &mut Tokens<'r, 'a>,
    arena: &mut Arena<'a>,
) -> Result<Option<Solved<'r, 'a>>, Fault> {
    let plan = decoder.plan();
    match route {
        Route::Offer(take) if plan.is_iterative() => {
            let offered = support.compact(simd, arena);
            if take(&offered, arena.scope()) {
                return Ok(None);
            }
        }
        Route::Adopt { ln_q, iterations } => {
            let support = support.compact(simd, arena);
            let scores = arena.take(support.logits.len());
            scores[..ln_q.len()].copy_from_slice(ln_q);
            // A driver's faulty answer is no reason to fail a row that the CPU can solve.
            if let Ok(solved) = Solved::iterated(simd, &support, scores, iterations, arena) {
                return Ok(Some(Solved { backend: Backend::Gpu, ..solved }));
            }
        }
        _ => {}
    }
    plan.solve(simd, decoder.objective(), support, arena).map(Some)
}

fn read_off<'r, 'a: 'r, S: Simd>(
    simd: S,
    decoder: &Decoder,
    row: Scanned<'r>,
    mut support: Tokens<'r, 'a>,
    solved: Solved<'r, 'a>,
    wanted: &mut Wanted<'_>,
    arena: &mut Arena<'a>,
) -> Result<(Distribution<'r, 'a>, Outcome), Fault> {
    let (config, objective, plan) = (decoder.config(), decoder.objective(), decoder.plan());
    let q = Distribution::new(simd, solved.scores, solved.temperature, arena);

    let (mut metrics, mut gap) = (None, wanted.gap.then_some(0.0));
    let measure_gap = wanted.gap && plan.is_iterative();
    if wanted.metrics || measure_gap {
        let support = support.compact(simd, arena);
        let mut arena = arena.scope();
        let ln_q = q.log_probs_on(simd, &support, &mut arena);
        if measure_gap {
            gap = Some(optimality_gap(simd, objective, &support, ln_q, arena.scope())?);
        }
        if wanted.metrics {
            metrics = Some(Metrics::measure(simd, &support, ln_q, config.base_temperature, arena));
        }
    }

    let token = wanted.token.map(|(seed, step)| match config.chooser {
        Chooser::Multinomial => q.draw(simd, seed, step),
        Chooser::Argmax => q.mode(simd),
    });
    let mut outcome = Outcome {
        token,
        log_prob: token.map(|token| q.log_prob(simd, token)),
        raw_log_prob: None,
        sparse_count: wanted.sparse.as_mut().map(|out| q.sparse(simd, out, arena.scope())),
        alternative_count: None,
        metrics,
        gap,
        solver: plan.solver(),
        backend: solved.backend,
        iterations: solved.iterations,
    };
    if wanted.raw_log_prob || wanted.alternatives.is_some() {
        let raw = raw_model(simd, row, arena);
        outcome.raw_log_prob =
            token.filter(|_| wanted.raw_log_prob).map(|id| raw.log_prob(simd, id));
        outcome.alternative_count = wanted.alternatives.as_mut().map(|(out, rank_by)| {
            let ranking = if *rank_by == RankBy::RawModel { &raw } else { &q };
            ranking.best(simd, out.len(), arena.scope(), |rank, id, _| {
                let (log_prob, raw_log_prob) = (q.log_prob(simd, id), raw.log_prob(simd, id));
                out[rank] = Alternative { id, log_prob, raw_log_prob };
            })
        });
    }
    Ok((q, outcome))
}

/// The softmax of the row before its adjustments.
fn raw_model<'r, 'a: 'r, S: Simd>(
    simd: S,
    adjusted: Scanned<'r>,
    arena: &mut Arena<'a>,
) -> Distribution<'r, 'a> {
    let Row { values, adjustments, .. } = adjusted.row;
    let mut scan = |mask_nans| {
        Scanned::new(simd, Row::new(values, Adjustments { mask_nans, ..Default::default() }), arena)
    };
    let row = if adjustments.mask.is_none() && adjustments.edits.is_empty() {
        adjusted
    } else {
        scan(false).or_else(|_| scan(true)).expect("adjustments unmask no token")
    };
    Distribution::new(simd, support::select(simd, row, &[], arena), 1.0, arena)
}

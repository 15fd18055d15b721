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
use crate::solver::{Plan, optimality_gap};
use crate::{Decoder, support};

pub(crate) fn run(request: Request<'_>) -> Result<Outcome, Fault> {
    request.logits.check()?;
    if request.wanted.raw_log_prob && request.wanted.token.is_none() {
        return Err(Fault::Argument("a raw log-probability was asked for without a token"));
    }
    with_scratch(
        request.logits.vocab,
        |arena, edits| dispatch!(Level::active(), simd => run_in(simd, request, arena, edits)),
    )
}

fn run_in<S: Simd>(
    simd: S,
    request: Request<'_>,
    mut arena: Arena<'_>,
    edits: &mut EditBuffers,
) -> Result<Outcome, Fault> {
    let Request { decoder, logits: Logits { mut buffer, vocab, ids, mask }, history, wanted } =
        request;
    let staged =
        ids.map(|ids| stage_candidates(ids, buffer.values(), vocab, &mut arena)).transpose()?;
    let values = match &staged {
        Some(staged) => Values::F32(staged),
        None => buffer.values().first(vocab),
    };
    let edits = edits.prepare(decoder.config(), history, values, vocab)?;
    let adjustments = Adjustments { mask, edits, mask_nans: false };
    let row = Scanned::new(simd, Row::new(values, adjustments), &mut arena)?;
    let (q, outcome) = solve(simd, decoder, row, wanted, &mut arena)?;

    // This comes last and cannot fail, so a row that fails is left as it was.
    let answer = q.detach();
    if let Buffer::Overwrite(values, form) = &mut buffer {
        let overwrite = Overwrite::new(answer, values, *form, adjustments);
        match ids.zip(staged) {
            Some((ids, staged)) => overwrite.candidates(simd, values, ids, staged),
            None => overwrite.dense(simd, values, vocab),
        }
    }
    Ok(outcome)
}

fn solve<'r, 'a: 'r, S: Simd>(
    simd: S,
    decoder: &Decoder,
    row: Scanned<'r>,
    wanted: Wanted<'_>,
    arena: &mut Arena<'a>,
) -> Result<(Distribution<'r, 'a>, Outcome), Fault> {
    let (config, objective, plan) = (decoder.config(), decoder.objective(), decoder.plan());
    let mut support = support::select(simd, row, &config.support, arena);
    let solved = plan.solve(simd, objective, &mut support, arena)?;
    let q = Distribution::new(simd, solved.scores, solved.temperature, arena);

    let (mut metrics, mut gap) = (None, wanted.gap.then_some(0.0));
    let measure_gap = wanted.gap && matches!(plan, Plan::MirrorAscent(_) | Plan::Exact);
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
        sparse_count: wanted.sparse.map(|out| q.sparse(simd, out, arena.scope())),
        alternative_count: None,
        metrics,
        gap,
        solver: plan.solver(),
        backend: Backend::Cpu,
        iterations: solved.iterations,
    };
    if wanted.raw_log_prob || wanted.alternatives.is_some() {
        let raw = raw_model(simd, row, arena);
        outcome.raw_log_prob =
            token.filter(|_| wanted.raw_log_prob).map(|id| raw.log_prob(simd, id));
        outcome.alternative_count = wanted.alternatives.map(|(out, rank_by)| {
            let ranking = if rank_by == RankBy::RawModel { &raw } else { &q };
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

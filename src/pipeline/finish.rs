//! From q to what the caller asked for. Nothing here can fail, so a row that fails has written nothing.

use super::draw_state::DrawState;
use super::pick::Pick;
use super::prepare::Prepared;
use super::recipe::Recipe;
use super::solve::Answer;
use super::task::Wanted;
use crate::options::{Backend, RankBy};
use crate::outcome::{Alternative, Metrics, Outcome};
use crate::output::{
    Detached, Distribution, Drafted, GUMBEL_FOOTPRINT, METRICS_FOOTPRINT, RANKING_FOOTPRINT,
    REJECTION_FOOTPRINT, Trial, Writer,
};
use crate::row::{Adjustments, Buffer, Compact, Logits, Places, Row, Scanned, Staged, Tokens};
use crate::rules::candidates;
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::stateful::ActsOn;

/// The raw model (the softmax of the unadjusted row) may take two scans. It may also need a list of its +inf
/// tokens, and so may the row that limits a beam's proposals.
pub(super) const FOOTPRINT: Footprint =
    METRICS_FOOTPRINT.then(GUMBEL_FOOTPRINT).then(REJECTION_FOOTPRINT).then(
        Scanned::WEIGHED_FOOTPRINT
            .then(Scanned::WEIGHED_FOOTPRINT)
            .then(Compact::FOOTPRINT)
            .then(Compact::FOOTPRINT)
            .then(Distribution::FOOTPRINT)
            .then(RANKING_FOOTPRINT),
    );

/// Computes every output but the whole distribution. That is returned with no borrow of the row, so that
/// [`write()`] can overwrite the row. `given` is the row before its adjustments. `state` is updated for the
/// chosen token.
#[expect(clippy::too_many_arguments, reason = "each is another stage's result")]
#[inline(always)]
pub(super) fn finish<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    given: &Row<'r>,
    prepared: &mut Prepared<'r, 'a>,
    answer: &Answer<'r, 'a>,
    wanted: &mut Wanted<'_>,
    pick: Option<Pick>,
    drafted: Option<&Drafted<'_>>,
    state: &mut DrawState,
    arena: &mut Arena<'a>,
) -> (Outcome, Detached<'a>) {
    let &Answer { q: ref solved, solver, iterations, gap, from_device } = answer;
    let backend = if from_device.is_some() { Backend::Gpu } else { Backend::Cpu };
    let reshaped;
    let q = match recipe.stateful_on(ActsOn::Distribution) {
        Some(stateful) => {
            reshaped = stateful.reshape(simd, state.feedback, solved, arena);
            &reshaped
        }
        None => solved,
    };
    let metrics = wanted.metrics.then(|| {
        let mut reached = prepared.fork.as_ref().map(|fork| Tokens::Kept(fork.reached));
        let support = reached.as_mut().unwrap_or(&mut prepared.main.support);
        let (second, temperature) =
            (prepared.reference_for_metrics, recipe.config.base_temperature);
        Metrics::measure(simd, support, q, second, temperature, arena)
    });
    let from_device =
        from_device.filter(|_| matches!(pick, Some(Pick::Mode | Pick::Point(_) | Pick::Gumbel(_))));
    let token = match from_device {
        Some(answer) => Some(state.follow(recipe, answer.drawn)),
        None => pick.map(|pick| choose(simd, recipe, q, pick, drafted, state, arena)),
    };
    let mut outcome = Outcome {
        token,
        log_prob: token.filter(|_| !wanted.is_token_alone).map(|token| q.log_prob(simd, token)),
        raw_log_prob: None,
        sparse_count: wanted.sparse.as_mut().map(|out| q.sparse(simd, out, arena.scope())),
        alternative_count: None,
        metrics,
        gap,
        solver,
        backend,
        iterations,
    };
    if let (Some(stateful), Some(token)) = (&recipe.config.settings.stateful, token) {
        state.feedback = stateful.next_state(state.feedback, solved.log_prob(simd, token));
    }
    if let Some((shortlist, parent, RankBy::Decoder)) = wanted.proposals {
        q.propose(simd, shortlist, parent, None, arena.scope());
    }
    if !wanted.reads_the_raw_model() {
        return (outcome, q.detach());
    }

    let raw = raw_model(simd, given, prepared, solved, arena);
    outcome.raw_log_prob = (token.filter(|_| wanted.raw_log_prob))
        .map(|id| from_device.map_or_else(|| raw.log_prob(simd, id), |answer| answer.raw_log_prob));
    outcome.alternative_count = wanted.alternatives.as_mut().map(|(out, rank_by)| {
        let ranking = if *rank_by == RankBy::RawModel { &raw } else { q };
        ranking.best(simd, out.len(), arena.scope(), &mut |rank, id, _| {
            let (log_prob, raw_log_prob) = (q.log_prob(simd, id), raw.log_prob(simd, id));
            out[rank] = Alternative { id, log_prob, raw_log_prob };
        })
    });
    if let Some((shortlist, parent, RankBy::RawModel)) = wanted.proposals {
        let allowed = Some(candidates(simd, prepared.row, arena));
        raw.propose(simd, shortlist, parent, allowed, arena.scope());
    }
    (outcome, q.detach())
}

fn choose<S: Simd>(
    simd: S,
    recipe: &Recipe,
    q: &Distribution<'_, '_>,
    pick: Pick,
    drafted: Option<&Drafted<'_>>,
    state: &mut DrawState,
    arena: &mut Arena<'_>,
) -> u32 {
    match pick {
        Pick::Given(token) => token,
        Pick::Mode => q.mode(simd),
        Pick::Point(point) => state.follow(recipe, q.draw(simd, point)),
        Pick::Gumbel(noise) => q.winner(simd, noise, arena.scope()),
        Pick::Verify { seed, step } => {
            q.verify(simd, &Trial { seed, step, drafted }, arena.scope())
        }
    }
}

/// The softmax of the row before its adjustments. A NaN that the adjustments mask is left out of it. So are its
/// +inf logits if the adjustments mask them all, since they would leave no probability for the tokens that q is
/// over.
fn raw_model<'r, 'a: 'r, S: Simd>(
    simd: S,
    given: &Row<'r>,
    prepared: &Prepared<'r, 'a>,
    solved: &Distribution<'r, 'a>,
    arena: &mut Arena<'a>,
) -> Distribution<'r, 'a> {
    let ceiling = if prepared.is_forced { f32::INFINITY } else { f32::MAX };
    let mut scan = |ceiling| {
        let adjustments = Adjustments { ceiling, ..Default::default() };
        Scanned::weighed(simd, Row::new(given.values, given.places, adjustments), 1.0, arena).ok()
    };
    let unadjusted = Some(prepared.row).filter(|scanned| scanned.row.adjustments.are_none());
    let row = (unadjusted.or_else(|| scan(None)).filter(|row| row.max <= ceiling))
        .or_else(|| scan(Some(ceiling)))
        .expect("adjustments unmask no token");
    let raw = if solved.is_softmax_of(&row) {
        *solved
    } else {
        Distribution::only_to_read(simd, candidates(simd, row, arena))
    };
    prepared.raw_log_total.map_or(raw, |total| raw.as_part_of(total))
}

/// Writes the whole distribution, if the caller has a place for it.
#[inline]
pub(super) fn write<S: Simd>(
    simd: S,
    q: &Detached<'_>,
    logits: &mut Logits<'_>,
    staged: Option<Staged<'_>>,
    adjustments: Adjustments<'_>,
) {
    let (source, target, form) = match &mut logits.buffer {
        Buffer::Read(_) => return,
        Buffer::Overwrite(values, form) => (None, values, *form),
        Buffer::Apart(values, destination, form) => (Some(*values), destination, *form),
    };
    let writer = Writer::new(q, target, form, adjustments);
    match logits.ids.zip(staged) {
        Some((ids, staged)) => writer.candidates(simd, target, ids, staged),
        None => writer.row(simd, source, target, Places::default(), logits.vocab),
    }
}

//! Finds enough of a grammar mask, for a host whose "is this token allowed?" is slow.
//!
//! Tokens are tested best first, in growing batches. The search ends when a leading top-k is full, or
//! when q is the same at three extremes: all of the untested tokens are allowed, none is, or only the best.
//! The last matters because a utility shares its weight out, so that one token alone gets more than it
//! would in company. The extremes prove something only for some recipes: see
//! [`Recipe::lies_between_extremes`].

use super::prepare::{self, Context};
use super::recipe::Recipe;
use super::sequence::SequenceState;
use super::solve::{self, solve};
use super::workspace::{Workspace, with_workspace};
use crate::error::{Fault, require_length};
use crate::output::Distribution;
use crate::row::{Adjustments, Edits, List, Logits, MASK_WORD_BITS, Row, Scanned, allows};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::{Level, Simd, dispatch};

const FIRST_BATCH: usize = 32;
/// Each round brings the number tested to this many times what it was.
const GROWTH: usize = 3;
/// The L1 distance at which the extremes count as the same: a fifth of the stated accuracy.
const SAME: f64 = 2e-5;

const FOOTPRINT: Footprint = Scanned::FOOTPRINT
    .then(Footprint::arrays::<u32>(3).one_in(MASK_WORD_BITS))
    .then(Footprint::arrays::<u32>(1))
    .then(BATCH_FOOTPRINT.or(COMPARISON_FOOTPRINT));
const BATCH_FOOTPRINT: Footprint =
    List::FOOTPRINT.then(TOP_K_FOOTPRINT).then(Footprint::arrays::<u8>(1));
const COMPARISON_FOOTPRINT: Footprint =
    Footprint::arrays::<f32>(1).then(prepare::FOOTPRINT).then(solve::FOOTPRINT);

/// Sets a flag other than 0 for each allowed token. The flags start as 0.
pub(crate) type Test<'t> = &'t mut dyn FnMut(&[u32], &mut [u8]) -> Result<(), Fault>;

/// `mask` is written only on success.
pub(crate) fn find_mask(
    recipe: &Recipe,
    sequence: &SequenceState,
    logits: &Logits<'_>,
    test: Test<'_>,
    mask: &mut [u32],
) -> Result<(), Fault> {
    logits.check()?;
    if logits.ids.is_some() {
        return Err(Fault::Argument(
            "a mask is found for a dense row; test a candidate list whole",
        ));
    }
    let (vocab, words) = (logits.vocab, logits.vocab.div_ceil(MASK_WORD_BITS));
    require_length("the mask to find", mask.len(), words)?;
    with_workspace(|Workspace { memory, editor, buffers }| {
        let arena = &mut memory.arena(FOOTPRINT, vocab)?;
        let (past, feedback) = (sequence.past(), sequence.state.feedback);
        let mut context = Context { recipe, past, feedback, vocab, buffers };
        let given = logits.given_row(&None);
        let edits = context.edits(&given, editor)?;
        let mut row = Unmasked { given, edits, context };
        let mut found = Found::new(logits.mask, vocab, arena);
        dispatch!(Level::active(), simd => search(simd, &mut row, logits.mask, &mut found, test, arena))?;
        mask[..words].copy_from_slice(found.allowed);
        Ok(())
    })
}

/// A row that can be solved under any mask.
struct Unmasked<'r> {
    given: Row<'r>,
    edits: Edits<'r>,
    context: Context<'r>,
}

/// What the tests have shown so far.
struct Found<'a> {
    allowed: &'a mut [u32],
    /// Allowed or untested.
    possible: &'a mut [u32],
    /// The allowed ones are the first `count`.
    ids: &'a mut [u32],
    count: usize,
}

fn search<S: Simd>(
    simd: S,
    row: &mut Unmasked<'_>,
    known: Option<&[u32]>,
    found: &mut Found<'_>,
    test: Test<'_>,
    arena: &mut Arena<'_>,
) -> Result<(), Fault> {
    let recipe = row.context.recipe;
    let ranked = Scanned::new(simd, row.under(known), arena)?;
    let mut reach = FIRST_BATCH;
    loop {
        let is_exhausted = found.test_best(simd, &ranked, reach, test, arena.scope())? < reach;
        if is_exhausted || recipe.best_tokens_for_q().is_some_and(|enough| found.count >= enough) {
            return if found.count > 0 { Ok(()) } else { Err(Fault::EmptySupport) };
        }
        if found.count > 0
            && recipe.lies_between_extremes()
            && extremes_agree(simd, row, found, arena.scope())?
        {
            return Ok(());
        }
        reach *= GROWTH;
    }
}

fn extremes_agree<S: Simd>(
    simd: S,
    row: &mut Unmasked<'_>,
    found: &Found<'_>,
    mut arena: Arena<'_>,
) -> Result<bool, Fault> {
    let (ids, with_none) = (&found.ids[..found.count], arena.take::<f32>(found.count));
    let probability = |q: &Distribution<'_, '_>, id| libm::exp(q.log_prob(simd, id).into());
    row.solve(simd, found.allowed, arena.scope(), &mut |q| {
        ids.iter().zip(&mut *with_none).for_each(|(&id, slot)| *slot = probability(q, id) as f32);
    })?;
    let agrees = |row: &mut Unmasked<'_>, mask: &[u32], arena: Arena<'_>| {
        let (mut moved, mut on_untested) = (0.0, 1.0);
        row.solve(simd, mask, arena, &mut |q| {
            for (&id, &before) in ids.iter().zip(&*with_none) {
                let now = probability(q, id);
                (moved, on_untested) = (moved + (now - f64::from(before)).abs(), on_untested - now);
            }
        })?;
        Ok::<_, Fault>(moved + on_untested <= SAME)
    };
    if !agrees(row, found.possible, arena.scope())? {
        return Ok(false);
    }

    let mask: &mut [u32] = arena.take(found.allowed.len());
    for (word, (possible, allowed)) in
        mask.iter_mut().zip(found.possible.iter().zip(&*found.allowed))
    {
        *word = possible & !allowed;
    }
    let untested =
        Scanned::new(simd, row.under(Some(mask)), &mut arena.scope()).map(|row| row.argmax(simd));
    let Ok(best) = untested else { return Ok(true) };
    mask.copy_from_slice(found.allowed);
    mask[best / MASK_WORD_BITS] |= 1 << (best % MASK_WORD_BITS);
    agrees(row, mask, arena)
}

impl<'r> Unmasked<'r> {
    fn under<'m>(&self, mask: Option<&'m [u32]>) -> Row<'m>
    where
        'r: 'm,
    {
        let adjustments = Adjustments { mask, edits: self.edits, ceiling: None };
        Row::new(self.given.values, self.given.places, adjustments)
    }

    #[inline(never)]
    fn solve<S: Simd>(
        &mut self,
        simd: S,
        mask: &[u32],
        mut arena: Arena<'_>,
        read: &mut dyn FnMut(&Distribution<'_, '_>),
    ) -> Result<(), Fault> {
        let (row, arena) = (self.under(Some(mask)), &mut arena);
        let mut prepared = self.context.prepare(simd, row, arena)?;
        read(&solve(simd, self.context.recipe, &mut prepared, None, false, arena)?.q);
        Ok(())
    }
}

impl<'a> Found<'a> {
    fn new(known: Option<&[u32]>, vocab: usize, arena: &mut Arena<'a>) -> Self {
        let words = vocab.div_ceil(MASK_WORD_BITS);
        let (allowed, possible) = (arena.take(words), arena.take(words));
        allowed.fill(0);
        match known {
            Some(known) => possible.copy_from_slice(&known[..words]),
            None => possible.fill(u32::MAX),
        }
        Self { allowed, possible, ids: arena.take(vocab), count: 0 }
    }

    /// Tests those of the best `reach` tokens that are untested. Returns `reach`, or how many the row has.
    fn test_best<S: Simd>(
        &mut self,
        simd: S,
        row: &Scanned<'_>,
        reach: usize,
        test: Test<'_>,
        mut arena: Arena<'_>,
    ) -> Result<usize, Fault> {
        let mut best = List::new(row.capacity(), &mut arena);
        top_k(simd, row, reach, &mut best, arena.scope());
        let mut untested = 0;
        for index in 0..best.len {
            let id = best.positions[index];
            best.positions[untested] = id;
            untested += usize::from(
                allows(self.possible, id as usize) && !allows(self.allowed, id as usize),
            );
        }
        let (tokens, flags) = (&best.positions[..untested], arena.take(untested));
        flags.fill(0);
        if untested > 0 {
            test(tokens, flags)?;
        }
        for (&id, &flag) in tokens.iter().zip(&*flags) {
            let (word, bit) = (id as usize / MASK_WORD_BITS, 1 << (id as usize % MASK_WORD_BITS));
            if flag == 0 {
                self.possible[word] &= !bit;
            } else {
                self.allowed[word] |= bit;
                self.ids[self.count] = id;
                self.count += 1;
            }
        }
        Ok(best.len)
    }
}

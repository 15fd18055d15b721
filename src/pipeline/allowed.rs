//! Finds enough of a grammar mask, for a host whose "is this token allowed?" is slow.
//!
//! Tokens are tested best first, in growing batches, until [`is_settled`] shows that the rest cannot matter.

use super::prepare::Context;
use super::recipe::Recipe;
use super::second;
use super::sequence::SequenceState;
use super::settled::{self, Found, Unmasked, is_settled};
use super::workspace::{Workspace, with_workspace};
use crate::adjust::AllowedTokens;
use crate::error::{Fault, require_length};
use crate::row::{List, Logits, MASK_WORD_BITS, Scanned, allows};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::{Level, Simd, dispatch};

const FIRST_BATCH: usize = 32;
/// Each round brings the number tested to this many times what it was.
const GROWTH: usize = 3;

const FOOTPRINT: Footprint = Scanned::FOOTPRINT
    .then(AllowedTokens::FOOTPRINT)
    .then(Footprint::arrays::<u32>(2).one_in(MASK_WORD_BITS))
    .then(Footprint::arrays::<u32>(1))
    .then(BATCH_FOOTPRINT.or(settled::FOOTPRINT));
const BATCH_FOOTPRINT: Footprint =
    List::FOOTPRINT.then(TOP_K_FOOTPRINT).then(Footprint::arrays::<u8>(1));

/// The host's test of some tokens. It sets each allowed token's flag, which starts as 0, to any other value.
pub(crate) type Test<'t> = &'t mut dyn FnMut(&[u32], &mut [u8]) -> Result<(), Fault>;

/// Finds enough of the grammar's mask to give this row the whole mask's q. `mask` is written only on success.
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
        let arena = &mut memory.arena(second::footprint_with(recipe, FOOTPRINT), vocab)?;
        let (past, feedback) = (sequence.past(), sequence.feedback);
        let mut context = Context { recipe, past, feedback, vocab, buffers, first_rule: None };
        let given = logits.given_row(&None);
        let edits = context.edits(&given, logits.bias, editor)?;
        let known = match recipe.allowed_tokens() {
            Some(allowed) => Some(allowed.narrow(logits.mask, &given, None, vocab, arena)?),
            None => logits.mask,
        };
        let mut row = Unmasked { logits, given, edits, context };
        let mut found = Found::new(known, vocab, arena);
        dispatch!(Level::active(), simd => search(simd, &mut row, known, &mut found, test, arena))?;
        mask[..words].copy_from_slice(found.allowed);
        Ok(())
    })
}

fn search<S: Simd>(
    simd: S,
    row: &mut Unmasked<'_>,
    known: Option<&[u32]>,
    found: &mut Found<'_>,
    test: Test<'_>,
    arena: &mut Arena<'_>,
) -> Result<(), Fault> {
    let ranked = Scanned::new(simd, row.under(known), arena)?;
    let mut reach = FIRST_BATCH;
    loop {
        let is_exhausted = found.test_best(simd, &ranked, reach, test, arena.scope())? < reach;
        if is_exhausted {
            return if found.count > 0 { Ok(()) } else { Err(Fault::EmptySupport) };
        }
        if is_settled(simd, row, found, arena.scope())? {
            return Ok(());
        }
        reach *= GROWTH;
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

    /// Asks the grammar about the untested tokens among the best `reach`. Returns `reach`, or the number of
    /// tokens in the row if that is less.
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

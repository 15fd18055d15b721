//! Writes a whole distribution in the caller's type and layout, over the logits or elsewhere.

use super::distribution::{Distribution, ToLogProb};
use crate::options::Form;
use crate::row::{
    Adjustments, BLOCK, BLOCK_VECTORS, BlockBuffer, Compact, Places, Row, Staged, Tokens, Values,
    ValuesMut,
};
use crate::simd::*;

/// A distribution without its borrow of the row, so that it can be written over that row.
pub(crate) struct Detached<'a> {
    /// `None` when the scores are the row's own adjusted logits.
    compact: Option<Compact<'a>>,
    to_log_prob: ToLogProb,
}

impl<'a> Distribution<'_, 'a> {
    #[inline]
    pub fn detach(&self) -> Detached<'a> {
        let compact = match self.scores {
            Tokens::Whole(_) => None,
            Tokens::Kept(compact) => Some(compact),
        };
        Detached { compact, to_log_prob: self.to_log_prob }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    compact: Option<&'a Compact<'a>>,
    to_log_prob: ToLogProb,
    form: Form,
    /// The lowest finite value of the caller's type. A finite ln q is raised to it, so that it stays finite.
    lowest: f32,
    /// The mask and the edits that the row was solved under.
    adjustments: Adjustments<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(
        answer: &'a Detached<'a>,
        target: &ValuesMut<'_>,
        form: Form,
        adjustments: Adjustments<'a>,
    ) -> Self {
        let (compact, to_log_prob) = (answer.compact.as_ref(), answer.to_log_prob);
        Self { compact, to_log_prob, form, lowest: target.lowest(), adjustments }
    }

    /// Writes an entry for each of a list of candidates, by way of the row that they were staged in.
    pub fn candidates<S: Simd>(
        &self,
        simd: S,
        target: &mut ValuesMut<'_>,
        ids: &[u32],
        staged: Staged<'_>,
    ) {
        let (len, Staged { logits, places, .. }) = (staged.logits.len(), staged);
        self.row(simd, None, &mut ValuesMut::F32(logits), places, len);
        for (index, &id) in ids.iter().enumerate() {
            target
                .set(index, logits.get(places.position_of(id)).copied().unwrap_or(self.nothing()));
        }
    }

    /// Writes the first `len` entries of `target`, and gives the rest no mass. With no `source`, the logits are
    /// read from `target` itself.
    #[simd]
    pub fn row<S: Simd>(
        self,
        simd: S,
        source: Option<Values<'_>>,
        target: &mut ValuesMut<'_>,
        places: Places<'_>,
        len: usize,
    ) {
        let (buffer, converted) = (&mut BlockBuffer::new(), &mut BlockBuffer::new().0);
        let Some(compact) = self.compact else {
            let mut done = 0;
            if let (None, ValuesMut::F32(values), true) =
                (source, &mut *target, self.adjustments.are_none())
            {
                done = len / BLOCK;
                for lanes in &mut values.as_chunks_mut().0[..done * BLOCK_VECTORS] {
                    self.convert(load(simd, lanes)).store_array(lanes);
                }
            }
            for index in done..len.div_ceil(BLOCK) {
                let logits = source.unwrap_or(target.shared()).first(len);
                let row = Row::new(logits, places, self.adjustments);
                for (lanes, slot) in row.block(simd, index, buffer).iter().zip(&mut *converted) {
                    self.convert(load(simd, lanes)).store_array(slot);
                }
                let start = index * BLOCK;
                target.set_run(start, &converted.as_flattened()[..BLOCK.min(len - start)]);
            }
            return target.fill_from(len, self.nothing());
        };
        target.fill_from(if compact.ids.len() == len { len } else { 0 }, self.nothing());
        for (ids, scores) in
            compact.ids.chunks(BLOCK).zip(vectors(compact.logits).chunks(BLOCK_VECTORS))
        {
            for (lanes, slot) in scores[..ids.len().div_ceil(LANES)].iter().zip(&mut *converted) {
                self.convert(load(simd, lanes)).store_array(slot);
            }
            let values = &converted.as_flattened()[..ids.len()];
            if (ids[ids.len() - 1] - ids[0]) as usize == ids.len() - 1 {
                target.set_run(places.position_of(ids[0]), values);
            } else {
                target.scatter(places, ids, values);
            }
        }
    }

    /// What a token with no mass gets.
    fn nothing(&self) -> f32 {
        match self.form {
            Form::LogProb => f32::NEG_INFINITY,
            Form::Prob => 0.0,
        }
    }

    #[inline(always)]
    fn convert<S: Simd>(&self, scores: f32x16<S>) -> f32x16<S> {
        let ln_q = self.to_log_prob.at_least(self.lowest, scores);
        match self.form {
            Form::LogProb => ln_q,
            Form::Prob => ln_q.exp(),
        }
    }
}

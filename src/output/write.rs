//! Writes a whole distribution in the caller's type and layout, over the logits or elsewhere.

use super::distribution::{Distribution, ToLogProb};
use crate::options::Form;
use crate::row::{
    Adjustments, BLOCK, Block, BlockBuffer, Compact, Places, Row, Staged, Tokens, Values, ValuesMut,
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

pub(crate) struct Writer<'a> {
    answer: &'a Detached<'a>,
    form: Form,
    /// A finite ln q must stay finite in the caller's type.
    lowest: f32,
    /// Those that the row was solved under.
    adjustments: Adjustments<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(
        answer: &'a Detached<'a>,
        target: &ValuesMut<'_>,
        form: Form,
        adjustments: Adjustments<'a>,
    ) -> Self {
        Self { answer, form, lowest: target.lowest(), adjustments }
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

    /// Writes a row that is padding from `len` on. With no `source`, it holds the logits itself.
    #[simd]
    pub fn row<S: Simd>(
        &self,
        simd: S,
        source: Option<Values<'_>>,
        target: &mut ValuesMut<'_>,
        places: Places<'_>,
        len: usize,
    ) {
        let buffer = &mut BlockBuffer::new();
        let Some(compact) = self.answer.compact else {
            for index in 0..len.div_ceil(BLOCK) {
                let logits = source.unwrap_or(target.shared()).first(len);
                Row::new(logits, places, self.adjustments).copy_block(simd, index, &mut buffer.0);
                self.convert(simd, &mut buffer.0);
                let start = index * BLOCK;
                target.set_run(start, &buffer.0.as_flattened()[..BLOCK.min(len - start)]);
            }
            return target.fill_from(len, self.nothing());
        };
        target.fill_from(0, self.nothing());
        for (index, ids) in compact.ids.chunks(BLOCK).enumerate() {
            compact.scanned.row.copy_block(simd, index, &mut buffer.0);
            self.convert(simd, &mut buffer.0);
            for (&id, &value) in ids.iter().zip(buffer.0.as_flattened()) {
                target.set(places.position_of(id), value);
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
    fn convert<S: Simd>(&self, simd: S, scores: &mut Block) {
        for lanes in scores {
            let ln_q = self.answer.to_log_prob.of_vector(load(simd, lanes));
            let converted = match self.form {
                Form::LogProb => ln_q.simd_ge(f32::MIN).select(ln_q.max(self.lowest), ln_q),
                Form::Prob => ln_q.exp(),
            };
            converted.store_array(lanes);
        }
    }
}

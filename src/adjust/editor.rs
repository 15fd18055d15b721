//! Gathers the adjustments' changes into the edits of one row, which stays as the caller has it.

use super::change::Change;
use crate::error::{Fault, reset};
use crate::row::{BLOCK, Edit, Edits, Places, Values};

/// Reused from row to row.
#[derive(Default)]
pub(crate) struct Editor {
    edits: Vec<Edit>,
    earlier: Vec<Edit>,
    block_starts: Vec<u32>,
}

impl Editor {
    pub fn clear(&mut self) {
        self.edits.clear();
    }

    /// Applies `changes` after those so far. A token that the row does not hold is passed over.
    pub fn apply(
        &mut self,
        changes: &[Change],
        values: Values<'_>,
        places: Places<'_>,
    ) -> Result<(), Fault> {
        debug_assert!(changes.is_sorted_by_key(|change| change.token));
        let len = values.len();
        reset(&mut self.earlier, self.edits.len())?;
        self.earlier.extend_from_slice(&self.edits);
        reset(&mut self.edits, len.min(self.earlier.len() + changes.len()))?;
        let mut earlier = self.earlier.iter().copied().peekable();
        for change in changes {
            let position = places.position_of(change.token);
            if position >= len {
                continue;
            }
            while let Some(edit) = earlier.next_if(|edit| (edit.position as usize) < position) {
                self.edits.push(edit);
            }
            // Only a row's own bias can name a token twice running.
            let edited = (earlier.next_if(|edit| edit.position as usize == position))
                .or_else(|| self.edits.pop_if(|edit| edit.position as usize == position));
            let Edit { logit, highest, .. } = edited.unwrap_or_else(|| {
                let given = values.get(position);
                Edit { position: 0, logit: given, highest: given }
            });
            let logit = change.of(logit);
            self.edits.push(Edit { position: position as u32, logit, highest: highest.max(logit) });
        }
        self.edits.extend(earlier);
        Ok(())
    }

    /// The edits so far, with an index of where each block's start.
    #[inline]
    pub fn finish(&mut self, vocab: usize) -> Result<Edits<'_>, Fault> {
        debug_assert!(self.edits.is_sorted_by(|a, b| a.position < b.position));
        let Some(last) = self.edits.last() else { return Ok(Edits::default()) };
        // A running count has no branch to mispredict, as a search for each block's start would.
        reset(&mut self.block_starts, vocab.div_ceil(BLOCK) + 1)?;
        self.block_starts.resize(last.position as usize / BLOCK + 2, 0);
        for (through, edit) in (1..).zip(&self.edits) {
            self.block_starts[edit.position as usize / BLOCK + 1] = through;
        }
        let mut start = 0;
        for slot in &mut self.block_starts {
            start = start.max(*slot);
            *slot = start;
        }
        Ok(Edits { edits: &self.edits, block_starts: &self.block_starts })
    }
}

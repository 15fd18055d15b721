//! Which token each position of a row holds. Ids always ascend with positions.

/// By default a position is the token's id. A packed row holds only some *runs* of 2^`shift`
/// neighbouring ids, end to end.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Places<'a> {
    /// Each run's first id divided by the run length, ascending.
    runs: Option<&'a [u32]>,
    shift: u32,
}

impl<'a> Places<'a> {
    pub fn packed(runs: &'a [u32], shift: u32) -> Self {
        debug_assert!(runs.is_sorted_by(|a, b| a < b));
        Self { runs: Some(runs), shift }
    }

    #[inline]
    pub fn is_packed(&self) -> bool {
        self.runs.is_some()
    }

    #[inline]
    pub fn id_at(&self, position: usize) -> u32 {
        let within = position as u32;
        self.runs.map_or(within, |runs| {
            runs[position >> self.shift] << self.shift | self.within_run(within)
        })
    }

    /// The token's position. That lies past the end of the row if the row does not hold the token.
    #[inline]
    pub fn position_of(&self, id: u32) -> usize {
        let Some(runs) = self.runs else { return id as usize };
        let run = runs.binary_search(&(id >> self.shift));
        run.map_or(usize::MAX, |run| run << self.shift | self.within_run(id) as usize)
    }

    #[inline]
    fn within_run(&self, index: u32) -> u32 {
        index & ((1 << self.shift) - 1)
    }
}

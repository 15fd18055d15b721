//! Rows that lie a stride apart, or wherever a pointer for each says.

use super::memory::{Grid, slice};
use crate::error::Fault;

/// Where rows of some type lie.
pub(super) enum Layout<'a, T> {
    Strided(Grid<T>),
    /// Each has passed [`Grid::new`] for its row's length, or is NULL for a row that is left out.
    Scattered(&'a [*const T]),
}

// SAFETY: as for a grid: it only computes addresses, and each use of one answers for sharing.
unsafe impl<T> Sync for Layout<'_, T> {}

impl<'a, T> Layout<'a, T> {
    /// # Safety
    /// `starts` holds `rows` pointers for `'a`.
    pub unsafe fn scattered(
        name: &'static str,
        starts: *const *const T,
        rows: usize,
        len: &dyn Fn(usize, *const T) -> usize,
    ) -> Result<Self, Fault> {
        // SAFETY: the caller's promise.
        let starts = unsafe { slice(name, starts, rows) }?;
        for (index, &start) in starts.iter().enumerate() {
            let len = len(index, start);
            Grid::new(name, start, 1, len, len).map_err(|_| Fault::Named {
                name,
                problem: "holds a NULL or misaligned pointer, or too long a row",
            })?;
        }
        Ok(Self::Scattered(starts))
    }

    /// The grid that holds a row of `len` entries, and its index there. `None` if the row is left out.
    pub fn find(&self, index: usize, len: usize) -> Option<(Grid<T>, usize)> {
        match self {
            Self::Strided(grid) => Some((*grid, index)),
            Self::Scattered(starts) => {
                Some((Grid::new("a row", starts[index], 1, len, len).ok()?, 0))
            }
        }
    }

    /// # Safety
    /// As for [`Grid::row`].
    pub unsafe fn row(&self, index: usize, len: usize) -> Option<&'a [T]> {
        // SAFETY: the caller's promise.
        self.find(index, len).map(|(grid, index)| &unsafe { grid.row(index) }[..len])
    }
}

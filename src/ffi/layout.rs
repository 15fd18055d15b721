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

    /// Whether two rows share a byte. Row `index` has `len(index)` entries.
    pub fn overlaps_itself(&self, len: &dyn Fn(usize) -> usize) -> bool {
        /// This many rows are sorted at a time, on the stack, since a call may not allocate.
        const GROUP: usize = 256;
        let Self::Scattered(rows) = self else { return false };
        let bytes_from = |first: usize| {
            let bytes = move |index: usize| {
                let start = rows[index].addr() as u64;
                start..start + (len(index) * size_of::<T>()) as u64
            };
            (first..rows.len()).map(bytes)
        };
        (0..rows.len()).step_by(GROUP).any(|first| {
            let (mut starts, mut ends, mut count) = ([0; GROUP], [0; GROUP], 0);
            for bytes in bytes_from(first).take(GROUP).filter(|bytes| !bytes.is_empty()) {
                (starts[count], ends[count]) = (bytes.start, bytes.end);
                count += 1;
            }
            let (starts, ends) = (&mut starts[..count], &mut ends[..count]);
            starts.sort_unstable();
            ends.sort_unstable();
            ends.iter().zip(starts.iter().skip(1)).any(|(end, next_start)| end > next_start)
                || bytes_from(first + GROUP).filter(|bytes| !bytes.is_empty()).any(|later| {
                    let before_its_end = starts.partition_point(|&start| start < later.end);
                    ends[..before_its_end].last().is_some_and(|&end| end > later.start)
                })
        })
    }

    /// # Safety
    /// As for [`Grid::row`].
    pub unsafe fn row(&self, index: usize, len: usize) -> Option<&'a [T]> {
        // SAFETY: the caller's promise.
        self.find(index, len).map(|(grid, index)| &unsafe { grid.row(index) }[..len])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_share_an_entry_are_found_however_far_apart_they_are_listed() {
        let memory = [0f32; 2400];
        let apart = Vec::from_iter((0..600).map(|row| &raw const memory[row * 7 % 600 * 4]));
        assert!(!Layout::Scattered(&apart).overlaps_itself(&|_| 4));
        for (one, other) in [(0, 1), (3, 255), (255, 256), (599, 2), (2, 599)] {
            let mut rows = apart.clone();
            rows[one] = rows[other].wrapping_add(1);
            let overlaps_with = |entries| {
                Layout::Scattered(&rows)
                    .overlaps_itself(&|row| if row == one { entries } else { 4 })
            };
            assert!(overlaps_with(1) && !overlaps_with(0), "{one} and {other}");
        }
    }
}

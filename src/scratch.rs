//! Each thread's working memory: one allocation, sized for the worst row of a vocabulary, so that
//! no later row allocates. It comes zeroed from the system, and pages that no row reaches are
//! never made resident.

use std::cell::Cell;

use bytemuck::Pod;

use crate::error::Fault;
use crate::row::EditBuffers;

const CACHE_LINE: usize = 64;

/// The deepest use is mirror ascent with a custom term on a full candidate list: 4 for the staged
/// row, 8 for the support, 4 for the scores, 44 for the solver, and under 1 for the scans.
const BYTES_PER_TOKEN: usize = 62;

/// Covers the padding of every array to whole blocks.
const FIXED_BYTES: usize = 48 << 10;

#[derive(Default)]
struct Scratch {
    memory: Box<[u64]>,
    edits: EditBuffers,
}

thread_local! {
    static SCRATCH: Cell<Option<Scratch>> = const { Cell::new(None) };
}

/// Lends this thread's scratch to `work`. A nested call (from a custom regulariser) or one during
/// the thread's teardown finds none, and makes its own.
pub(crate) fn with_scratch<T>(
    vocab: usize,
    work: impl FnOnce(Arena<'_>, &mut EditBuffers) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let words = (vocab * BYTES_PER_TOKEN + FIXED_BYTES).div_ceil(size_of::<u64>());
    if scratch.memory.len() < words {
        scratch.memory = Box::default();
        scratch.memory = bytemuck::try_zeroed_slice_box(words).map_err(|()| Fault::OutOfMemory)?;
    }
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut scratch.memory);
    let misalignment = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(Arena { free: &mut bytes[misalignment..] }, &mut scratch.edits);
    let _ = SCRATCH.try_with(|slot| slot.set(Some(scratch)));
    result
}

/// Hands out cache-aligned arrays. They hold whatever an earlier row left in them.
pub(crate) struct Arena<'a> {
    free: &'a mut [u8],
}

impl<'a> Arena<'a> {
    #[inline]
    pub fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        let bytes = len * size_of::<T>();
        let free = std::mem::take(&mut self.free);
        let (taken, rest) = free.split_at_mut(bytes.next_multiple_of(CACHE_LINE));
        self.free = rest;
        bytemuck::cast_slice_mut(&mut taken[..bytes])
    }

    /// An arena for temporaries, whose arrays are free again once it is dropped.
    #[inline]
    pub fn scope(&mut self) -> Arena<'_> {
        Arena { free: self.free }
    }
}

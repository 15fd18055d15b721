//! A row's working memory: one allocation, sized for the worst row of a vocabulary, so that no later
//! row allocates. It comes zeroed from the system, and pages that no row reaches are never made
//! resident.

use bytemuck::Pod;

use crate::error::Fault;

const CACHE_LINE: usize = 64;

/// Covers the padding of every array to whole blocks, and the few small arrays whose size does not
/// follow the row.
const FIXED_BYTES: usize = 48 << 10;

/// The most scratch that a stage takes, in bits for each token of the row. Each stage declares its
/// own beside its code, from those of the stages that it calls.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    /// What is still in use when the stage returns.
    kept: usize,
    peak: usize,
}

impl Footprint {
    pub const NONE: Self = Self { kept: 0, peak: 0 };

    /// `count` arrays, with a `T` for each token.
    pub const fn arrays<T>(count: usize) -> Self {
        let bits = 8 * count * size_of::<T>();
        Self { kept: bits, peak: bits }
    }

    /// The footprint if the stage has only one entry for every `tokens` tokens of the row.
    pub const fn one_in(self, tokens: usize) -> Self {
        Self { kept: self.kept.div_ceil(tokens), peak: self.peak.div_ceil(tokens) }
    }

    /// This stage, and then `next`.
    pub const fn then(self, next: Self) -> Self {
        Self { kept: self.kept + next.kept, peak: larger(self.peak, self.kept + next.peak) }
    }

    /// This stage or `other`.
    pub const fn or(self, other: Self) -> Self {
        Self { kept: larger(self.kept, other.kept), peak: larger(self.peak, other.peak) }
    }

    /// This stage inside an [`Arena::scope`].
    pub const fn scoped(self) -> Self {
        Self { kept: 0, ..self }
    }
}

const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// The allocation behind an arena. It only grows.
#[derive(Default)]
pub(crate) struct Memory(Vec<u64>);

impl Memory {
    #[inline]
    pub fn arena(&mut self, footprint: Footprint, tokens: usize) -> Result<Arena<'_>, Fault> {
        debug_assert!(footprint.kept <= footprint.peak);
        let words = (tokens * footprint.peak.div_ceil(8) + FIXED_BYTES).div_ceil(size_of::<u64>());
        if self.0.len() < words {
            *self = Self::default();
            self.0 = bytemuck::try_zeroed_vec(words).map_err(|()| Fault::OutOfMemory)?;
        }
        // A row gets only what was declared, so a footprint that is too small cannot hide behind an
        // earlier, larger row.
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0[..words]);
        let misalignment = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(Arena { free: &mut bytes[misalignment..] })
    }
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
        debug_assert!(free.as_ptr().addr().is_multiple_of(CACHE_LINE));
        debug_assert!(bytes <= free.len(), "a stage took more than its `Footprint` declares");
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

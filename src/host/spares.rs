//! Large buffers that calls borrow in turn. There are only as many as calls have ever overlapped, and
//! a new thread finds one that is already warm.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, TryLockError};

/// A call that finds this many others under way makes a buffer for itself alone.
const SLOTS: usize = 512;

thread_local! {
    /// The slot that this thread had last, whose buffer is likely to be in its core's cache.
    static LAST_SLOT: Cell<usize> = const { Cell::new(0) };
}

/// Neighbouring slots do not share a cache line.
#[repr(align(128))]
struct Slot<T>(Mutex<T>);

impl<T> Slot<T> {
    /// Locks the slot if it is free. It never waits: the holder may be this very thread, in a callback, or be
    /// gone after `fork`.
    #[inline]
    fn claim(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

/// While it is empty, it is all zeros, and so takes no room in the library's file.
pub(crate) struct Spares<T>([Slot<Option<Box<T>>>; SLOTS]);

impl<T> Spares<T> {
    pub const fn new() -> Self {
        Self([const { Slot(Mutex::new(None)) }; SLOTS])
    }

    /// A slot that no other call is using, which is empty until a borrower fills it.
    #[inline]
    pub fn borrow(&self) -> Option<MutexGuard<'_, Option<Box<T>>>> {
        self.0[LAST_SLOT.get()].claim().or_else(|| {
            let mut slots = self.0.iter().enumerate();
            slots.find_map(|(index, slot)| slot.claim().inspect(|_| LAST_SLOT.set(index)))
        })
    }

    /// Frees every buffer that is not in use.
    pub fn clear(&self) {
        self.0.iter().filter_map(Slot::claim).for_each(|mut slot| *slot = None);
    }
}

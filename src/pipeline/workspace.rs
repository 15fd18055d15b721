//! The memory that a row is solved in, which calls borrow from one another.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::adjust::{Buffers, Editor};
use crate::host::loader;
use crate::host::spares::Spares;
use crate::scratch::Memory;

#[derive(Default)]
pub(super) struct Workspace {
    pub memory: Memory,
    pub editor: Editor,
    pub buffers: Buffers,
}

static WORKSPACES: Spares<Workspace> = Spares::new();

#[inline]
pub(super) fn with_workspace<T>(work: impl FnOnce(&mut Workspace) -> T) -> T {
    let (mut slot, mut own) = (WORKSPACES.borrow(), None);
    work(slot.as_deref_mut().unwrap_or(&mut own).get_or_insert_with(first_use))
}

#[cold]
fn first_use() -> Box<Workspace> {
    extern "C" fn free_all() {
        WORKSPACES.clear();
    }
    // A `Once` would make a forked child wait for a thread that is gone.
    static WILL_BE_FREED: AtomicBool = AtomicBool::new(false);
    if !WILL_BE_FREED.swap(true, Relaxed) {
        loader::at_unload(free_all);
    }
    Box::default()
}

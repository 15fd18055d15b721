//! The library's own thread pool, started by the first batch that can use it.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{headroom, loader};

/// The memory that must be free before the pool starts: enough for the queues of a thousand threads. Their
/// stacks are not counted, since rayon reports a failure to get one.
const BYTES_TO_START: usize = 8 << 20;

/// The process that started the pool, and the pool if it has more than one core. Threads do not
/// survive `fork`, so a child leaves its parent's pool alone and starts its own.
static POOL: RwLock<Option<(u32, Option<&'static ThreadPool>)>> = RwLock::new(None);

/// Hands each item to `work`, on up to `threads` threads.
pub(crate) fn for_each<T>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) + Sync,
) {
    let Some(pool) = (threads > 1).then(pool).flatten() else { return items.for_each(work) };
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    let drain = || std::iter::from_fn(next).for_each(&work);
    pool.install(|| fan_out(threads.min(pool.current_num_threads()), &drain));
}

/// How many of `threads` would really run. It may start the pool.
pub(crate) fn usable(threads: usize) -> usize {
    (threads > 1).then(pool).flatten().map_or(1, |pool| threads.min(pool.current_num_threads()))
}

/// A panic under a lock reaches the caller anyway, so poisoning has nothing to add.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fan_out(threads: usize, work: &(dyn Fn() + Sync)) {
    if threads > 1 {
        rayon::join(|| fan_out(threads / 2, work), || fan_out(threads.div_ceil(2), work));
    } else {
        work();
    }
}

/// This process's pool, which it starts if need be. It never waits for the lock: after `fork`, whoever held it
/// may be gone.
fn pool() -> Option<&'static ThreadPool> {
    let process = std::process::id();
    let own = |entry: &Option<(u32, _)>| entry.filter(|(owner, _)| *owner == process);
    if let Some((_, pool)) = own(&*POOL.try_read().ok()?) {
        return pool;
    }
    let mut entry = POOL.try_write().ok()?;
    if own(&entry).is_none() {
        headroom::require(BYTES_TO_START).ok()?;
        loader::stay_loaded();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let builder =
            ThreadPoolBuilder::new().num_threads(cores).thread_name(|index| format!("csx-{index}"));
        let pool = if cores > 1 { builder.build().ok() } else { None };
        *entry = Some((process, pool.map(|pool| &*Box::leak(Box::new(pool)))));
    }
    entry.and_then(|(_, pool)| pool)
}

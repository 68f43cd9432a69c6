//! A private thread pool. rayon's global one would hang in a forked child.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::share::share;
use super::{FloatMode, threads};
use crate::error::Result;
use crate::per_process::{PerProcess, lock};
use crate::{call, os, settings};

static POOL: PerProcess<Option<Arc<ThreadPool>>> = PerProcess::new();
/// For calls that follow `OMP_NUM_THREADS`. In a larger pool they would keep more threads awake.
static OPENMP_POOL: PerProcess<Option<Arc<ThreadPool>>> = PerProcess::new();

/// Sets the number of threads for later jobs; 0 goes back to the default.
pub fn set_threads(count: usize) {
    settings::set_threads(count);
    *OPENMP_POOL.lock() = None;
    if settings::threads() == 1 {
        *POOL.lock() = None;
    }
}

/// For a caller that has time now, and will have work for them later.
pub fn start_threads() {
    pool();
}

/// Does every task, on the calling thread and as many others as help. A lone task wakes nobody.
pub fn for_each<Task: Send>(
    tasks: impl IntoIterator<Item = Task, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(Task) + Sync,
) {
    let tasks = tasks.into_iter();
    // The first count of the processors reads several files.
    let helpers = if tasks.len() > 1 { tasks.len().min(threads()) - 1 } else { 0 };
    let queue = Mutex::new(tasks);
    let next = || lock(&queue).next();
    with_helpers(helpers, &|| {
        while let Some(task) = next() {
            work(task);
        }
    });
}

/// As [`for_each`], for tasks that can fail. After a failure, no further task starts.
pub fn try_for_each<Task: Send>(
    tasks: impl IntoIterator<Item = Task, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(Task) -> Result<()> + Sync,
) -> Result<()> {
    let failure = OnceLock::new();
    for_each(tasks, |task| {
        if let Some(Err(error)) = failure.get().is_none().then(|| work(task)) {
            let _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// `0..len` cut into `parts` ranges whose lengths differ by one at most.
pub fn split_evenly(
    len: usize,
    parts: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let start = move |part: usize| len / parts * part + part.min(len % parts);
    (0..parts).map(move |part| start(part)..start(part + 1))
}

fn with_helpers(helpers: usize, work: &(dyn Fn() + Sync)) {
    match (helpers > 0).then(pool).flatten() {
        None => work(),
        Some(pool) => share(&pool, helpers, work),
    }
}

/// `None` if there are to be no workers, or the system refuses them; the caller then works alone.
///
/// Its size follows the process's setting and not the call's. Otherwise, two calls that have read
/// different counts would rebuild it in turn.
fn pool() -> Option<Arc<ThreadPool>> {
    let (pool, threads) = match call::openmp_threads() {
        Some(threads) => (&OPENMP_POOL, threads),
        None => (&POOL, settings::threads()),
    };
    let workers = Some(threads - 1).filter(|&workers| workers > 0)?;
    let mut pool = pool.lock();
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() != workers) {
        // New threads may inherit this one's floating-point mode.
        let _mode = FloatMode::ieee();
        *pool = os::with_signals_blocked(|| start_pool(workers)).map(Arc::new);
    }
    pool.clone()
}

/// Starting a thread takes as long as a small job, so the workers start each other.
fn start_pool(workers: usize) -> Option<ThreadPool> {
    let mut unstarted = Vec::new();
    let builder = ThreadPoolBuilder::new().num_threads(workers).start_handler(os::worker_start());
    let keep = |worker| {
        unstarted.push(worker);
        Ok(())
    };
    let pool = builder.spawn_handler(keep).build().ok()?;
    start_halves(unstarted).then_some(pool)
}

/// Whether any thread has started. Nobody waits for one that the system refuses.
fn start_halves(mut workers: Vec<ThreadBuilder>) -> bool {
    let upper = workers.split_off(workers.len() / 2);
    start_first(upper) | start_first(workers)
}

/// It starts the rest.
fn start_first(mut workers: Vec<ThreadBuilder>) -> bool {
    let Some(first) = workers.pop() else { return false };
    let thread = thread::Builder::new().name(format!("recore-{}", first.index()));
    let start = move || {
        start_halves(workers);
        first.run();
    };
    thread.spawn(start).is_ok()
}

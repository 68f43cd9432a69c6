//! A private thread pool. rayon's global one would hang in a forked child.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, ptr, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::{FloatMode, crew};
use crate::error::Result;
use crate::per_process::{PerProcess, lock};

/// More threads than this only cost memory.
const MAX_THREADS: usize = 1024;

/// What `set_threads` was last given.
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);
/// Found anew in a forked child, which may have pinned itself to other CPUs.
static DEFAULT_THREADS: PerProcess<Option<usize>> = PerProcess::new();
static POOL: PerProcess<Option<Arc<ThreadPool>>> = PerProcess::new();

/// Threads that a job may use, the caller's included.
pub fn threads() -> usize {
    match CHOSEN_THREADS.load(Ordering::Relaxed) {
        0 => *DEFAULT_THREADS.lock().get_or_insert_with(default_threads),
        chosen => chosen,
    }
}

/// Sets the number of threads for later jobs; 0 goes back to the default.
pub fn set_threads(count: usize) {
    CHOSEN_THREADS.store(count.min(MAX_THREADS), Ordering::Relaxed);
    *DEFAULT_THREADS.lock() = None;
    if threads() == 1 {
        *POOL.lock() = None;
    }
}

/// `RECORE_NUM_THREADS`, or else what the affinity mask and the container's quota allow.
fn default_threads() -> usize {
    let asked = env::var("RECORE_NUM_THREADS").ok().and_then(|value| value.parse().ok());
    asked.or(thread::available_parallelism().ok()).map_or(1, NonZero::get).min(MAX_THREADS)
}

/// Does every task, on the calling thread and as many others as help. A lone task wakes nobody.
pub fn for_each<Task: Send>(
    tasks: impl IntoIterator<Item = Task, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(Task) + Sync,
) {
    let tasks = tasks.into_iter();
    let helpers = tasks.len().min(threads()).saturating_sub(1);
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
        Some(pool) => crew::share(&pool, helpers, work),
    }
}

/// `None` if the system refuses us threads; the caller then works alone.
fn pool() -> Option<Arc<ThreadPool>> {
    let workers = (threads() - 1).max(1);
    let mut pool = POOL.lock();
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() != workers) {
        let builder = ThreadPoolBuilder::new()
            .num_threads(workers)
            .thread_name(|index| format!("recore-{index}"));
        *pool = with_clean_thread_state(|| builder.build()).ok().map(Arc::new);
    }
    pool.clone()
}

/// New threads inherit their maker's signal mask and floating-point mode. Ours must never run the
/// host's signal handlers, so they are born with signals blocked.
fn with_clean_thread_state<R>(spawn: impl FnOnce() -> R) -> R {
    let _mode = FloatMode::ieee();
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked`, and `pthread_sigmask` does `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // Faults stay deliverable: a host may map pages lazily from its own handler.
        libc::sigdelset(blocked.as_mut_ptr(), libc::SIGSEGV);
        libc::sigdelset(blocked.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

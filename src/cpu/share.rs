//! Shares some work with a pool's threads, without ever waiting for one to wake.
//!
//! Waking a thread can take as long as a small job. A rayon scope would wait for every helper to
//! start, and then put the caller to sleep, to be woken in turn.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, Yield};

use super::split_evenly;
use crate::call::{self, Call};
use crate::per_process::lock;

/// How long an idle thread spins before it sleeps. A job's next step seldom takes longer to come.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// A thread that polls while it waits sleeps this share of the time so far, up to `LONGEST_SLEEP`.
const SLEEP_DIVISOR: u32 = 64;
const LONGEST_SLEEP: Duration = Duration::from_millis(5);
/// Each thread wakes this many others, so that none spends long on it.
const FAN_OUT: usize = 6;

type Work<'a> = &'a (dyn Fn() + Sync);

struct Shared {
    /// Helpers hold it for reading while they work. The owner ends the sharing by writing `None`.
    work: RwLock<Option<Work<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Runs `work` here, and on up to `helpers` other threads that come in time.
pub fn share(pool: &ThreadPool, helpers: usize, work: Work) {
    call::with(|call| {
        let in_call = || call.enter(work);
        // SAFETY: `Join` takes the reference back before this closure ends, also in a panic.
        let lent = unsafe { std::mem::transmute::<Work, Work<'static>>(&in_call) };
        let shared = Arc::new(Shared { work: RwLock::new(Some(lent)), panic: Mutex::new(None) });
        let join = Join { shared: &shared, call };
        helper_tasks(&shared, helpers).for_each(|task| pool.spawn(task));
        work();
        drop(join);
        if let Some(panic) = lock(&shared.panic).take() {
            resume_unwind(panic);
        }
    });
}

/// A few tasks, which between them start `helpers` in all.
fn helper_tasks(
    shared: &Arc<Shared>,
    helpers: usize,
) -> impl Iterator<Item = impl FnOnce() + Send + use<>> {
    split_evenly(helpers, helpers.min(FAN_OUT)).map(|group| {
        let shared = Arc::clone(shared);
        move || help(&shared, group.len() - 1)
    })
}

fn help(shared: &Arc<Shared>, others: usize) {
    // Wakes the others even if this work is over, so that they are ready for the job's next step.
    helper_tasks(shared, others).for_each(rayon_core::spawn);
    if let Ok(Some(work)) = shared.work.try_read().as_deref()
        && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
    {
        *lock(&shared.panic) = Some(panic);
    }
    spin_for_more_work();
}

fn spin_for_more_work() {
    thread_local! {
        static IDLE_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    // The tasks that this loop runs call this function again. Such a call only restarts the clock.
    if IDLE_SINCE.replace(Some(Instant::now())).is_none() {
        while IDLE_SINCE.get().is_some_and(|since| since.elapsed() < SPIN_TIME) {
            if rayon_core::yield_now() != Some(Yield::Executed) {
                pause();
            }
        }
        IDLE_SINCE.set(None);
    }
}

/// A few microseconds that leave the core to its other hardware thread, or to any that wants to run.
fn pause() {
    (0..32).for_each(|_| std::hint::spin_loop());
    thread::yield_now();
}

/// When dropped, waits for the helpers that have begun, and turns away any that come later.
struct Join<'a> {
    shared: &'a Shared,
    call: &'a Call,
}

impl Drop for Join<'_> {
    fn drop(&mut self) {
        let start = Instant::now();
        let work = loop {
            match self.shared.work.try_write() {
                Ok(work) => break Ok(work),
                Err(TryLockError::Poisoned(poisoned)) => break Err(poisoned),
                Err(TryLockError::WouldBlock) if start.elapsed() < SPIN_TIME => pause(),
                Err(TryLockError::WouldBlock) => {
                    let Some(poll) = self.call.poll() else { break self.shared.work.write() };
                    poll();
                    thread::sleep((start.elapsed() / SLEEP_DIVISOR).min(LONGEST_SLEEP));
                }
            }
        };
        *work.unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    /// Runs `here` on this thread, and `on_helper` on each of three others at the same time.
    fn with_helpers(here: impl Fn() + Sync, on_helper: impl Fn() + Sync) {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let (caller, everyone) = (thread::current().id(), Barrier::new(4));
        share(&pool, 3, &|| {
            everyone.wait();
            if thread::current().id() == caller { here() } else { on_helper() }
        });
    }

    #[test]
    fn a_helper_s_panic_reaches_the_caller() {
        let panic = catch_unwind(|| with_helpers(|| (), || panic!("a helper failed"))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"a helper failed"));
    }

    #[test]
    fn helpers_see_the_settings_that_their_call_has_read() {
        Call::default().enter(|| {
            let threads = call::threads();
            crate::settings::set_threads(threads + 1);
            let check = || assert_eq!(call::threads(), threads);
            with_helpers(check, check);
            crate::settings::set_threads(0);
        });
    }

    #[test]
    fn a_helper_s_write_counts_for_its_call() {
        let call = Call::default();
        call.enter(|| with_helpers(|| (), call::note_write));
        assert!(call.wrote());
    }

    #[test]
    fn a_caller_that_only_waits_still_polls() {
        static POLLED: AtomicBool = AtomicBool::new(false);
        let await_poll = || {
            let start = Instant::now();
            while !POLLED.load(Relaxed) {
                assert!(start.elapsed() < Duration::from_secs(60), "the caller never polled");
                thread::sleep(Duration::from_millis(1));
            }
        };
        Call::default().enter(|| {
            call::set_poll(|| POLLED.store(true, Relaxed));
            with_helpers(|| (), await_poll);
        });
    }
}

//! Gets a pool's threads to join in some work, without ever waiting for one to wake.
//!
//! Waking a thread can take as long as a small job. A rayon scope would wait for every helper to turn
//! up, and then put the caller to sleep, to be woken in turn.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, Yield};

use super::split_evenly;
use crate::per_process::lock;

/// How long a thread stays awake with nothing to do. The next step of a job seldom takes longer to come.
const PATIENCE: Duration = Duration::from_micros(500);
/// Each thread wakes this many others, so that none spends long on it.
const FAN_OUT: usize = 6;

type Work<'a> = &'a (dyn Fn() + Sync);

struct Offer {
    /// Helpers hold it for reading while they work, and the caller withdraws it by writing `None`.
    work: RwLock<Option<Work<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Runs `work` here, and on up to `helpers` other threads that come in time.
pub fn share(pool: &ThreadPool, helpers: usize, work: Work) {
    // SAFETY: `Withdrawal` takes the reference back before this function ends, also in a panic.
    let lent = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(lent)), panic: Mutex::new(None) });
    let withdrawal = Withdrawal(&offer);
    recruits(&offer, helpers).for_each(|recruit| pool.spawn(recruit));
    work();
    drop(withdrawal);
    if let Some(panic) = lock(&offer.panic).take() {
        resume_unwind(panic);
    }
}

fn recruits(
    offer: &Arc<Offer>,
    helpers: usize,
) -> impl Iterator<Item = impl FnOnce() + Send + use<>> {
    split_evenly(helpers, helpers.min(FAN_OUT)).map(|team| {
        let offer = Arc::clone(offer);
        move || help(&offer, team.len() - 1)
    })
}

fn help(offer: &Arc<Offer>, others: usize) {
    // Even if it is too late for this offer: the others are then awake for the next.
    recruits(offer, others).for_each(rayon_core::spawn);
    if let Ok(Some(work)) = offer.work.try_read().as_deref()
        && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
    {
        *lock(&offer.panic) = Some(panic);
    }
    linger();
}

fn linger() {
    thread_local! {
        static IDLE_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    // Work taken up below ends here too, and only renews the wait.
    if IDLE_SINCE.replace(Some(Instant::now())).is_none() {
        while IDLE_SINCE.get().is_some_and(|since| since.elapsed() < PATIENCE) {
            if rayon_core::yield_now() != Some(Yield::Executed) {
                rest();
            }
        }
        IDLE_SINCE.set(None);
    }
}

/// A few microseconds that leave the core to its other hardware thread, or to any that wants to run.
fn rest() {
    (0..32).for_each(|_| std::hint::spin_loop());
    thread::yield_now();
}

struct Withdrawal<'a>(&'a Offer);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let start = Instant::now();
        let work = loop {
            match self.0.work.try_write() {
                Ok(work) => break Ok(work),
                Err(TryLockError::WouldBlock) if start.elapsed() < PATIENCE => rest(),
                Err(_) => break self.0.work.write(),
            }
        };
        *work.unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_helper_s_panic_reaches_the_caller() {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
        let (caller, everyone) = (thread::current().id(), Barrier::new(6));
        let work = || {
            everyone.wait();
            assert!(thread::current().id() == caller, "a helper failed");
        };
        let panic = catch_unwind(AssertUnwindSafe(|| share(&pool, 5, &work))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"a helper failed"));
    }
}

//! Tells the caller how far a long job is, and lets the caller cancel it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};
use crate::per_process::lock;

const PAUSE_BETWEEN_REPORTS: Duration = Duration::from_millis(50);
/// Some tens of milliseconds of GPU work: waiting that seldom costs nothing, and short jobs never wait.
const WORK_BETWEEN_WAITS: u64 = 1 << 32;
/// However small a launch is, it takes as long as this much work.
const LEAST_QUEUED: u64 = 1 << 22;

/// Gets the fraction done, and returns whether to go on.
pub type Callback = Box<dyn Fn(f64) -> bool + Sync>;

/// Work is counted in updates of one pixel. Any thread may count, but the callback only ever runs
/// on the thread that made the call: Python and MATLAB allow no other.
#[derive(Default)]
pub struct Progress(Option<Listener>);

struct Listener {
    callback: Callback,
    caller: libc::pthread_t,
    total: AtomicU64,
    done: AtomicU64,
    queued: AtomicU64,
    cancelled: AtomicBool,
    last_report: Mutex<Instant>,
}

impl Progress {
    pub fn new(callback: Callback) -> Self {
        Self(Some(Listener {
            callback,
            caller: this_thread(),
            total: AtomicU64::new(1),
            done: AtomicU64::new(0),
            queued: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            last_report: Mutex::new(Instant::now()),
        }))
    }

    /// Starts the count and reports 0. `total` is the most work that the job may take.
    pub fn begin(&self, total: u64) -> Result<()> {
        let Some(listener) = &self.0 else { return Ok(()) };
        listener.total.store(total.max(1), Relaxed);
        listener.done.store(0, Relaxed);
        listener.report();
        self.check()
    }

    /// Counts finished work. Call it at least every few milliseconds of work on the CPU.
    pub fn advance(&self, work: u64) -> Result<()> {
        let Some(listener) = &self.0 else { return Ok(()) };
        listener.done.fetch_add(work, Relaxed);
        if this_thread() == listener.caller
            && lock(&listener.last_report).elapsed() >= PAUSE_BETWEEN_REPORTS
        {
            listener.report();
        }
        self.check()
    }

    /// Counts work that is only queued. Waits for it now and then, if anybody listens.
    pub fn advance_queued(&self, gpu: &Gpu, work: u64) -> Result<()> {
        let Some(listener) = &self.0 else { return Ok(()) };
        listener.done.fetch_add(work, Relaxed);
        let cost = work.max(LEAST_QUEUED);
        if listener.queued.fetch_add(cost, Relaxed) + cost < WORK_BETWEEN_WAITS {
            return Ok(());
        }
        listener.queued.store(0, Relaxed);
        gpu.wait()?;
        self.advance(0)
    }

    /// Fails if the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Some(listener) if listener.cancelled.load(Relaxed) => {
                Err(Error::new(Kind::Cancelled, "the progress callback cancelled the job"))
            }
            _ => Ok(()),
        }
    }
}

impl Listener {
    fn report(&self) {
        let fraction = self.done.load(Relaxed) as f64 / self.total.load(Relaxed) as f64;
        if !self.cancelled.load(Relaxed) && !(self.callback)(fraction.min(1.0)) {
            self.cancelled.store(true, Relaxed);
        }
        *lock(&self.last_report) = Instant::now();
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: has no preconditions.
    unsafe { libc::pthread_self() }
}

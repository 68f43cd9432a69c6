//! Tells the caller how far a long job is, and lets the caller cancel it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::call;
use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};
use crate::per_process::lock;

const PAUSE_BETWEEN_REPORTS: Duration = Duration::from_millis(50);
/// Some tens of milliseconds of GPU work. Waits this far apart cost no speed, and a short job has none.
const WORK_BETWEEN_WAITS: u64 = 1 << 32;
/// The least work that a launch counts for, because of its fixed cost.
const LEAST_QUEUED: u64 = 1 << 22;

/// Gets the fraction done, and returns whether to go on.
pub type Callback = Box<dyn Fn(f64) -> bool + Send + Sync>;

/// Work is counted in updates of one pixel. Any thread may count, but the callback only ever runs
/// on the thread that made the call: Python and MATLAB allow no other.
#[derive(Default)]
pub struct Progress(Option<Arc<Listener>>);

struct Listener {
    callback: Callback,
    caller: usize,
    /// 0 until the job has begun.
    total: AtomicU64,
    is_open_ended: AtomicBool,
    done: AtomicU64,
    queued: AtomicU64,
    cancelled: AtomicBool,
    last_report: Mutex<Instant>,
}

impl Progress {
    pub fn new(callback: Callback) -> Self {
        let listener = Arc::new(Listener {
            callback,
            caller: this_thread(),
            total: AtomicU64::new(0),
            is_open_ended: AtomicBool::new(false),
            done: AtomicU64::new(0),
            queued: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            last_report: Mutex::new(Instant::now()),
        });
        // The caller must be able to cancel also while it only waits for its helpers.
        let weak = Arc::downgrade(&listener);
        call::set_poll(move || weak.upgrade().iter().for_each(|it| it.report_if_due()));
        Self(Some(listener))
    }

    /// Starts the count and reports 0. `total` is the most work that the job may take.
    pub fn begin(&self, total: u64) -> Result<()> {
        let Some(listener) = &self.0 else { return Ok(()) };
        listener.total.store(total.max(1), Relaxed);
        listener.done.store(0, Relaxed);
        listener.report();
        self.check()
    }

    /// For a job of unknown length. The fraction is a half at the `usual` work, and then nears 1.
    pub fn begin_open_ended(&self, usual: u64) -> Result<()> {
        self.0.iter().for_each(|listener| listener.is_open_ended.store(true, Relaxed));
        self.begin(usual)
    }

    /// Whether the job can be cancelled.
    pub fn is_watched(&self) -> bool {
        self.0.is_some()
    }

    /// For a job that finds, before it counts any work, that it has more than it stated.
    pub fn expect_times(&self, factor: u64) {
        if let Some(listener) = &self.0 {
            listener.total.store(listener.total.load(Relaxed).saturating_mul(factor), Relaxed);
        }
    }

    /// Counts work at a point where the job cannot stop.
    pub fn count(&self, work: u64) {
        if let Some(listener) = &self.0 {
            listener.done.fetch_add(work, Relaxed);
        }
    }

    /// Counts finished work. Call it at least every few milliseconds of work on the CPU.
    pub fn advance(&self, work: u64) -> Result<()> {
        let Some(listener) = &self.0 else { return Ok(()) };
        listener.done.fetch_add(work, Relaxed);
        listener.report_if_due();
        self.check()
    }

    /// Counts work that is only queued. If anybody listens, waits for it now and then, and on a cancel.
    pub fn advance_queued(&self, gpu: &Gpu, work: u64) -> Result<()> {
        gpu.count_launched(work);
        let Some(listener) = &self.0 else { return Ok(()) };
        // Launches can be slow whatever their work, as under a profiler, so the clock counts too.
        let goes_on = self.advance(work).is_ok();
        let cost = work.max(LEAST_QUEUED);
        let queued = listener.queued.fetch_add(cost, Relaxed) + cost;
        if goes_on && queued < WORK_BETWEEN_WAITS {
            return Ok(());
        }
        listener.queued.store(0, Relaxed);
        if !gpu.is_captured() {
            gpu.wait()?;
        }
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
    fn report_if_due(&self) {
        let may_report = this_thread() == self.caller && self.total.load(Relaxed) > 0;
        if may_report && lock(&self.last_report).elapsed() >= PAUSE_BETWEEN_REPORTS {
            self.report();
        }
    }

    fn report(&self) {
        let (done, total) = (self.done.load(Relaxed) as f64, self.total.load(Relaxed) as f64);
        let fraction = done / if self.is_open_ended.load(Relaxed) { done + total } else { total };
        if !self.cancelled.load(Relaxed) && !(self.callback)(fraction.min(1.0)) {
            self.cancelled.store(true, Relaxed);
        }
        *lock(&self.last_report) = Instant::now();
    }
}

/// Differs between living threads. `thread::current` would allocate on a thread of the host's.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

//! Counts the heap that a program uses, recore's share included, if it makes [`Counted`] its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static LARGE_LEFT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// An allocation from this size up is one that grows with the job.
const LARGE: usize = 256 << 10;

pub struct Counted;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to our caller.
        counted(layout, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to our caller.
        counted(layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: passed on to our caller.
        unsafe { System.dealloc(start, layout) }
    }
}

fn counted(layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let take_one = || LARGE_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
    let start = if layout.size() < LARGE || take_one() { allocate() } else { ptr::null_mut() };
    if !start.is_null() {
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
    }
    start
}

pub fn in_use() -> usize {
    IN_USE.load(Relaxed)
}

/// The most that `work` had at any time, in bytes.
pub fn peak_of(work: impl FnOnce()) -> usize {
    let before = in_use();
    PEAK.store(before, Relaxed);
    work();
    PEAK.load(Relaxed) - before
}

/// Runs `work` on a heap that has only so many large allocations left in it.
pub fn rationed<R>(large_allocations: usize, work: impl FnOnce() -> R) -> R {
    LARGE_LEFT.store(large_allocations, Relaxed);
    let result = work();
    LARGE_LEFT.store(usize::MAX, Relaxed);
    result
}

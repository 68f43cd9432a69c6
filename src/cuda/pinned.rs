//! Host memory that the bus can reach directly. Pinning it costs half a millisecond per MiB.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use cust::sys;

use super::Gpu;
use crate::error::Result;

/// Even a context's first job pins for a copy of this size. Its second would wait too long.
const WORTH_IT_AT_ONCE: usize = 2 << 20;

impl Gpu {
    /// Whether a copy of so many bytes should go through pinned memory. Pinning pays only over several
    /// copies, and many programs make just one call.
    pub fn is_worth_pinning(&self, bytes: usize) -> bool {
        let is_first = || !self.context.has_copied.swap(true, Relaxed);
        !self.is_first_to_copy.get_or_init(is_first) || bytes >= WORTH_IT_AT_ONCE
    }
}

#[derive(Default)]
pub struct Pinned {
    pub start: *mut u8,
    pub capacity: usize,
}

// SAFETY: pinned memory belongs to no thread.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn new(capacity: usize) -> Result<Self> {
        let mut start = ptr::null_mut();
        // SAFETY: writes to a local.
        unsafe { driver!(cuMemHostAlloc(&mut start, capacity, 0)) }?;
        Ok(Self { start: start.cast(), capacity })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !self.start.is_null() {
            // SAFETY: it is dropped with its context current, and the driver waits for its copies.
            unsafe { sys::cuMemFreeHost(self.start.cast()) };
        }
    }
}

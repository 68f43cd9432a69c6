//! Host memory that the bus can reach directly. Pinning it costs half a millisecond per MiB.

use std::ptr;

use cust::sys;

use crate::error::Result;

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

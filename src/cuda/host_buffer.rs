//! Host memory in which a core packs what it sends to the GPU, and finds what comes back.
//!
//! Each context keeps one pinned buffer for this. It has no fresh pages to fault on, and crosses the
//! bus without being staged.

use std::ops::{Deref, DerefMut};
use std::slice;
use std::sync::{Mutex, MutexGuard};

use super::Gpu;
use super::pinned::Pinned;
use crate::cpu;
use crate::error::Result;

/// Pinned memory is lost to the rest of the system, so a larger buffer is pageable.
const MAX_PINNED: usize = 32 << 20;

/// A context's pinned buffer.
#[derive(Default)]
pub struct SpareBuffer(Mutex<Pinned>);

impl SpareBuffer {
    /// Does nothing while a call uses it. Its context must be current.
    pub fn clear(&self) {
        if let Ok(mut pinned) = self.0.try_lock() {
            *pinned = Pinned::default();
        }
    }

    /// `None` if it is empty or in use.
    pub fn address(&self) -> Option<*const u8> {
        Some(self.0.try_lock().ok()?.start.cast_const()).filter(|start| !start.is_null())
    }
}

/// Its contents start undefined.
pub enum HostBuffer {
    Pinned { buffer: MutexGuard<'static, Pinned>, len: usize },
    Pageable(Vec<u8>),
}

impl Gpu {
    /// Pageable if it is large or not worth pinning, or if another call has the pinned buffer.
    pub fn host_buffer(&self, len: usize) -> Result<HostBuffer> {
        let idle = self.context.spare_buffer.0.try_lock().ok();
        let is_wanted = (1..=MAX_PINNED).contains(&len) && self.is_worth_pinning(len);
        let Some(mut buffer) = idle.filter(|_| is_wanted) else {
            return cpu::zeroed(len).map(HostBuffer::Pageable);
        };
        if buffer.capacity < len {
            *buffer = Pinned::new(len.next_power_of_two())?;
        }
        Ok(HostBuffer::Pinned { buffer, len })
    }
}

impl Deref for HostBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            // SAFETY: the buffer holds at least `len` bytes, and the lock makes it ours.
            Self::Pinned { buffer, len } => unsafe { slice::from_raw_parts(buffer.start, *len) },
            Self::Pageable(bytes) => bytes,
        }
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            // SAFETY: as in `deref`.
            Self::Pinned { buffer, len } => unsafe {
                slice::from_raw_parts_mut(buffer.start, *len)
            },
            Self::Pageable(bytes) => bytes,
        }
    }
}

//! A job's device memory, from the arena or the pool.

use bytemuck::Pod;

use super::arena::ARENA_BYTES;
use super::driver::{self, code};
use super::{Gpu, pool};
use crate::error::{Kind, Result};
use crate::{call, cpu};

/// A pool grows in steps of 32 MiB, and kernels need room too.
const POOL_OVERHEAD: usize = 64 << 20;
/// A smaller allocation is not worth asking the system how much memory is free.
const LEAST_CHECKED: usize = 16 << 20;

/// Of the current context's device.
fn free_bytes() -> Result<usize> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: writes to two locals.
    unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
}

/// Device memory that work queued on the stream may use until the buffer is dropped, and no longer.
/// Dropping does not wait: the memory is reused only after that work is done. Under capture, the
/// graph allocates and frees it on each replay.
pub struct Buffer<'gpu, T> {
    gpu: &'gpu Gpu,
    start: *mut T,
    len: usize,
    /// Not if it is empty, or a part of the arena.
    needs_freeing: bool,
}

impl Gpu {
    /// After a job that did not fit: the pool holds on to whatever it could get in the attempt.
    pub fn give_memory_back(&self) {
        if let Some(pool) = self.context.pool {
            let _ = self.wait().and_then(|()| pool.trim());
        }
    }

    /// Runs a job that can make do with a given number of bytes: the caller's limit, or else
    /// `RECORE_DEVICE_MEMORY_MIB`. If the device has less, the job gets a second try with what is free.
    pub fn within_memory<R>(
        &self,
        limit: Option<usize>,
        mut job: impl FnMut(usize) -> Result<R>,
    ) -> Result<R> {
        let limit = limit.or_else(call::device_memory_limit).unwrap_or(usize::MAX);
        let may_start_over = || !self.has_touched_output() && !self.is_captured;
        match job(limit) {
            Err(error) if error.kind == Kind::OutOfMemory && may_start_over() => {
                self.give_memory_back();
                let free = free_bytes()?;
                let usable = (free - free / 16).saturating_sub(POOL_OVERHEAD);
                if usable < limit { job(usable) } else { Err(error) }
            }
            outcome => outcome,
        }
    }

    pub fn alloc<T>(&self, len: usize) -> Result<Buffer<'_, T>> {
        let (mut address, bytes) = (0, len * size_of::<T>());
        let in_arena = match &self.arena {
            _ if bytes == 0 => Some(0),
            Some(arena) if arena.is_allocated() || !self.would_page(ARENA_BYTES)? => {
                arena.take(bytes)?
            }
            _ => None,
        };
        if let Some(start) = in_arena {
            return Ok(Buffer { gpu: self, start: start as *mut T, len, needs_freeing: false });
        }
        if bytes >= LEAST_CHECKED {
            self.require_free(bytes)?;
        }
        // SAFETY: writes to a local; the pool and the stream are alive.
        unsafe {
            match self.context.pool {
                Some(pool) => {
                    driver!(cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, self.stream.0))?
                }
                None => {
                    self.must_wait("this GPU has no memory pools")?;
                    driver!(cuMemAlloc_v2(&mut address, bytes))?
                }
            }
        }
        Ok(Buffer { gpu: self, start: address as *mut T, len, needs_freeing: true })
    }

    fn would_page(&self, bytes: usize) -> Result<bool> {
        Ok(self.avoids_paging && free_bytes()? < bytes)
    }

    /// Fails as a driver that does not page would.
    fn require_free(&self, bytes: usize) -> Result<()> {
        if self.would_page(bytes)? {
            // What the pool keeps does not count as free.
            self.give_memory_back();
            if self.would_page(bytes)? {
                return Err(driver::error("cuMemGetInfo", code::OUT_OF_MEMORY));
            }
        }
        Ok(())
    }

    pub fn alloc_zeroed<T>(&self, len: usize) -> Result<Buffer<'_, T>> {
        let buffer = self.alloc(len)?;
        if len > 0 {
            // SAFETY: the range is the buffer's own.
            unsafe {
                driver!(cuMemsetD8Async(
                    buffer.start as u64,
                    0,
                    len * size_of::<T>(),
                    self.stream.0
                ))
            }?;
        }
        Ok(buffer)
    }

    /// A copy of a few values, which is not worth pinning a staging buffer for. Waits for the stream.
    pub fn alloc_from<T: Pod>(&self, values: &[T]) -> Result<Buffer<'_, T>> {
        self.must_wait("it copies from the host")?;
        let buffer = self.alloc(values.len())?;
        // SAFETY: the buffer is as long as the values, which outlive the wait.
        unsafe { self.copy(values.as_ptr(), buffer.start, values.len()) }?;
        self.wait().map(|()| buffer)
    }

    /// A few values, once the stream has caught up.
    ///
    /// # Safety
    /// `from` is device memory for `len` elements.
    pub unsafe fn fetch<T: Pod + Send>(&self, from: *const T, len: usize) -> Result<Vec<T>> {
        self.must_wait("the host needs a result")?;
        let mut values = cpu::zeroed(len)?;
        // SAFETY: both hold `len` elements, and the vector outlives the wait.
        unsafe { self.copy(from, values.as_mut_ptr(), len) }?;
        self.wait().map(|()| values)
    }

    /// Queues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges are valid until the stream has done the copy, and do not overlap.
    pub unsafe fn copy<T>(&self, from: *const T, to: *mut T, len: usize) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe {
            driver!(cuMemcpyAsync(to as u64, from as u64, len * size_of::<T>(), self.stream.0))
        }
    }
}

impl<T> Buffer<'_, T> {
    /// A device address: for kernels, never to be followed here.
    pub fn ptr(&self) -> *mut T {
        self.start
    }

    /// The contents, once the stream has caught up.
    pub fn fetch(&self) -> Result<Vec<T>>
    where
        T: Pod + Send,
    {
        // SAFETY: the range is the buffer's own.
        unsafe { self.gpu.fetch(self.start, self.len) }
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        let (gpu, address) = (self.gpu, self.start as u64);
        if !self.needs_freeing {
            return;
        }
        let pooled = gpu.context.pool.is_some();
        gpu.freed_memory.set(true);
        // SAFETY: the address is freed once, after the queued work.
        let freed = pooled && unsafe { driver!(cuMemFreeAsync(address, gpu.stream.0)) }.is_ok();
        // The memory of a capture that has failed goes with its graph.
        if freed || gpu.is_captured {
            return;
        }
        let _ = gpu.wait();
        // SAFETY: as above. `cuMemFree` takes either kind of memory.
        if unsafe { driver!(cuMemFree_v2(address)) }.is_err() && pooled {
            pool::free_later(address);
        }
    }
}

//! Copies between pageable memory and the device, at several times the driver's own pace.
//!
//! The driver stages such copies on one thread. Here the data goes in chunks through a ring of pinned
//! staging buffers: all threads fill or drain one, while the others cross the bus. Only the calling
//! thread talks to the driver, since several would contend for its locks.

use std::ops::Range;
use std::sync::Mutex;
use std::{iter, slice};

use bytemuck::Pod;

use super::Gpu;
use super::pinned::Pinned;
use super::stream::{Event, PrivateStream, Stream};
use crate::cpu;
use crate::error::Result;
use crate::per_process::lock;

/// Half this size is a quarter slower. A buffer is made only when a copy needs it.
const BUFFER_BYTES: usize = 8 << 20;
const BUFFERS: usize = 3;
/// Chunks start this small, so that neither the threads nor the bus wait long for the first.
const FIRST_CHUNK: usize = 1 << 20;

/// A context's rings that no copy is using.
#[derive(Default)]
pub struct IdleRings(Mutex<Vec<Ring>>);

impl IdleRings {
    /// Their context must be current.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// The address of any one of their buffers.
    pub fn address(&self) -> Option<*const u8> {
        let rings = lock(&self.0);
        rings.iter().flat_map(|ring| &ring.0).next().map(|it| it.pinned.start.cast_const())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// After the work that is queued, and before what will be.
    InStream,
    /// Beside the stream, which may go on working. The data is there when the copy returns.
    Aside,
}

impl Gpu {
    /// `from` is free again on return.
    ///
    /// # Safety
    /// `to` is device memory for as many elements. With [`Order::Aside`], its allocation has
    /// completed, and no queued work uses it.
    pub unsafe fn upload<T: Pod>(&self, from: &[T], to: *mut T, order: Order) -> Result<()> {
        let from: &[u8] = bytemuck::cast_slice(from);
        self.with_ring(order, |ring, stream| {
            for (index, chunk) in chunks(from.len()).enumerate() {
                let buffer = ring.buffer(index)?;
                cpu::copy_past_caches(&from[chunk.clone()], buffer.claim(chunk.len())?);
                let to = to.wrapping_byte_add(chunk.start).cast();
                // SAFETY: the buffer holds the chunk, and our caller vouches for its destination.
                unsafe { buffer.copy(buffer.pinned.start, to, chunk.len(), stream) }?;
            }
            Ok(())
        })
    }

    /// Returns when the data is there. `to` is not touched if work queued before has failed, and
    /// counts as the caller's output if it is touched in the stream's order.
    ///
    /// # Safety
    /// `from` is device memory for as many elements. With [`Order::Aside`], no queued work writes it.
    pub unsafe fn download<T: Pod>(
        &self,
        from: *const T,
        to: &mut [T],
        order: Order,
    ) -> Result<()> {
        let to: &mut [u8] = bytemuck::cast_slice_mut(to);
        self.with_ring(order, |ring, stream| {
            let mut requests = chunks(to.len()).enumerate();
            for (index, chunk) in chunks(to.len()).enumerate() {
                for (index, chunk) in requests.by_ref().take(if index == 0 { BUFFERS } else { 1 }) {
                    let buffer = ring.buffer(index)?;
                    buffer.claim(0)?;
                    let from = from.wrapping_byte_add(chunk.start).cast();
                    // SAFETY: the chunk fits the buffer, and our caller vouches for its source.
                    unsafe { buffer.copy(from, buffer.pinned.start, chunk.len(), stream) }?;
                }
                let arrived = ring.buffer(index)?.claim(chunk.len())?;
                if order == Order::InStream {
                    self.touch_output();
                }
                cpu::copy(arrived, &mut to[chunk]);
            }
            Ok(())
        })
    }

    fn with_ring(
        &self,
        order: Order,
        copy: impl FnOnce(&mut Ring, Stream) -> Result<()>,
    ) -> Result<()> {
        self.must_wait("it copies to or from the host")?;
        let aside = (order == Order::Aside).then(|| self.context.private_stream()).transpose()?;
        let stream = aside.as_ref().map_or(self.stream, PrivateStream::get);
        let mut ring = lock(&self.context.idle_rings.0).pop().unwrap_or_default();
        let outcome = copy(&mut ring, stream);
        if outcome.is_err() || aside.is_some() {
            // After a failure the ring is dropped, so the bus must be done with it.
            outcome.and(stream.wait())?;
        }
        lock(&self.context.idle_rings.0).push(ring);
        lock(&self.context.idle_streams).extend(aside);
        Ok(())
    }
}

fn chunks(bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |start: usize| {
        (start < bytes).then(|| start..bytes.min(start + (start + FIRST_CHUNK).min(BUFFER_BYTES)))
    };
    iter::successors(from(0), move |chunk| from(chunk.end))
}

/// The staging buffers of one copy.
#[derive(Default)]
struct Ring(Vec<StagingBuffer>);

impl Ring {
    /// The first chunk has a buffer of its own size, so that small copies pin little. The others take
    /// turns in the rest.
    fn buffer(&mut self, chunk: usize) -> Result<&mut StagingBuffer> {
        let (index, bytes) =
            if chunk == 0 { (0, FIRST_CHUNK) } else { (1 + (chunk - 1) % BUFFERS, BUFFER_BYTES) };
        if index == self.0.len() {
            self.0.push(StagingBuffer { pinned: Pinned::new(bytes)?, copied: Event::new()? });
        }
        Ok(&mut self.0[index])
    }
}

struct StagingBuffer {
    pinned: Pinned,
    /// The end of the latest copy to or from it.
    copied: Event,
}

impl StagingBuffer {
    /// The first `bytes`, once the bus is done with them.
    fn claim(&mut self, bytes: usize) -> Result<&mut [u8]> {
        assert!(bytes <= self.pinned.capacity);
        self.copied.wait()?;
        // SAFETY: the range is inside the buffer, and after the wait nothing else uses that.
        Ok(unsafe { slice::from_raw_parts_mut(self.pinned.start, bytes) })
    }

    /// # Safety
    /// One address is the buffer's, and both are good for `bytes`.
    unsafe fn copy(
        &self,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe { driver!(cuMemcpyAsync(to as u64, from as u64, bytes, stream.0)) }?;
        self.copied.record(stream)
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        let _ = self.copied.wait();
    }
}

//! Copies between pageable memory and the device, at several times the driver's own pace.
//!
//! The driver stages such copies on one thread. Here the data goes in chunks through a few pinned
//! slots: all threads fill or drain one, while the others cross the bus. Only the caller's thread
//! talks to the driver, whose locks would otherwise put the rest to sleep.

use std::ops::Range;
use std::sync::Mutex;
use std::{iter, ptr, slice};

use bytemuck::Pod;
use cust::sys;

use super::Gpu;
use super::pinned::Pinned;
use crate::cpu;
use crate::error::Result;
use crate::per_process::lock;

/// Half this size is a quarter slower. A slot is made only when a copy needs it.
const SLOT_BYTES: usize = 8 << 20;
const SLOTS: usize = 3;
/// Chunks start this small, so that neither the threads nor the bus wait long for the first.
const FIRST_CHUNK: usize = 1 << 20;

/// A context's idle stages. Each copy in progress has one to itself.
#[derive(Default)]
pub struct Stages(Mutex<Vec<Stage>>);

impl Stages {
    /// Their context must be current.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// The address of one of their slots.
    pub fn pinned_address(&self) -> Option<*const u8> {
        let stages = lock(&self.0);
        stages.iter().flat_map(|stage| &stage.slots).next().map(|it| it.pinned.start.cast_const())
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
    /// `to` is device memory for as many elements. Aside, no queued work uses or has yet to allocate it.
    pub unsafe fn upload<T: Pod>(&self, from: &[T], to: *mut T, order: Order) -> Result<()> {
        let from: &[u8] = bytemuck::cast_slice(from);
        self.with_stage(order, |stage, stream| {
            for (index, chunk) in chunks(from.len()).enumerate() {
                let slot = stage.slot(index)?;
                cpu::copy(&from[chunk.clone()], slot.claim(chunk.len())?);
                // SAFETY: the slot holds the chunk, and our caller vouches for its destination.
                unsafe {
                    slot.send(
                        slot.pinned.start,
                        to.wrapping_byte_add(chunk.start).cast(),
                        chunk.len(),
                        stream,
                    )
                }?;
            }
            Ok(())
        })
    }

    /// Returns when the data is there. `to` is not touched if work queued before has failed, and
    /// counts as the caller's output if it is touched in the stream's order.
    ///
    /// # Safety
    /// `from` is device memory for as many elements. Aside, no queued work writes it.
    pub unsafe fn download<T: Pod>(
        &self,
        from: *const T,
        to: &mut [T],
        order: Order,
    ) -> Result<()> {
        let to: &mut [u8] = bytemuck::cast_slice_mut(to);
        self.with_stage(order, |stage, stream| {
            let mut requests = chunks(to.len()).enumerate();
            for (index, chunk) in chunks(to.len()).enumerate() {
                for (index, chunk) in requests.by_ref().take(if index == 0 { SLOTS } else { 1 }) {
                    let slot = stage.slot(index)?;
                    slot.claim(0)?;
                    // SAFETY: the chunk fits the slot, and our caller vouches for its source.
                    unsafe {
                        slot.send(
                            from.wrapping_byte_add(chunk.start).cast(),
                            slot.pinned.start,
                            chunk.len(),
                            stream,
                        )
                    }?;
                }
                let arrived = stage.slot(index)?.claim(chunk.len())?;
                if order == Order::InStream {
                    self.touch_output();
                }
                cpu::copy(arrived, &mut to[chunk]);
            }
            Ok(())
        })
    }

    fn with_stage(
        &self,
        order: Order,
        copy: impl FnOnce(&mut Stage, sys::CUstream) -> Result<()>,
    ) -> Result<()> {
        let mut stage = lock(&self.context.stages.0).pop().unwrap_or_default();
        let stream = if order == Order::Aside { stage.own_stream()? } else { self.stream.0 };
        let outcome = copy(&mut stage, stream);
        if outcome.is_err() || order == Order::Aside {
            // SAFETY: the stream is alive. A failed stage is dropped, so the bus must be done with it.
            let waited = unsafe { driver!(cuStreamSynchronize(stream)) };
            outcome.and(waited)?;
        }
        lock(&self.context.stages.0).push(stage);
        Ok(())
    }
}

fn chunks(bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |start: usize| {
        (start < bytes).then(|| start..bytes.min(start + (start + FIRST_CHUNK).min(SLOT_BYTES)))
    };
    iter::successors(from(0), move |chunk| from(chunk.end))
}

#[derive(Default)]
struct Stage {
    slots: Vec<Slot>,
    stream: Option<sys::CUstream>,
}

// SAFETY: a stage has one user at a time, and its handles work wherever their context is current.
unsafe impl Send for Stage {}

impl Stage {
    /// Chunks take turns in the slots.
    fn slot(&mut self, chunk: usize) -> Result<&mut Slot> {
        if chunk % SLOTS == self.slots.len() {
            self.slots.push(Slot::new()?);
        }
        Ok(&mut self.slots[chunk % SLOTS])
    }

    fn own_stream(&mut self) -> Result<sys::CUstream> {
        if let Some(stream) = self.stream {
            return Ok(stream);
        }
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: writes to a local.
        unsafe { driver!(cuStreamCreate(&mut stream, flags as u32)) }?;
        Ok(*self.stream.insert(stream))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // SAFETY: stages are dropped with their context current, and the stream is idle.
        self.stream.inspect(|&stream| _ = unsafe { sys::cuStreamDestroy_v2(stream) });
    }
}

struct Slot {
    pinned: Pinned,
    /// Marks the end of its latest trip over the bus.
    crossed: sys::CUevent,
}

impl Slot {
    fn new() -> Result<Self> {
        let (pinned, mut crossed) = (Pinned::new(SLOT_BYTES)?, ptr::null_mut());
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
        // SAFETY: writes to a local.
        unsafe { driver!(cuEventCreate(&mut crossed, flags as u32)) }?;
        Ok(Self { pinned, crossed })
    }

    /// The first `bytes`, once the bus is done with them.
    fn claim(&mut self, bytes: usize) -> Result<&mut [u8]> {
        assert!(bytes <= SLOT_BYTES);
        // SAFETY: the range is inside the slot, and after the wait nothing else uses that.
        unsafe {
            driver!(cuEventSynchronize(self.crossed))?;
            Ok(slice::from_raw_parts_mut(self.pinned.start, bytes))
        }
    }

    /// # Safety
    /// One address is the slot's, and both are good for `bytes`.
    unsafe fn send(
        &self,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
        stream: sys::CUstream,
    ) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe {
            driver!(cuMemcpyAsync(to as u64, from as u64, bytes, stream))?;
            driver!(cuEventRecord(self.crossed, stream))
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: slots are dropped with their context current, and the event is not used again.
        unsafe {
            sys::cuEventSynchronize(self.crossed);
            sys::cuEventDestroy_v2(self.crossed);
        }
    }
}

//! Copies between pageable memory and the device, at several times the driver's own pace.
//!
//! The driver stages such copies on one thread. Here each of several threads takes a share through
//! a lane: two small pinned buffers, one crossing the bus while the thread fills or drains the other.

use std::sync::Mutex;
use std::{ptr, slice};

use bytemuck::Pod;
use cust::sys;

use super::Gpu;
use super::context::Context;
use crate::cpu;
use crate::error::Result;
use crate::per_process::lock;

/// Pinning costs half a millisecond per MiB, and larger buffers are no faster.
const BUFFER_BYTES: usize = 1 << 20;
/// About as many threads as it takes to fill the bus.
const MAX_LANES: usize = 8;
/// A share smaller than this does not pay for waking a thread.
const MIN_SHARE: usize = 256 << 10;

/// A context's idle lanes.
#[derive(Default)]
pub struct Lanes(Mutex<Vec<Lane>>);

impl Lanes {
    /// Their context must be current.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

impl Gpu {
    /// Copies beside the stream, which may go on working, and returns when the data is there.
    ///
    /// # Safety
    /// `to` is device memory for as many elements, which no queued work uses or has yet to allocate.
    pub unsafe fn upload_aside<T: Pod>(&self, from: &[T], to: *mut T) -> Result<()> {
        let (from, to): (&[u8], _) = (bytemuck::cast_slice(from), to as u64);
        let share = share_of(from.len());
        in_lanes(self.context, from.chunks(share), |lane, index, from| {
            // SAFETY: each share has its own part of the range that our caller vouches for.
            unsafe { lane.upload(from, to + (index * share) as u64) }
        })
    }

    /// The reverse of [`Gpu::upload_aside`].
    ///
    /// # Safety
    /// `from` is device memory for as many elements, which no queued work writes.
    pub unsafe fn download_aside<T: Pod>(&self, from: *const T, to: &mut [T]) -> Result<()> {
        let (from, to): (_, &mut [u8]) = (from as u64, bytemuck::cast_slice_mut(to));
        let share = share_of(to.len());
        in_lanes(self.context, to.chunks_mut(share), |lane, index, to| {
            // SAFETY: each share has its own part of the range that our caller vouches for.
            unsafe { lane.download(from + (index * share) as u64, to) }
        })
    }
}

fn share_of(bytes: usize) -> usize {
    let lanes = (bytes / crate::knob("MIN_SHARE", MIN_SHARE))
        .clamp(1, crate::knob("LANES", MAX_LANES).min(cpu::threads()));
    bytes.div_ceil(lanes).next_multiple_of(4096)
}

/// Small shares go in several pieces too, so that the thread and the bus still overlap.
fn piece_of(share: usize) -> usize {
    share.div_ceil(crate::knob("PIECES", 2)).next_multiple_of(4096).min(BUFFER_BYTES)
}

fn in_lanes<Share: Send>(
    context: &Context,
    shares: impl ExactSizeIterator<Item = Share> + Send,
    copy: impl Fn(&mut Lane, usize, Share) -> Result<()> + Sync,
) -> Result<()> {
    cpu::try_for_each(shares.enumerate(), |(index, share)| {
        let _entered = context.handle.enter()?;
        let idle = lock(&context.lanes.0).pop();
        let mut lane = idle.map_or_else(Lane::new, Ok)?;
        copy(&mut lane, index, share)?;
        lock(&context.lanes.0).push(lane);
        Ok(())
    })
}

struct Lane {
    pinned: *mut u8,
    stream: sys::CUstream,
    /// Marks the end of each buffer's latest trip over the bus.
    crossed: [sys::CUevent; 2],
}

// SAFETY: a lane has one user at a time, and its handles work wherever their context is current.
unsafe impl Send for Lane {}

impl Lane {
    fn new() -> Result<Self> {
        let mut lane = Self {
            pinned: ptr::null_mut(),
            stream: ptr::null_mut(),
            crossed: [ptr::null_mut(); 2],
        };
        // SAFETY: each call writes to a field, and `drop` frees those that were set.
        unsafe {
            driver!(cuMemHostAlloc((&raw mut lane.pinned).cast(), 2 * BUFFER_BYTES, 0))?;
            driver!(cuStreamCreate(
                &mut lane.stream,
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))?;
            for event in &mut lane.crossed {
                driver!(cuEventCreate(event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            }
        }
        Ok(lane)
    }

    /// # Safety
    /// As for [`Gpu::upload_aside`].
    unsafe fn upload(&mut self, from: &[u8], to: u64) -> Result<()> {
        let piece = piece_of(from.len());
        for (index, from) in from.chunks(piece).enumerate() {
            let buffer = self.claim(index, from.len())?;
            buffer.copy_from_slice(from);
            let staged = buffer.as_ptr() as u64;
            // SAFETY: the buffer holds this piece, and our caller vouches for its destination.
            unsafe { self.send(index, staged, to + (index * piece) as u64, from.len()) }?;
        }
        // SAFETY: the stream is the lane's own.
        unsafe { driver!(cuStreamSynchronize(self.stream)) }
    }

    /// # Safety
    /// As for [`Gpu::download_aside`].
    unsafe fn download(&mut self, from: u64, to: &mut [u8]) -> Result<()> {
        let (total, piece) = (to.len(), piece_of(to.len()));
        let request = |lane: &Self, index: usize| match total
            .saturating_sub(index * piece)
            .min(piece)
        {
            0 => Ok(()),
            // SAFETY: the piece fits the buffer, and our caller vouches for its source.
            bytes => unsafe {
                lane.send(index, from + (index * piece) as u64, lane.buffer(index) as u64, bytes)
            },
        };
        request(self, 0)?;
        for (index, to) in to.chunks_mut(piece).enumerate() {
            request(self, index + 1)?;
            to.copy_from_slice(self.claim(index, to.len())?);
        }
        Ok(())
    }

    /// Pieces take turns in the two buffers.
    fn buffer(&self, piece: usize) -> *mut u8 {
        self.pinned.wrapping_add(piece % 2 * BUFFER_BYTES)
    }

    /// The start of a piece's buffer, once the bus is done with it.
    fn claim(&mut self, piece: usize, bytes: usize) -> Result<&mut [u8]> {
        assert!(bytes <= BUFFER_BYTES);
        // SAFETY: the range is inside the buffer, and after the wait nothing else uses that.
        unsafe {
            driver!(cuEventSynchronize(self.crossed[piece % 2]))?;
            Ok(slice::from_raw_parts_mut(self.buffer(piece), bytes))
        }
    }

    /// # Safety
    /// One address is the piece's buffer, and both are good for `bytes`.
    unsafe fn send(&self, piece: usize, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe {
            driver!(cuMemcpyAsync(to, from, bytes, self.stream))?;
            driver!(cuEventRecord(self.crossed[piece % 2], self.stream))
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: lanes are dropped with their context current, and only what was made is freed.
        unsafe {
            if !self.stream.is_null() {
                sys::cuStreamSynchronize(self.stream);
                sys::cuStreamDestroy_v2(self.stream);
            }
            for event in self.crossed.into_iter().filter(|event| !event.is_null()) {
                sys::cuEventDestroy_v2(event);
            }
            if !self.pinned.is_null() {
                sys::cuMemFreeHost(self.pinned.cast());
            }
        }
    }
}

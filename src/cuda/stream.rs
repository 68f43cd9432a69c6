//! Streams, the caller's and our own, and the events that mark a point in one.

use std::ffi::c_void;
use std::ptr;

use cust::sys::{self, CUstreamCaptureStatus};

use super::Gpu;
use super::driver::{self, code};
use crate::error::Result;

const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

/// A stream that somebody else keeps alive. The default is the legacy default stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub(super) sys::CUstream);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Capture {
    None,
    /// Work on the stream is recorded in a graph, and does not run.
    Active,
    /// This is the legacy stream, and a stream that it waits for is being captured. Any use of it
    /// would end that capture.
    Blocked,
}

impl Stream {
    /// # Safety
    /// `handle` is null or a CUDA stream that outlives the value.
    pub unsafe fn new(handle: *mut c_void) -> Self {
        Self(handle.cast())
    }

    pub fn is_legacy(self) -> bool {
        self.0.addr() <= LEGACY
    }

    /// Whether it stands for a stream of whichever context is current.
    pub(super) fn is_default(self) -> bool {
        self.0.addr() <= PER_THREAD
    }

    pub(super) fn capture(self) -> Result<Capture> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the driver writes a status to a local.
        match unsafe { driver!(cuStreamIsCapturing(self.0, &mut status)) } {
            Ok(()) if status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => {
                Ok(Capture::None)
            }
            Ok(()) => Ok(Capture::Active),
            Err(_) if driver::last_failure() == code::CAPTURE_IMPLICIT => Ok(Capture::Blocked),
            Err(error) => Err(error),
        }
    }

    /// Blocks until the stream is idle. It must not be under capture.
    pub(super) fn wait(self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamSynchronize(self.0)) }
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

/// A stream of recore's own. It is non-blocking, so using it disturbs no capture.
pub(super) struct PrivateStream(Stream);

// SAFETY: a stream works on every thread where its context is current.
unsafe impl Send for PrivateStream {}

impl PrivateStream {
    pub fn new() -> Result<Self> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: writes to a local.
        unsafe { driver!(cuStreamCreate(&mut stream, flags as u32)) }.map(|()| Self(Stream(stream)))
    }

    pub fn get(&self) -> Stream {
        self.0
    }
}

impl Drop for PrivateStream {
    fn drop(&mut self) {
        // SAFETY: it is dropped with its context current, and the driver lets queued work finish.
        unsafe { sys::cuStreamDestroy_v2(self.0.0) };
    }
}

/// A point in a stream. One that was never recorded counts as passed.
pub struct Event(pub(super) sys::CUevent);

// SAFETY: an event works on every thread where its context is current.
unsafe impl Send for Event {}

impl Event {
    pub(super) fn new() -> Result<Self> {
        let (mut event, flags) = (ptr::null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        // SAFETY: writes to a local.
        unsafe { driver!(cuEventCreate(&mut event, flags as u32)) }.map(|()| Self(event))
    }

    /// Moves it behind all that is queued on `stream`.
    pub(super) fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { driver!(cuEventRecord(self.0, stream.0)) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: it is alive.
        unsafe { driver!(cuEventSynchronize(self.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is dropped with its context current, and not used again.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

impl Gpu {
    /// Lets the host wait for the work that is queued by now, while later work goes on.
    pub fn mark(&self) -> Result<Event> {
        let event = Event::new()?;
        event.record(self.stream).map(|()| event)
    }
}

//! The C types that all jobs share.

use std::ffi::c_void;
use std::ptr;

use crate::backend::{Backend, Placement};
use crate::cpu::FloatMode;
use crate::cuda::Stream;
use crate::error::{Kind, Result};
use crate::progress::Progress;

/// How a call ended. Later releases may add codes.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum recore_status {
    RECORE_OK = 0,
    /// The call was refused, and its outputs are untouched.
    RECORE_INVALID_ARGUMENT = 1,
    RECORE_OUT_OF_MEMORY = 2,
    /// The call needs a GPU, and there is none.
    RECORE_NO_GPU = 3,
    /// The driver failed; the message has its code.
    RECORE_CUDA_ERROR = 4,
    /// A fault in recore itself.
    RECORE_INTERNAL_ERROR = 5,
    /// A solver ran out of iterations.
    RECORE_NOT_CONVERGED = 6,
    /// The progress callback asked to stop.
    RECORE_CANCELLED = 7,
    /// The caller's reader or writer of planes failed.
    RECORE_IO_ERROR = 8,
}

impl From<Kind> for recore_status {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::InvalidArgument => Self::RECORE_INVALID_ARGUMENT,
            Kind::OutOfMemory => Self::RECORE_OUT_OF_MEMORY,
            Kind::NoGpu => Self::RECORE_NO_GPU,
            Kind::Cuda(_) => Self::RECORE_CUDA_ERROR,
            Kind::Internal => Self::RECORE_INTERNAL_ERROR,
            Kind::NotConverged => Self::RECORE_NOT_CONVERGED,
            Kind::Cancelled => Self::RECORE_CANCELLED,
            Kind::Io => Self::RECORE_IO_ERROR,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum recore_backend {
    /// Device data stays on its GPU. Host data goes where `RECORE_BACKEND` says, or else to the
    /// faster side, and to the CPU if the GPU fails.
    RECORE_BACKEND_AUTO = 0,
    RECORE_BACKEND_CPU = 1,
    RECORE_BACKEND_CUDA = 2,
}

pub(super) fn backend_of(code: i32) -> Result<Option<Backend>> {
    match code {
        0 => Ok(None),
        1 => Ok(Some(Backend::Cpu)),
        2 => Ok(Some(Backend::Cuda)),
        _ => Err(invalid!("backend is {code}, which is no recore_backend")),
    }
}

/// Where a job runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_placement {
    /// A `recore_backend`. Default: `RECORE_BACKEND_AUTO`.
    pub backend: i32,
    /// A GPU's number. Default: -1, for that of the stream or the data, or else the current one.
    pub device: i32,
    /// A `cudaStream_t` or `CUstream`. Default: null, for the legacy default stream.
    pub stream: *mut c_void,
}

impl Default for recore_placement {
    fn default() -> Self {
        Self { backend: 0, device: -1, stream: ptr::null_mut() }
    }
}

impl recore_placement {
    /// # Safety
    /// `stream` is null or a stream that outlives the result.
    pub(super) unsafe fn checked(self) -> Result<Placement> {
        require!(self.device >= -1, "device is {}, but must be -1 or a GPU's number", self.device);
        // SAFETY: passed on to our caller.
        let stream = unsafe { Stream::new(self.stream) };
        Ok(Placement {
            backend: backend_of(self.backend)?,
            device: self.device.try_into().ok(),
            stream,
        })
    }
}

/// A way to watch a job and to cancel it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct recore_progress {
    /// Runs on the calling thread: with 0 as the job starts, then up to 20 times a second with the
    /// fraction done. A result other than 0 cancels the job. It must return: no exception, no
    /// `longjmp`. With a callback, a long job on device data is mostly done when its call returns.
    /// Default: null.
    pub callback: Option<unsafe extern "C" fn(fraction: f64, user_data: *mut c_void) -> i32>,
    pub user_data: *mut c_void,
}

impl recore_progress {
    /// # Safety
    /// `callback` is null, or may be called with `user_data` on this thread while the result lives.
    pub(super) unsafe fn checked(self) -> Progress {
        let Some(callback) = self.callback else { return Progress::default() };
        let user_data = self.user_data.expose_provenance();
        Progress::new(Box::new(move |fraction| {
            let _mode = FloatMode::ieee();
            // SAFETY: our caller vouches for it, and `Progress` calls it on this thread only.
            unsafe { callback(fraction, ptr::with_exposed_provenance_mut(user_data)) == 0 }
        }))
    }
}

/// A C integer that counts or measures something, so may not be below `least`.
pub(super) fn at_least(least: usize, name: &str, value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    let size = usize::try_from(value).ok().filter(|&size| size >= least);
    size.ok_or_else(|| invalid!("{name} is {value}, but must be at least {least}"))
}

pub(super) fn iteration_count(iterations: i64) -> Result<usize> {
    const LIMIT: i64 = i32::MAX as i64;
    require!(iterations <= LIMIT, "iterations is {iterations}, but may be {LIMIT} at most");
    at_least(0, "iterations", iterations)
}

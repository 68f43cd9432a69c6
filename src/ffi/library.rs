//! Questions about the library as a whole, and its few settings.

use std::ffi::c_char;

use super::common::{at_least, backend_of, recore_backend, recore_status};
use super::guard::{self, guard};
use crate::backend::{self, Backend};
use crate::{cpu, cuda};

/// The release that is running, such as "1.0.0".
#[unsafe(no_mangle)]
pub extern "C" fn recore_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// How this thread's latest call ended. It covers the original entry points too, `void` or not.
#[unsafe(no_mangle)]
pub extern "C" fn recore_last_status() -> recore_status {
    guard::last_status()
}

/// Why this thread's latest call failed, or "" if it did not. Valid until the thread's next call.
#[unsafe(no_mangle)]
pub extern "C" fn recore_last_error() -> *const c_char {
    guard::last_message()
}

/// The back end that ran this thread's latest successful job; `RECORE_BACKEND_AUTO` before any.
#[unsafe(no_mangle)]
pub extern "C" fn recore_last_backend() -> recore_backend {
    match backend::last() {
        None => recore_backend::RECORE_BACKEND_AUTO,
        Some(Backend::Cpu) => recore_backend::RECORE_BACKEND_CPU,
        Some(Backend::Cuda) => recore_backend::RECORE_BACKEND_CUDA,
    }
}

/// `RECORE_OK` if a `recore_backend` can run jobs here. If not, `recore_last_error` says why.
#[unsafe(no_mangle)]
pub extern "C" fn recore_check_backend(backend: i32) -> recore_status {
    guard("recore_check_backend", || match backend_of(backend)? {
        Some(Backend::Cuda) => cuda::check_usable(),
        Some(Backend::Cpu) | None => Ok(()),
    })
}

/// The number of GPUs. If it is 0, `recore_last_error` says why.
#[unsafe(no_mangle)]
pub extern "C" fn recore_device_count() -> i32 {
    let mut count = 0;
    guard("recore_device_count", || cuda::device_count().map(|found| count = found as i32));
    count
}

/// Waits for the GPU, then frees the device memory and pinned buffers that are kept between calls.
#[unsafe(no_mangle)]
pub extern "C" fn recore_release_memory() -> recore_status {
    guard("recore_release_memory", cuda::release_memory)
}

/// How many CPU threads a job may use, the caller's included.
#[unsafe(no_mangle)]
pub extern "C" fn recore_num_threads() -> i32 {
    cpu::threads() as i32
}

/// Sets that number for the whole process. 0 restores the default: `RECORE_NUM_THREADS`, or else
/// what the CPU affinity and the container's quota allow.
#[unsafe(no_mangle)]
pub extern "C" fn recore_set_num_threads(count: i32) -> recore_status {
    guard("recore_set_num_threads", || at_least(0, "count", count).map(cpu::set_threads))
}

//! Questions about the library as a whole, and its few settings.

use std::ffi::c_char;

use super::common::{at_least, backend_of, recore_backend, recore_status};
use super::guard::{self, guard};
use super::options::{self, Options};
use crate::backend::{self, Backend};
use crate::cuda::{self, Code, Device};
use crate::{call, cpu};

/// Where a GPU's kernels come from.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum recore_code {
    /// This build cannot run on it.
    RECORE_CODE_NONE = 0,
    /// This build has machine code for it.
    RECORE_CODE_NATIVE = 1,
    /// The driver compiles PTX for it on first use, which takes some seconds, and caches that.
    RECORE_CODE_PTX = 2,
}

/// A GPU, as `recore_describe_device` finds it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_device_info {
    /// The size of this struct. Later releases may add fields at its end.
    pub size: usize,
    pub memory_bytes: i64,
    /// The newest CUDA that the driver supports, such as 12040 for 12.4.
    pub driver_version: i32,
    /// Its compute capability.
    pub major: i32,
    pub minor: i32,
    /// A `recore_code`.
    pub code: i32,
    /// Ends in NUL.
    pub name: [c_char; 256],
}

impl Default for recore_device_info {
    fn default() -> Self {
        let (size, name) = (size_of::<Self>(), [0; 256]);
        Self { size, memory_bytes: 0, driver_version: 0, major: 0, minor: 0, code: 0, name }
    }
}

// SAFETY: it is `repr(C)`, starts with its size, has no padding, and holds only integers.
unsafe impl Options for recore_device_info {
    const FIRST_SIZE: usize = 288;
}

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

/// 0 if this thread's latest call left all its arrays as they were, 1 if it may have written to any.
/// After a failure, that tells whether the input of a call in place is still whole.
#[unsafe(no_mangle)]
pub extern "C" fn recore_last_call_wrote() -> i32 {
    guard::last_call_wrote().into()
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

/// Describes a GPU, without making a context on it. `size` is `sizeof(recore_device_info)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_describe_device(
    device: i32,
    info: *mut recore_device_info,
    size: usize,
) -> recore_status {
    guard("recore_describe_device", || {
        options::check_writable("info", info, size)?;
        let device = Device::new(at_least(0, "device", device)? as u32)?;
        let chip = device.chip()? as i32;
        let mut found = recore_device_info {
            memory_bytes: device.memory_bytes()? as i64,
            driver_version: cuda::driver_version(),
            major: chip / 10,
            minor: chip % 10,
            code: match device.code()? {
                None => recore_code::RECORE_CODE_NONE,
                Some(Code::Native) => recore_code::RECORE_CODE_NATIVE,
                Some(Code::Ptx) => recore_code::RECORE_CODE_PTX,
            } as i32,
            ..Default::default()
        };
        let [letters @ .., _nul] = &mut found.name;
        letters.iter_mut().zip(device.name()?.bytes()).for_each(|(to, byte)| *to = byte as c_char);
        // SAFETY: the caller keeps the rules of `recore.h`, and both arguments were checked.
        unsafe { options::write(&found, info, size) };
        Ok(())
    })
}

/// Waits for recore's jobs on the GPU, then frees the device memory and pinned buffers that are kept between calls.
#[unsafe(no_mangle)]
pub extern "C" fn recore_release_memory() -> recore_status {
    guard("recore_release_memory", cuda::release_memory)
}

/// How many CPU threads a job may use, the caller's included.
#[unsafe(no_mangle)]
pub extern "C" fn recore_num_threads() -> i32 {
    call::Call::begin().enter(cpu::threads) as i32
}

/// Sets that number for the whole process. 0 restores the default: `RECORE_NUM_THREADS`, or else
/// what the CPU affinity and the container's quota allow.
#[unsafe(no_mangle)]
pub extern "C" fn recore_set_num_threads(count: i32) -> recore_status {
    guard("recore_set_num_threads", || at_least(0, "count", count).map(cpu::set_threads))
}

/// For code that takes the place of an OpenMP library. While `follow` is not 0, this thread's calls
/// use `OMP_NUM_THREADS` threads, unless `recore_set_num_threads` or `RECORE_NUM_THREADS` gives a
/// number. Returns the thread's previous choice, which is 0 at first.
#[unsafe(no_mangle)]
pub extern "C" fn recore_follow_openmp(follow: i32) -> i32 {
    call::follow_openmp(follow != 0).into()
}

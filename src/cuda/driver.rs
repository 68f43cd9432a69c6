//! Calls into the driver, and its failures as errors. The other half is `driver.c`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cust::error::CudaError;
use cust::sys;

use crate::error::{Error, Kind, Result};

const OUT_OF_MEMORY: c_int = 2;
const NOT_INITIALISED: c_int = 3;
const SHUTTING_DOWN: c_int = 4;
const STUB_LIBRARY: c_int = 34;
const DRIVER_TOO_OLD: c_int = 35;
const NO_DEVICE: c_int = 100;
const NO_CODE_FOR_GPU: c_int = 209;
const PTX_TOO_NEW: c_int = 222;

/// Every driver function: cust's, and those newer than the CUDA 11.4 that it binds.
pub mod functions {
    pub use cust::sys::*;

    use super::{LaunchConfig, c_void};

    unsafe extern "C" {
        pub fn cuCtxGetId(context: CUcontext, id: *mut u64) -> CUresult;
        pub fn cuLaunchKernelEx(
            config: *const LaunchConfig,
            function: CUfunction,
            parameters: *mut *mut c_void,
            extra: *mut *mut c_void,
        ) -> CUresult;
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: sys::CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: c_uint,
    pub padding: c_uint,
    pub value: [c_int; 16],
}

unsafe extern "C" {
    /// The code with which this thread's latest failed driver call failed.
    #[link_name = "recore_driver_last_failure"]
    pub safe fn last_failure() -> c_int;

    /// Does not start CUDA.
    #[link_name = "recore_driver_is_installed"]
    pub safe fn is_installed() -> bool;

    safe fn recore_driver_begin_job() -> bool;
    safe fn recore_driver_end_job();
}

/// While one lives, a process that exits gives it a moment to end before CUDA shuts down.
pub struct InUse(());

impl InUse {
    pub fn begin() -> Result<Self> {
        let (may_begin, in_use) = (recore_driver_begin_job(), Self(()));
        may_begin.then_some(in_use).ok_or_else(|| error("CUDA", SHUTTING_DOWN))
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        recore_driver_end_job();
    }
}

/// Calls a driver function and gives a `Result<()>` whose error names it.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(
            stringify!($function),
            $crate::cuda::driver::functions::$function($($argument),*),
        )
    };
}

pub fn check(function: &str, status: sys::CUresult) -> Result<()> {
    if status == sys::CUresult::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(error(function, last_failure()))
    }
}

/// For `map_err` on a cust call that wraps `function`.
pub fn failure(function: &str) -> impl Fn(CudaError) -> Error {
    move |_| error(function, last_failure())
}

pub fn initialise() -> Result<()> {
    cust::init(cust::CudaFlags::empty()).map_err(failure("cuInit"))
}

/// Whether a failure means that this machine has no GPU to offer.
pub fn is_absent(code: c_int) -> bool {
    matches!(code, NO_DEVICE | STUB_LIBRARY)
}

#[cold]
pub fn error(function: &str, code: c_int) -> Error {
    let (kind, cause) = match code {
        _ if is_absent(code) => {
            return Error::new(Kind::NoGpu, "no NVIDIA driver or no visible GPU was found");
        }
        OUT_OF_MEMORY => (Kind::OutOfMemory, "out of GPU memory".into()),
        SHUTTING_DOWN => (Kind::NoGpu, "the process is exiting".into()),
        DRIVER_TOO_OLD | PTX_TOO_NEW => (Kind::Cuda(code), "the NVIDIA driver is too old".into()),
        NO_CODE_FOR_GPU => (Kind::Cuda(code), "this build has no kernels for this GPU".into()),
        NOT_INITIALISED => (Kind::Cuda(code), "CUDA cannot start, as is usual after a fork".into()),
        _ => (Kind::Cuda(code), describe(code)),
    };
    Error::new(kind, format!("{function}: {cause} (CUDA error {code})"))
}

fn describe(code: c_int) -> String {
    // Declared anew because cust's declaration takes its closed enum.
    #[allow(clashing_extern_declarations)]
    unsafe extern "C" {
        fn cuGetErrorString(code: c_int, text: *mut *const c_char) -> c_int;
    }
    let mut text = ptr::null();
    // SAFETY: the driver leaves `text` null or points it at a static string.
    unsafe {
        cuGetErrorString(code, &mut text);
        if text.is_null() {
            "unknown error".into()
        } else {
            CStr::from_ptr(text).to_string_lossy().into()
        }
    }
}

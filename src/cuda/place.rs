//! Where a pointer's memory lies.

use std::ffi::{c_int, c_uint, c_void};
use std::{io, ptr};

use cust::sys::{self, CUpointer_attribute as Attribute};

use super::driver;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Ordinary host memory, which the driver knows nothing of.
    Pageable,
    Pinned(Owner),
    Managed(Owner),
    Device(Owner),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    pub(super) device: u32,
    /// Null for memory from a pool, which belongs to the device as a whole.
    pub(super) context: sys::CUcontext,
}

impl Place {
    pub fn host_can_reach(self) -> bool {
        !matches!(self, Self::Device(_))
    }

    /// Whether kernels use it where it lies. They could use pinned memory, but only at the bus's pace.
    pub fn is_resident(self) -> bool {
        matches!(self, Self::Device(_) | Self::Managed(_))
    }
}

/// Does not start CUDA: in a process that has not, the driver will not answer.
#[inline]
pub fn locate(name: &str, pointer: *const u8) -> Result<Place> {
    ask_driver(pointer).or_else(|silence| locate_unaided(name, pointer, silence))
}

fn locate_unaided(name: &str, pointer: *const u8, silence: c_int) -> Result<Place> {
    // The driver is silent after a fork or with its context lost too, with device pointers about.
    if driver::is_absent(silence) || host_can_read(pointer) {
        return Ok(Place::Pageable);
    }
    let cause = driver::error("cuPointerGetAttributes", silence);
    Err(Error::new(cause.kind, format!("{name} is not host memory, and CUDA fails: {cause}")))
}

/// Has the kernel read from the page, as a signal set, in a request that it then finds invalid.
fn host_can_read(pointer: *const u8) -> bool {
    const SET_BYTES: usize = 8;
    let (no_such_action, set) = (-1, pointer.addr() & !(SET_BYTES - 1));
    // SAFETY: the request changes nothing, and a bad address makes it fail rather than fault.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, no_such_action, set, 0_usize, SET_BYTES) };
    io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// Fails with the bare code, as most host calls come this way and need no message.
#[inline]
fn ask_driver(pointer: *const u8) -> std::result::Result<Place, c_int> {
    const HOST: c_uint = sys::CUmemorytype::CU_MEMORYTYPE_HOST as c_uint;
    const DEVICE: c_uint = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as c_uint;

    let (mut kind, mut managed, mut device): (c_uint, c_uint, c_int) = (0, 0, 0);
    let mut context: sys::CUcontext = ptr::null_mut();
    let mut questions = [
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        Attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
    ];
    let mut answers: [*mut c_void; 4] = [
        (&raw mut kind).cast(),
        (&raw mut managed).cast(),
        (&raw mut device).cast(),
        (&raw mut context).cast(),
    ];
    // SAFETY: each answer points to a local of its attribute's type; `pointer` is not followed.
    let status = unsafe {
        sys::cuPointerGetAttributes(4, questions.as_mut_ptr(), answers.as_mut_ptr(), pointer as u64)
    };
    let owner = Owner { device: device.max(0) as u32, context };
    match kind {
        _ if status != sys::CUresult::CUDA_SUCCESS => Err(driver::last_failure()),
        _ if managed != 0 => Ok(Place::Managed(owner)),
        DEVICE => Ok(Place::Device(owner)),
        HOST => Ok(Place::Pinned(owner)),
        _ => Ok(Place::Pageable),
    }
}

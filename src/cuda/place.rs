//! Where a pointer's memory lies.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use cust::sys::{self, CUpointer_attribute as Attribute};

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

/// Does not start CUDA: in a process that has not, the query fails and all memory is pageable.
pub fn locate(pointer: *const u8) -> Place {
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
        _ if status != sys::CUresult::CUDA_SUCCESS => Place::Pageable,
        _ if managed != 0 => Place::Managed(owner),
        DEVICE => Place::Device(owner),
        HOST => Place::Pinned(owner),
        _ => Place::Pageable,
    }
}

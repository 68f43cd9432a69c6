//! Device memory, from a pool of the driver's that is private to recore and ordered by stream.

use std::collections::BTreeMap;
use std::{env, ptr};

use bytemuck::Pod;
use cust::device::Device;
use cust::sys;

use super::driver::failure;
use super::{Gpu, context};
use crate::error::Result;
use crate::per_process::PerProcess;

/// By default, this fraction of a device's memory may stay with recore between calls.
const KEPT_FRACTION: usize = 8;

/// By device: a pool outlives every context.
static POOLS: PerProcess<BTreeMap<sys::CUdevice, Pool>> = PerProcess::new();

#[derive(Clone, Copy)]
pub struct Pool(sys::CUmemoryPool);

// SAFETY: the driver's pools are thread-safe.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// `None` on the few devices without pools, such as some virtual GPUs.
    pub(super) fn of(device: Device) -> Result<Option<Self>> {
        let supported = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
        if context::attribute(device, supported)? == 0 {
            return Ok(None);
        }
        let mut pools = POOLS.lock();
        if let Some(&pool) = pools.get(&device.as_raw()) {
            return Ok(Some(pool));
        }
        Ok(Some(*pools.entry(device.as_raw()).or_insert(Self::new(device)?)))
    }

    fn new(device: Device) -> Result<Self> {
        let total = device.total_memory().map_err(failure("cuDeviceTotalMem"))?;
        let asked = env::var("RECORE_CACHE_MIB").ok().and_then(|value| value.parse::<u64>().ok());
        let mut kept =
            asked.map_or((total / KEPT_FRACTION) as u64, |it| it.saturating_mul(1 << 20));
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.as_raw(),
            },
            win32SecurityAttributes: ptr::null_mut(),
            reserved: [0; 64],
        };
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut pool = ptr::null_mut();
        // SAFETY: all pointers are to locals of the documented types; a half-made pool is destroyed.
        unsafe {
            driver!(cuMemPoolCreate(&mut pool, &properties))?;
            driver!(cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()))
                .inspect_err(|_| _ = sys::cuMemPoolDestroy(pool))?;
        }
        Ok(Self(pool))
    }
}

pub(super) fn trim_pools() -> Result<()> {
    // SAFETY: pools are never destroyed, and trimming spares what is in use.
    POOLS.lock().values().try_for_each(|pool| unsafe { driver!(cuMemPoolTrimTo(pool.0, 0)) })
}

/// Device memory that work queued on the stream may use until the buffer is dropped, and no longer.
/// Dropping does not wait: the memory is reused only after that work is done.
pub struct Buffer<'gpu, T> {
    gpu: &'gpu Gpu,
    start: *mut T,
    len: usize,
}

impl Gpu {
    pub fn alloc<T>(&self, len: usize) -> Result<Buffer<'_, T>> {
        let (mut address, bytes) = (0, len * size_of::<T>());
        // SAFETY: writes to a local; the pool and the stream are alive.
        unsafe {
            match self.context.pool {
                _ if bytes == 0 => {}
                Some(pool) => {
                    driver!(cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, self.stream.0))?
                }
                None => driver!(cuMemAlloc_v2(&mut address, bytes))?,
            }
        }
        Ok(Buffer { gpu: self, start: address as *mut T, len })
    }

    pub fn alloc_zeroed<T>(&self, len: usize) -> Result<Buffer<'_, T>> {
        let buffer = self.alloc(len)?;
        if len > 0 {
            // SAFETY: the range is the buffer's own.
            unsafe {
                driver!(cuMemsetD8Async(
                    buffer.start as u64,
                    0,
                    len * size_of::<T>(),
                    self.stream.0
                ))
            }?;
        }
        Ok(buffer)
    }

    /// Queues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges are valid until the stream has done the copy, and do not overlap.
    pub(super) unsafe fn copy<T>(&self, from: *const T, to: *mut T, len: usize) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe {
            driver!(cuMemcpyAsync(to as u64, from as u64, len * size_of::<T>(), self.stream.0))
        }
    }
}

impl<T> Buffer<'_, T> {
    /// A device address: for kernels, never to be followed here.
    pub fn ptr(&self) -> *mut T {
        self.start
    }

    /// The contents, once the stream has caught up.
    pub fn fetch(&self) -> Result<Vec<T>>
    where
        T: Pod,
    {
        let mut values = vec![T::zeroed(); self.len];
        // SAFETY: both hold `len` elements, and a copy to pageable memory is done when it returns.
        unsafe { self.gpu.copy(self.start, values.as_mut_ptr(), self.len) }?;
        self.gpu.wait().map(|()| values)
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        let (address, stream) = (self.start as u64, self.gpu.stream.0);
        // SAFETY: the address came from the matching allocator, and is freed after the queued work.
        // A failure here means that the context is lost, which the next call reports.
        unsafe {
            match self.gpu.context.pool {
                _ if address == 0 => {}
                Some(_) => _ = sys::cuMemFreeAsync(address, stream),
                None => _ = (sys::cuStreamSynchronize(stream), sys::cuMemFree_v2(address)),
            }
        }
    }
}

//! The memory pool that recore keeps on each device. It is the driver's, and ordered by stream.

use std::collections::BTreeMap;
use std::ptr;

use cust::sys;

use super::Device;
use super::arena::ARENA_BYTES;
use crate::error::Result;
use crate::per_process::PerProcess;
use crate::settings;

/// By default, this fraction of a device's memory may stay with recore between calls.
const KEPT_FRACTION: usize = 8;

/// By device: a pool outlives every context.
static POOLS: PerProcess<BTreeMap<sys::CUdevice, Pool>> = PerProcess::new();

/// Pooled memory whose free failed after a fault. `cudaDeviceReset` leaves it, so it is freed later.
static LEFTOVERS: PerProcess<Vec<sys::CUdeviceptr>> = PerProcess::new();

/// Shares out the memory that may stay with recore between calls.
#[derive(Clone, Copy)]
pub struct Budget {
    pub has_arena: bool,
    pool_bytes: usize,
}

impl Budget {
    /// An arena gets only a small part, since most jobs cannot use it.
    pub fn of(device: Device) -> Result<Self> {
        let share = device.memory_bytes()? / KEPT_FRACTION;
        let kept = settings::device_cache_limit().unwrap_or(share);
        let has_arena = kept >= 8 * ARENA_BYTES;
        Ok(Self { has_arena, pool_bytes: kept - usize::from(has_arena) * ARENA_BYTES })
    }
}

#[derive(Clone, Copy)]
pub struct Pool(pub(super) sys::CUmemoryPool);

// SAFETY: the driver's pools are thread-safe.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// For a new context. `None` on the few devices without pools, such as some virtual GPUs.
    pub(super) fn of(device: Device, budget: Budget) -> Result<Option<Self>> {
        let supported = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
        if device.attribute(supported)? == 0 {
            return Ok(None);
        }
        let mut pools = POOLS.lock();
        if let Some(&pool) = pools.get(&device.handle()) {
            // Most likely the device was reset, by someone who wants its memory back.
            free_leftovers();
            return pool.trim().map(|()| Some(pool));
        }
        Ok(Some(*pools.entry(device.handle()).or_insert(Self::new(device, budget)?)))
    }

    fn new(device: Device, budget: Budget) -> Result<Self> {
        let mut kept = budget.pool_bytes as u64;
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: device.handle(),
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

    /// Returns idle memory to the device. Freed memory is idle once its stream has been waited for.
    pub(super) fn trim(self) -> Result<()> {
        // SAFETY: pools are never destroyed.
        unsafe { driver!(cuMemPoolTrimTo(self.0, 0)) }
    }
}

pub(super) fn trim_pools() -> Result<()> {
    POOLS.lock().values().map(|pool| pool.trim()).fold(Ok(()), Result::and)
}

/// Needs a current context.
pub(super) fn free_leftovers() {
    // SAFETY: each address is an allocation that nothing uses or has freed.
    LEFTOVERS.lock().retain(|&address| unsafe { driver!(cuMemFree_v2(address)) }.is_err());
}

/// For an allocation that nothing uses any more.
pub(super) fn free_later(address: sys::CUdeviceptr) {
    LEFTOVERS.lock().push(address);
}

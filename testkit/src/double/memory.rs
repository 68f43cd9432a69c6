//! The double's memory. The host faults on a device address, as it would with a real GPU.

use std::collections::BTreeMap;
use std::ptr;

use super::OUT_OF_MEMORY;

/// What new memory holds. Not 0, so that a job which reads back a count goes on to do some work.
const RUBBISH: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pooled,
    Pinned,
    Managed,
}

pub struct Allocation {
    pub kind: Kind,
    /// 0 for a pool's.
    pub context: usize,
    pub device: usize,
    /// The stream that alone may use it, until that has been waited for.
    pub only_for: Option<usize>,
    address: usize,
    bytes: usize,
    /// The contents, if they are not at the address.
    hidden: Vec<u8>,
}

impl Allocation {
    pub fn is_on_device(&self) -> bool {
        matches!(self.kind, Kind::Device | Kind::Pooled)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the mapping is the allocation's own.
        unsafe { libc::munmap(self.address as _, self.bytes) };
    }
}

pub struct Memory {
    /// Of each device.
    pub capacity: usize,
    pub allocations: BTreeMap<usize, Allocation>,
}

impl Memory {
    pub fn free(&self, device: usize) -> usize {
        let on_device =
            self.allocations.values().filter(|it| it.is_on_device() && it.device == device);
        self.capacity.saturating_sub(on_device.map(|it| it.bytes).sum())
    }

    pub fn allocate(
        &mut self,
        kind: Kind,
        bytes: usize,
        device: usize,
    ) -> Result<(usize, &mut Allocation), i32> {
        assert!(bytes > 0, "an allocation of 0 bytes");
        let on_device = matches!(kind, Kind::Device | Kind::Pooled);
        if on_device && bytes > self.free(device) {
            return Err(OUT_OF_MEMORY);
        }
        let access = if on_device { libc::PROT_NONE } else { libc::PROT_READ | libc::PROT_WRITE };
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new.
        let address =
            unsafe { libc::mmap(ptr::null_mut(), bytes, access, private, -1, 0) } as usize;
        let hidden = vec![RUBBISH; if on_device { bytes } else { 0 }];
        let new = Allocation { kind, context: 0, device, only_for: None, address, bytes, hidden };
        Ok((address, self.allocations.entry(address).or_insert(new)))
    }

    pub fn find(&mut self, address: usize) -> Option<&mut Allocation> {
        let (_, before) = self.allocations.range_mut(..=address).next_back()?;
        (address < before.address + before.bytes).then_some(before)
    }

    /// Where the bytes really are, for work on `stream`.
    pub fn reach(&mut self, address: usize, bytes: usize, stream: usize) -> *mut u8 {
        let Some(allocation) = self.find(address) else { return address as *mut u8 };
        let offset = address - allocation.address;
        assert!(offset + bytes <= allocation.bytes, "a range runs past its allocation");
        assert!(
            allocation.only_for.is_none_or(|only| only == stream),
            "memory is used on one stream before its allocation on another is known to be done"
        );
        if allocation.is_on_device() {
            allocation.hidden[offset..].as_mut_ptr()
        } else {
            address as _
        }
    }
}

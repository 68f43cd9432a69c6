//! Planes on the device, in a buffer that may hold only the latest of them.

use std::ops::Range;
use std::ptr;

use crate::stencil::abi::RingView;

#[derive(Clone, Copy)]
pub struct Ring {
    pub start: *mut f32,
    pub plane_floats: usize,
    /// In planes.
    pub len: usize,
}

impl Ring {
    /// For a launch that uses no plane before `first`.
    pub fn view_from(&self, first: usize) -> RingView {
        let turn = first / self.len * self.len;
        RingView {
            start: self.start.wrapping_sub(turn * self.plane_floats),
            wraps_at: i32::try_from(turn + self.len).unwrap_or(i32::MAX),
            len: self.len as i32,
        }
    }

    /// Cuts planes where the ring ends, and gives each part's address.
    pub fn parts(self, planes: Range<usize>) -> impl Iterator<Item = (Range<usize>, *mut f32)> {
        let cut = planes.end.min((planes.start / self.len + 1) * self.len);
        let address = move |plane| self.start.wrapping_add(plane % self.len * self.plane_floats);
        let parts = [planes.start..cut, cut..planes.end].into_iter().filter(|it| !it.is_empty());
        parts.map(move |part| (part.clone(), address(part.start)))
    }
}

impl RingView {
    pub const NONE: Self = Self { start: ptr::null_mut(), wraps_at: i32::MAX, len: 0 };

    /// All planes, one after the other.
    pub fn linear(start: *mut f32) -> Self {
        Self { start, wraps_at: i32::MAX, len: i32::MAX }
    }
}

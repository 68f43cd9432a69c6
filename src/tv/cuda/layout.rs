//! Where the state lies on the device.

use std::ops::Range;

use crate::tv::abi::CHECK_EVERY;
use crate::tv::view::View;

/// A little more room than the rule below gives often saves a whole chunk.
const SLACK_BYTES: usize = 32 << 20;

/// A pass reads one copy of the state and writes another. Two whole copies would be 12 volumes in
/// 3D, so there they overlap, to make 9: one lies `shift` planes behind the other, and a pass goes
/// in chunks, each of which overwrites only what earlier chunks have used up.
#[derive(Clone, Copy)]
pub struct Layout {
    pub area: usize,
    pub plane_floats: usize,
    pub image_floats: usize,
    shift: usize,
    chunk: usize,
}

/// Which copy holds the current state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Low,
    High,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }
}

impl Layout {
    pub fn new(view: &View, images: usize) -> Self {
        let area = (view.across.len * view.down.len).next_multiple_of(4);
        let (planes, plane_floats) = (view.along.len, 2 * view.rank * area);
        let room = planes / 2 + SLACK_BYTES / (images * plane_floats * size_of::<f32>());
        let (shift, chunk) = if view.rank == 2 || room >= planes || room < 2 * CHECK_EVERY {
            (planes, planes)
        } else {
            let chunk = planes.div_ceil(planes.div_ceil(room - CHECK_EVERY));
            (chunk + CHECK_EVERY, chunk)
        };
        Self { area, plane_floats, image_floats: (planes + shift) * plane_floats, shift, chunk }
    }

    /// In floats.
    pub fn offset(&self, side: Side) -> usize {
        if side == Side::High { self.shift * self.plane_floats } else { 0 }
    }

    /// The chunks of a pass that reads `from`, in the order that they must run.
    pub fn chunks(&self, planes: Range<usize>, from: Side) -> impl Iterator<Item = Range<usize>> {
        let (count, chunk) = (planes.len().div_ceil(self.chunk), self.chunk);
        (0..count).map(move |turn| {
            let start =
                planes.start + chunk * if from == Side::High { turn } else { count - 1 - turn };
            start..planes.end.min(start + chunk)
        })
    }
}

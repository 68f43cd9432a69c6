//! Where the state lies on the device, and how a pass is cut into blocks.

use std::ops::Range;

use super::super::abi::*;
use super::super::view::View;
use crate::cuda::{Gpu, Grid};

/// A little more room than the rule below gives often saves a whole chunk.
const SLACK_BYTES: usize = 32 << 20;
/// Keeps a thread's sums accurate in single precision.
const MAX_SEGMENT: usize = 4096;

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
    pub fn chunks(&self, planes: usize, from: Side) -> impl Iterator<Item = Range<usize>> {
        let (count, chunk) = (planes.div_ceil(self.chunk), self.chunk);
        let index = move |turn| if from == Side::High { turn } else { count - 1 - turn };
        (0..count).map(index).map(move |index| index * chunk..planes.min((index + 1) * chunk))
    }
}

/// How many pieces of `size` cover `len`, if neighbours overlap by a halo from each.
pub fn pieces(len: usize, size: usize, halo: usize) -> usize {
    len.saturating_sub(2 * halo).div_ceil(size - 2 * halo).max(1)
}

pub struct Tiling {
    pub across: usize,
    pub down: usize,
    pub segments: usize,
    pub segment: usize,
    pub grid: Grid,
}

impl Tiling {
    pub fn new(gpu: &Gpu, view: &View, images: usize, planes: usize, iterations: usize) -> Self {
        let (across, down, warps, shared_bytes, resident) = if view.rank == 2 {
            let strips = pieces(view.across.len, STRIP_WIDTH, STRIP_HALO);
            (strips, 1, STRIP_WARPS, 0, crate::knob("RESIDENT", STRIPS_PER_MULTIPROCESSOR))
        } else {
            let rows = crate::knob("ROWS", ROWS_PER_WARP);
            let per_warp =
                SHARED_BYTES_PER_WARP + TILE_WIDTH * 56 * rows - TILE_WIDTH * 56 * ROWS_PER_WARP;
            let warps = crate::knob("WARPS", TILE_WARPS).min(gpu.shared_memory() / per_warp);
            let across = pieces(view.across.len, TILE_WIDTH, CHECK_EVERY);
            let down = pieces(view.down.len, warps * rows, CHECK_EVERY);
            (across, down, warps, warps * per_warp, 1)
        };
        // More segments spread the work more evenly, but each has to fill the pipeline anew.
        let (columns, multiprocessors) = (across * down * images, gpu.multiprocessors());
        let time = |&segment: &usize| {
            let turns = (columns * planes.div_ceil(segment)).div_ceil(multiprocessors);
            // A multiprocessor with few blocks also waits out latencies.
            (segment + 2 * iterations) * (turns + crate::knob("LAT", 1) * turns.div_ceil(resident))
        };
        let fewest_turns = columns.div_ceil(multiprocessors);
        let segment = (fewest_turns..4 * fewest_turns.min(8) + fewest_turns + 8)
            .map(|turns| planes.div_ceil(turns * multiprocessors / columns).min(MAX_SEGMENT))
            .min_by_key(time)
            .expect("the range is not empty");
        let segment = crate::knob("SEGMENT", segment);
        let segments = planes.div_ceil(segment);
        let grid = Grid { blocks: columns * segments, threads: 32 * warps as u32, shared_bytes };
        Self { across, down, segments, segment, grid }
    }
}

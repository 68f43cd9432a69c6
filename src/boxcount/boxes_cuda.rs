//! Boxes of any side on the GPU. Host data passes through in slabs; only the bits stay.

use std::array::from_fn;

use super::abi::{self, BOX_MERGE_ROWS, BoxBits, BoxCut, BoxMerge, BoxOutline, BoxTally};
use super::boxes::{BitRows, Bounds, Boxes};
use super::cuda::grid_for;
use super::plan::{self, words};
use super::{Settings, Shape};
use crate::array::Input;
use crate::cuda::{Buffer, Gpu};
use crate::error::Result;

pub fn count(
    gpu: &Gpu,
    grid: &Input<u8>,
    shape: Shape,
    boxes: &Boxes,
    settings: &Settings,
) -> Result<(Vec<u64>, Bounds)> {
    gpu.must_wait("the counts go through the host")?;
    let lattices = boxes.begin(shape, &settings.progress)?;
    let limit = settings.device_memory_limit;
    let height = plan::rows_per_slab(shape, lattices, grid.place.is_resident(), limit)?;
    let advance = |work| settings.progress.advance_queued(gpu, work);

    let (bits, found) = (gpu.alloc::<u32>(words(shape))?, gpu.alloc_zeroed::<u32>(8)?);
    for first in (0..shape.rows()).step_by(height) {
        let rows = height.min(shape.rows() - first);
        let part = grid.part(first * shape.width()..(first + rows) * shape.width());
        let slab = gpu.input(&part)?;
        let arguments = BoxBits {
            grid: slab.ptr(),
            extents: shape.0,
            bits: bits.ptr(),
            bounds: found.ptr(),
            first_row: first as u32,
            rows: rows as u32,
        };
        let items = words(shape) / shape.rows() * rows;
        gpu.launch(abi::box_bits, grid_for(gpu, abi::box_bits, items)?, &arguments)?;
        advance(part.len() as u64)?;
    }
    let found = found.fetch()?;
    let bounds = Bounds {
        start: from_fn(|axis| !found[axis] as usize),
        end: from_fn(|axis| found[4 + axis] as usize),
    };
    let back_end = Cuda { gpu, counts: gpu.alloc_zeroed(lattices)? };
    Ok((boxes.count(back_end, bits, shape, bounds, advance)?, bounds))
}

struct Cuda<'a> {
    gpu: &'a Gpu,
    counts: Buffer<'a, u64>,
}

impl<'a> BitRows for Cuda<'a> {
    type Rows = Buffer<'a, u32>;

    fn outline(&self, bits: &Self::Rows, shape: Shape) -> Result<Self::Rows> {
        let (gpu, edge) = (self.gpu, self.gpu.alloc(words(shape))?);
        let arguments =
            BoxOutline { from: bits.ptr(), extents: shape.0, to: edge.ptr(), rank: shape.rank() };
        gpu.launch(abi::box_outline, grid_for(gpu, abi::box_outline, words(shape))?, &arguments)?;
        Ok(edge)
    }

    fn merge(&self, bits: &Self::Rows, shape: Shape, cuts: [BoxCut; 3]) -> Result<Self::Rows> {
        let (gpu, boxes) = (self.gpu, shape.merged(cuts));
        let merged = gpu.alloc_zeroed(words(boxes))?;
        let [y, z, t] = cuts;
        let arguments = BoxMerge {
            from: bits.ptr(),
            extents: shape.0,
            to: merged.ptr(),
            boxes: boxes.0,
            y,
            z,
            t,
        };
        let items = words(shape) / shape.0[1] * shape.0[1].div_ceil(BOX_MERGE_ROWS as usize);
        gpu.launch(abi::box_merge, grid_for(gpu, abi::box_merge, items)?, &arguments)?;
        Ok(merged)
    }

    fn tally(&mut self, bits: &Self::Rows, shape: Shape, cut: BoxCut, index: usize) -> Result<()> {
        let arguments = BoxTally {
            bits: bits.ptr(),
            count: self.counts.ptr().wrapping_add(index),
            cut,
            multiples: (0..u32::BITS).step_by(cut.side).map(|bit| 1 << bit).sum(),
            words: (words(shape) / shape.rows()) as u32,
            items: words(shape) as u32,
        };
        let grid = grid_for(self.gpu, abi::box_tally, words(shape))?;
        self.gpu.launch(abi::box_tally, grid, &arguments)
    }

    fn counts(self) -> Result<Vec<u64>> {
        self.counts.fetch()
    }
}

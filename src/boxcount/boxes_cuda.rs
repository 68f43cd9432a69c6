//! Boxes of any side or origin on the GPU. Host data passes through in slabs; only the bits stay.

use std::array::from_fn;

use super::abi::{self, BOX_COLUMN_ROWS, BoxBits, BoxCrop, BoxCut, BoxMerge, BoxOutline, BoxTally};
use super::boxes::{BitRows, Boxes};
use super::cuda::{climb, grid_for};
use super::plan::{self, words};
use super::{Bounds, Settings, Shape};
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
    let (bits, bounds) = pack(gpu, grid, shape, boxes, lattices, settings)?;
    let back_end = Cuda { gpu, counts: gpu.alloc_zeroed(lattices)? };
    let advance = |work| settings.progress.advance_queued(gpu, work);
    Ok((boxes.count(back_end, bits, shape, bounds, advance)?, bounds))
}

/// The same for the levels of a cropped object or of an outline, up to one box or beyond.
pub fn count_levels(
    gpu: &Gpu,
    grid: &Input<u8>,
    shape: Shape,
    boxes: &Boxes,
    settings: &Settings,
) -> Result<(Vec<u64>, Bounds)> {
    gpu.must_wait("the counts go through the host")?;
    settings.progress.begin(grid.len() as u64)?;
    let (mut bits, bounds) = pack(gpu, grid, shape, boxes, shape.levels().max(2), settings)?;
    if bounds.is_empty() {
        return Ok((vec![0], bounds));
    }
    if boxes.outline {
        bits = outline(gpu, &bits, shape)?;
    }
    let object = Shape(bounds.extents());
    let [odd_words, even_words] = [1, 2].map(|level| words(object.at_level(level)));
    let counts = gpu.alloc_zeroed::<u64>(object.levels().max(2))?;
    let levels = gpu.alloc::<u32>(odd_words + even_words)?;
    let arguments = BoxCrop {
        from: bits.ptr(),
        extents: shape.0,
        corner: bounds.start,
        to: levels.ptr(),
        boxes: object.at_level(1).0,
        counts: counts.ptr(),
    };
    gpu.launch(abi::box_crop, grid_for(gpu, abi::box_crop, odd_words)?, &arguments)?;
    climb(gpu, object, levels.ptr(), levels.ptr().wrapping_add(odd_words), counts.ptr())?;
    Ok((counts.fetch()?, bounds))
}

/// The grid's bits, and the bounds in which to lay the boxes. It leaves room for so many `counts`.
fn pack<'a>(
    gpu: &'a Gpu,
    grid: &Input<u8>,
    shape: Shape,
    boxes: &Boxes,
    counts: usize,
    settings: &Settings,
) -> Result<(Buffer<'a, u32>, Bounds)> {
    let limit = settings.device_memory_limit;
    let height = plan::rows_per_slab(shape, counts, grid.place.is_resident(), limit)?;

    let bits = gpu.alloc::<u32>(words(shape))?;
    let found = gpu.alloc_zeroed::<u32>(if boxes.crop { 8 } else { 0 })?;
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
        settings.progress.advance_queued(gpu, part.len() as u64)?;
    }
    if !boxes.crop {
        return Ok((bits, Bounds::whole(shape)));
    }
    let found = found.fetch()?;
    let bounds = Bounds {
        start: from_fn(|axis| !found[axis] as usize),
        end: from_fn(|axis| found[4 + axis] as usize),
    };
    Ok((bits, bounds))
}

fn outline<'a>(gpu: &'a Gpu, bits: &Buffer<u32>, shape: Shape) -> Result<Buffer<'a, u32>> {
    let edge = gpu.alloc(words(shape))?;
    let arguments =
        BoxOutline { from: bits.ptr(), extents: shape.0, to: edge.ptr(), rank: shape.rank() };
    let items = columns_of_words(shape);
    gpu.launch(abi::box_outline, grid_for(gpu, abi::box_outline, items)?, &arguments)?;
    Ok(edge)
}

/// How many there are of `BOX_COLUMN_ROWS` rows.
fn columns_of_words(shape: Shape) -> usize {
    words(shape) / shape.0[1] * shape.0[1].div_ceil(BOX_COLUMN_ROWS as usize)
}

struct Cuda<'a> {
    gpu: &'a Gpu,
    counts: Buffer<'a, u64>,
}

impl<'a> BitRows for Cuda<'a> {
    type Rows = Buffer<'a, u32>;

    fn outline(&self, bits: &Self::Rows, shape: Shape) -> Result<Self::Rows> {
        outline(self.gpu, bits, shape)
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
        let items = columns_of_words(shape);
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

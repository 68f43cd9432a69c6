//! Box counting: how many boxes of side 1, 2, 4, ... hold a set voxel, and the dimension that gives.
//!
//! Level `k` is the grid of boxes of side 2^k. Boxes start at the origin, and a partial one at a far
//! edge counts. Both back ends read the caller's bytes once, and keep all other levels as bits.
//! [`boxes`] has the boxes of any other side or origin.

mod abi;
mod boxes;
mod boxes_cpu;
mod boxes_cuda;
mod cpu;
mod cuda;
mod fit;
mod plan;
mod shape;

pub use boxes::Boxes;
pub use fit::{Fit, Sides};
pub use shape::Shape;

use crate::array::Input;
use crate::backend::{HostData, Placement};
use crate::cuda::Place;
use crate::error::Result;
use crate::progress::Progress;

/// From this many threads on, the CPU reads pinned memory faster than the bus carries it: a GiB
/// takes 34 ms on four, 19 ms on eight, and 25 ms on an H100.
const THREADS_THAT_MATCH_THE_BUS: usize = 6;
/// Below this, the CPU is done before a GPU has begun.
const MIN_BYTES_FOR_GPU: usize = 4 << 20;

#[derive(Default)]
pub struct Settings {
    pub placement: Placement,
    pub progress: Progress,
    /// In bytes.
    pub device_memory_limit: Option<usize>,
}

/// The occupied boxes of each of `shape.levels()` levels.
pub fn count(grid: &Input<u8>, shape: Shape, settings: &Settings) -> Result<Vec<u64>> {
    assert_eq!(grid.len(), shape.voxels());
    let mut counts = settings.placement.run(
        &[grid],
        host_data(grid),
        |gpu| cuda::count(gpu, grid, shape, settings),
        // SAFETY: the job writes to none of the caller's arrays.
        || cpu::count(unsafe { grid.as_slice() }, shape, &settings.progress),
    )?;
    counts.truncate(shape.levels());
    Ok(counts)
}

/// The count for each side of `boxes`. If it lists none, for up to `levels` powers of two.
pub fn counts(
    grid: &Input<u8>,
    shape: Shape,
    mut boxes: Boxes,
    levels: usize,
    settings: &Settings,
) -> Result<Vec<u64>> {
    if boxes.sides.is_empty() {
        if boxes.offsets == 1 && !boxes.outline && !boxes.crop {
            return count(grid, shape, settings);
        }
        boxes.sides = (0..levels.min(shape.levels())).map(|level| 1 << level).collect();
    }
    Ok(count_boxes(grid, shape, &boxes, settings)?.0)
}

/// Without a `range` or listed sides, a cropped object chooses its own.
pub fn dimension(
    grid: &Input<u8>,
    shape: Shape,
    mut boxes: Boxes,
    range: Option<Sides>,
    settings: &Settings,
) -> Result<Fit> {
    if !boxes.sides.is_empty() {
        boxes.sides.retain(|&side| range.is_none_or(|range| range.contains(side)));
        require!(!boxes.sides.is_empty(), "none of the sides lies from min_side to max_side");
        return Fit::of_sides(&count_boxes(grid, shape, &boxes, settings)?.0, &boxes.sides);
    }
    let levels = range.unwrap_or(Sides { min: 1, max: None }).among(shape.levels())?;
    if range.is_some() || !boxes.crop {
        return Fit::of_levels(&counts(grid, shape, boxes, levels.end() + 1, settings)?, levels);
    }
    // No object is longer than the grid.
    boxes.sides = fit::object_sides(&[shape.0.into_iter().fold(1, usize::max)]);
    let (counts, extents) = count_boxes(grid, shape, &boxes, settings)?;
    Fit::of_object(&counts, &extents)
}

/// The count for each side of `boxes`, and the extents of the object's bounding box.
fn count_boxes(
    grid: &Input<u8>,
    shape: Shape,
    boxes: &Boxes,
    settings: &Settings,
) -> Result<(Vec<u64>, [usize; 4])> {
    assert_eq!(grid.len(), shape.voxels());
    let (counts, bounds) = settings.placement.run(
        &[grid],
        host_data(grid),
        |gpu| boxes_cuda::count(gpu, grid, shape, boxes, settings),
        // SAFETY: the job writes to none of the caller's arrays.
        || boxes_cpu::count(unsafe { grid.as_slice() }, shape, boxes, &settings.progress),
    )?;
    Ok((counts, bounds.extents()))
}

/// Pageable memory would have to be read by the CPU just to be sent.
fn host_data(grid: &Input<u8>) -> HostData {
    HostData::to_gpu_if(
        matches!(grid.place, Place::Pinned(_))
            && grid.len() >= MIN_BYTES_FOR_GPU
            && crate::cpu::threads() < THREADS_THAT_MATCH_THE_BUS,
    )
}

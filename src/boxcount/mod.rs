//! Box counting: how many boxes of side 1, 2, 4, ... hold a set voxel, and the dimension that gives.
//!
//! Level `k` is the grid of boxes of side 2^k. Boxes start at the origin, and a partial one at a far
//! edge counts. Both back ends read the caller's bytes once, and keep all other levels as bits.

mod abi;
mod cpu;
mod cuda;
mod fit;
mod plan;
mod shape;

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
    // Pageable memory would have to be read by the CPU just to be sent.
    let worth_sending = matches!(grid.place, Place::Pinned(_))
        && grid.len() >= MIN_BYTES_FOR_GPU
        && crate::cpu::threads() < THREADS_THAT_MATCH_THE_BUS;
    let mut counts = settings.placement.run(
        &[grid],
        HostData::to_gpu_if(worth_sending),
        |gpu| cuda::count(gpu, grid, shape, settings),
        // SAFETY: the job writes to none of the caller's arrays.
        || cpu::count(unsafe { grid.as_slice() }, shape, &settings.progress),
    )?;
    counts.truncate(shape.levels());
    Ok(counts)
}

//! How a pass is cut into blocks.

use crate::cuda::{Gpu, Grid};
use crate::tv::abi::*;
use crate::tv::view::View;

/// Keeps a thread's sums accurate in single precision.
const MAX_SEGMENT: usize = 4096;
/// With more patches than this for each multiprocessor, strips are faster: past 1024² on an H100.
const MAX_PATCH_TURNS: usize = 3;

/// Which kernel file does a pass: `tv_2d_patches`, `tv_2d_strips` or `tv_3d`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Patches,
    Strips,
    Tiles,
}

pub struct Tiling {
    pub scheme: Scheme,
    pub across: usize,
    pub down: usize,
    pub segments: usize,
    pub segment: usize,
    pub grid: Grid,
}

/// What a launch has to cover.
pub struct Work<'a> {
    pub view: &'a View,
    pub images: usize,
    pub planes: usize,
    pub iterations: usize,
}

/// How many pieces of `size` cover `len`, if neighbours overlap by a halo from each.
pub fn pieces(len: usize, size: usize, halo: usize) -> usize {
    len.saturating_sub(2 * halo).div_ceil(size - 2 * halo).max(1)
}

impl Work<'_> {
    pub fn tile(&self, gpu: &Gpu) -> Tiling {
        if self.view.rank == 3 {
            let warps = TILE_WARPS.min(gpu.shared_memory() / TILE_SHARED_BYTES_PER_WARP);
            let across = pieces(self.view.across.len, TILE_WIDTH, CHECK_EVERY);
            let down = pieces(self.view.down.len, warps * TILE_ROWS_PER_WARP, CHECK_EVERY);
            let segment = self.best_segment(gpu, across * down, 1);
            return self.tiling(Scheme::Tiles, [across, down], segment, warps);
        }
        let strips = pieces(self.view.across.len, STRIP_WIDTH, STRIP_HALO);
        self.patches(gpu, strips).unwrap_or_else(|| {
            let segment = self.best_segment(gpu, strips, STRIPS_PER_MULTIPROCESSOR);
            self.tiling(Scheme::Strips, [strips, 1], segment, STRIP_WARPS)
        })
    }

    /// In as few turns as the registers allow, and within those, as small as can be.
    fn patches(&self, gpu: &Gpu, strips: usize) -> Option<Tiling> {
        let most_warps = PATCH_WARPS.min(gpu.shared_memory() / PATCH_SHARED_BYTES_PER_WARP);
        (1..=MAX_PATCH_TURNS).find_map(|turns| {
            let segments = turns * gpu.multiprocessors() / (strips * self.images);
            let segment = self.planes.div_ceil(segments.max(1));
            let warps = self
                .view
                .along
                .len
                .min(segment + 2 * self.iterations)
                .div_ceil(PATCH_ROWS_PER_WARP);
            (segments > 0 && warps <= most_warps)
                .then(|| self.tiling(Scheme::Patches, [strips, 1], segment, warps))
        })
    }

    /// More segments spread the work more evenly, but each has to fill the pipeline anew.
    fn best_segment(&self, gpu: &Gpu, tiles: usize, resident: usize) -> usize {
        let (columns, multiprocessors) = (tiles * self.images, gpu.multiprocessors());
        let time = |&segment: &usize| {
            let blocks_each = (columns * self.planes.div_ceil(segment)).div_ceil(multiprocessors);
            // Latencies cost each set of resident blocks about as much as one block more.
            (segment + 2 * self.iterations) * (blocks_each + blocks_each.div_ceil(resident))
        };
        let fewest = columns.div_ceil(multiprocessors);
        (fewest..fewest + 32)
            .map(|each| self.planes.div_ceil(each * multiprocessors / columns).min(MAX_SEGMENT))
            .min_by_key(time)
            .expect("the range is not empty")
    }

    fn tiling(
        &self,
        scheme: Scheme,
        [across, down]: [usize; 2],
        segment: usize,
        warps: usize,
    ) -> Tiling {
        let segments = self.planes.div_ceil(segment);
        let shared_bytes = match scheme {
            Scheme::Patches => warps * PATCH_SHARED_BYTES_PER_WARP,
            Scheme::Strips => 0,
            Scheme::Tiles => warps * TILE_SHARED_BYTES_PER_WARP,
        };
        let blocks = across * down * segments * self.images;
        let grid = Grid { blocks, threads: 32 * warps as u32, shared_bytes };
        Tiling { scheme, across, down, segments, segment, grid }
    }
}

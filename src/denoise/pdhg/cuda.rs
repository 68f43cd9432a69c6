//! Chooses a kernel and a tiling for each pass.

use super::Pdhg;
use super::abi::*;
use crate::cuda::{Grid, Kernel};
use crate::error::Result;
use crate::stencil::cuda::{Launch, Segments, Strips, Tiles, pieces};
use crate::stencil::{Round, View};

/// As in `kernels/denoise/pdhg.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Variant {
    Plain,
    Shifted,
    General,
}

/// How a kernel's blocks cover a plane.
#[derive(Clone, Copy, Debug)]
struct Blocks {
    across: usize,
    down: usize,
    threads: usize,
    shared_bytes: usize,
    /// See `Segments`.
    latency: usize,
}

pub fn advance(pdhg: &Pdhg, launch: &Launch) -> Result<()> {
    let Launch { gpu, view, round, .. } = *launch;
    let variant = if !pdhg.is_plain() || pdhg.starts_warm(round) || launch.wraps() {
        Variant::General
    } else if pdhg.model.floor == 0.0 || pdhg.has_offsets {
        Variant::Shifted
    } else {
        Variant::Plain
    };
    let (rank, pixels) = (view.rank - 2, view.plane() / pdhg.channels());
    let several = Blocks::of_pixels(view.plane().div_ceil(PIXELS_PER_THREAD));
    let (kernel, blocks) = match round.len() {
        0 if launch.is_last => (pdhg_finish[rank], several),
        0 if pdhg.is_plain() => (pdhg_evaluate[rank], several),
        0 => (pdhg_evaluate_general[rank], Blocks::of_pixels(pixels)),
        1 => (pdhg_once[rank], Blocks::of_pixels(pixels)),
        _ if view.rank == 2 => return queue_strips(pdhg, launch, variant),
        _ => (pdhg_tiles[variant as usize], Blocks::of_tiles(view, variant, gpu.shared_memory())),
    };
    let Blocks { across, down, threads, shared_bytes, latency } = blocks;
    let segments = Segments {
        planes: launch.planes,
        lead_in: (2 * round.len()).max(1),
        columns: across * down * launch.images,
        multiprocessors: gpu.multiprocessors(),
        resident: gpu.resident_blocks(kernel, threads as u32, shared_bytes)?,
        latency,
    };
    let tiles = Tiles { across, down, segment: segments.best_length() };
    queue(pdhg, launch, kernel, tiles, Grid { blocks: 1, threads: threads as u32, shared_bytes })
}

fn queue_strips(pdhg: &Pdhg, launch: &Launch, variant: Variant) -> Result<()> {
    let Launch { gpu, view, images, planes, round, .. } = *launch;
    let kernel = pdhg_strips[variant as usize];
    let block = |strips: usize| Grid {
        blocks: 1,
        threads: (32 * strips * round.len() / WARP_STAGES) as u32,
        shared_bytes: strips * (STRIP_STATE_BYTES + variant.rings() * STRIP_RING_BYTES),
    };
    let strips = Strips {
        // The last lane's shuffle gives it its own pixels, so in the last strip those must all lie outside.
        width: view.across.len + 4,
        halo: round.len().next_multiple_of(4),
        images,
        planes,
        lead_in: 2 * round.len(),
        multiprocessors: gpu.multiprocessors(),
    };
    let resident = |it: Grid| gpu.resident_blocks(kernel, it.threads, it.shared_bytes);
    let (count, tiles) = strips.best(|count| resident(block(count)))?;
    queue(pdhg, launch, kernel, tiles, block(count))
}

fn queue(
    pdhg: &Pdhg,
    launch: &Launch,
    kernel: Kernel<PdhgPass>,
    tiles: Tiles,
    block: Grid,
) -> Result<()> {
    let Launch { gpu, round, scalings, .. } = *launch;
    let (pass, blocks) = launch.pass(tiles);
    let arguments = PdhgPass {
        pass,
        scalings,
        model: pdhg.model,
        is_warm_start: pdhg.starts_warm(round),
        steps: std::array::from_fn(|stage| pdhg.steps(round.start + stage)),
    };
    gpu.launch(kernel, Grid { blocks, ..block }, &arguments)
}

impl Variant {
    /// In shared memory: one for the input, and one for the guide.
    fn rings(self) -> usize {
        if self == Self::General { 2 } else { 1 }
    }
}

impl Pdhg {
    fn starts_warm(&self, round: &Round) -> bool {
        self.is_warm && round.start == 0
    }
}

impl Blocks {
    fn of_pixels(threads: usize) -> Self {
        let across = threads.div_ceil(PIXEL_THREADS);
        Self { across, down: 1, threads: PIXEL_THREADS, shared_bytes: 0, latency: 16 }
    }

    fn of_tiles(view: &View, variant: Variant, shared_memory: usize) -> Self {
        let per_warp = TILE_STATE_BYTES_PER_WARP + variant.rings() * TILE_RING_BYTES_PER_WARP;
        let needed = view.down.len.max(2 * WARP_STAGES + 1).div_ceil(TILE_ROWS_PER_WARP);
        let warps = TILE_WARPS.min(shared_memory / per_warp).min(needed);
        Self {
            across: pieces(view.across.len, TILE_WIDTH, WARP_STAGES),
            down: pieces(view.down.len, warps * TILE_ROWS_PER_WARP, WARP_STAGES),
            threads: 32 * warps,
            shared_bytes: warps * per_warp,
            latency: 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stencil::Shape;

    #[test]
    fn tiles_cover_the_plane_and_fit_every_chip() {
        plankit::for_all(500, (plankit::any_chip(), 1..3000_usize, 1..3000_usize), |case| {
            let (chip, view) = (case.0, View::of(Shape([case.1, case.2, 9])));
            for variant in [Variant::Plain, Variant::Shifted, Variant::General] {
                let blocks = Blocks::of_tiles(&view, variant, chip.shared_per_block);
                let (rows, halos) = (blocks.threads / 32 * TILE_ROWS_PER_WARP, 2 * WARP_STAGES);
                assert!(blocks.across * (TILE_WIDTH - halos) + halos >= view.across.len);
                assert!(blocks.down * (rows - halos) + halos >= view.down.len);
                assert!(chip.resident_blocks(blocks.threads, 255, blocks.shared_bytes) > 0);
            }
        });
    }
}

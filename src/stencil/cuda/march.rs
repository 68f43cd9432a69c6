//! Launches a method's instance of the generic kernel, `kernels/stencil/march.cuh`.

use super::{Launch, Segments, Tiles, pieces};
use crate::cuda::Grid;
use crate::error::Result;
use crate::stencil::abi::{MARCH_PIXELS, MARCH_PREFETCH_2D, MARCH_WARPS, March};
use crate::stencil::{Pointwise, View};

/// In 2D a block is one warp, so each of a multiprocessor's warp schedulers works through its own.
const SCHEDULERS: [usize; 2] = [4, 1];
/// What a block's start costs besides its lead-in, in steps.
const START_STEPS: [usize; 2] = [4, 0];

impl Launch<'_> {
    pub fn march<M: Pointwise>(&self, method: &M) -> Result<()> {
        let (gpu, rank, iterations) = (self.gpu, self.view.rank, self.round.len());
        let stencil = method.stencil();
        let is_short = iterations < stencil.passes(rank).longest;
        let kernel = method.kernels()[2 * (rank - 2) + usize::from(is_short)];
        let threads = if rank == 2 { 32 } else { 32 * MARCH_WARPS as u32 };
        let (halo, planes_ahead) = (iterations * M::REACH, iterations * stencil.reach);
        let [across, down] = tiles(self.view, halo);
        let prefetched = [MARCH_PREFETCH_2D, M::PREFETCH_3D][rank - 2];
        let floats = stencil.components(rank) + 1 + usize::from(stencil.is_guided);
        let plane_bytes = floats * MARCH_PIXELS * threads as usize * size_of::<f32>();
        let shared_bytes = if gpu.copies_to_shared_memory() { prefetched * plane_bytes } else { 0 };
        let schedulers = SCHEDULERS[rank - 2];
        let segments = Segments {
            planes: self.planes,
            lead_in: halo + planes_ahead + START_STEPS[rank - 2],
            columns: across * down * self.images,
            multiprocessors: gpu.multiprocessors() * schedulers,
            resident: gpu.resident_blocks(kernel, threads, shared_bytes)? / schedulers,
            latency: 1,
        };
        let (pass, blocks) = self.pass(Tiles { across, down, segment: segments.best_length() });
        let (planes_ahead, factors) = (planes_ahead as i32, self.round.factors());
        gpu.launch(
            kernel,
            Grid { blocks, threads, shared_bytes },
            &March { pass, planes_ahead, factors, method: *method },
        )
    }
}

/// Across, and down.
fn tiles(view: &View, halo: usize) -> [usize; 2] {
    if view.rank == 2 {
        return [
            pieces(view.across.len, 32 * MARCH_PIXELS, halo.next_multiple_of(MARCH_PIXELS)),
            1,
        ];
    }
    [pieces(view.across.len, 32, halo), pieces(view.down.len, MARCH_WARPS * MARCH_PIXELS, halo)]
}

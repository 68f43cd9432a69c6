//! Chooses a kernel and a tiling for each pass.

use super::Fgp;
use super::abi::*;
use super::tiling::{Chip, Scheme, Work};
use crate::cuda::Grid;
use crate::error::Result;
use crate::stencil::cuda::Launch;

pub fn advance(fgp: &Fgp, launch: &Launch) -> Result<()> {
    let Launch { gpu, view, images, planes, round, .. } = *launch;
    let variant = 2 * usize::from(fgp.anisotropic) + usize::from(fgp.nonnegative);
    let is_streamed = view.is_reordered() || view.rank == 2 && launch.wraps();
    let kernel = |scheme| {
        let variants = match scheme {
            Scheme::Patches => fgp_patches,
            Scheme::Strips if is_streamed => fgp_strips_streamed,
            Scheme::Strips if round.len() < STRIP_ITERATIONS => fgp_strips_general,
            Scheme::Strips if round.checks > 0 || launch.is_last => fgp_strips_checked,
            Scheme::Strips => fgp_strips,
            Scheme::Tiles if is_streamed => fgp_tiles_reordered,
            Scheme::Tiles if round.len() < WARP_STAGES => fgp_tiles_general,
            Scheme::Tiles if round.checks > 0 || launch.is_last => fgp_tiles_checked,
            Scheme::Tiles => fgp_tiles,
        };
        variants[variant]
    };
    let resident_blocks = |scheme: Scheme, warps| {
        let Grid { threads, shared_bytes, .. } = scheme.grid(1, warps);
        gpu.resident_blocks(kernel(scheme), threads, shared_bytes)
    };
    let chip = Chip {
        multiprocessors: gpu.multiprocessors(),
        shared_memory: gpu.shared_memory(),
        patch_turns: if is_streamed { 0 } else { gpu.tuning().fgp_patch_turns },
        resident_blocks: &resident_blocks,
    };
    let tiling = Work { view, images, planes, iterations: round.len() }.tile(&chip)?;

    let mut weights = [Weights::default(); STRIP_ITERATIONS];
    let stages = weights[STRIP_ITERATIONS - round.len()..].iter_mut();
    for (stage, momentum) in stages.zip(round.factors::<STRIP_ITERATIONS>()) {
        let push = 1.0 + momentum;
        *stage = Weights { momentum, push, drag: 1.0 - push };
    }
    let (pass, blocks) = launch.pass(tiling.tiles);
    let order = view.order.map(|axis| axis as i32);
    let arguments = FgpPass { pass, lambda: fgp.lambda, rate: fgp.rate, order, weights };
    gpu.launch(kernel(tiling.scheme), tiling.scheme.grid(blocks, tiling.warps), &arguments)
}

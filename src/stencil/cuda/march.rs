//! Launches a method's instance of the generic kernel, `kernels/stencil/march.cuh`.

use super::{Launch, Tiles};
use crate::cuda::{Grid, Kernel};
use crate::error::Result;
use crate::stencil::View;
use crate::stencil::abi::{MARCH_THREADS, Pass};

/// Each segment reads two planes more than it writes. The longest keeps a thread's sums accurate.
const SEGMENT: [usize; 2] = [8, 4096];
/// Several turns of the GPU even out the end of a launch.
const TURNS: usize = 4;

impl Launch<'_> {
    /// `kernels` are the 2D and the 3D one, and `arguments` adds the method's own to a pass.
    pub fn march<Arguments>(
        &self,
        kernels: &[Kernel<Arguments>],
        arguments: impl FnOnce(Pass) -> Arguments,
    ) -> Result<()> {
        let (gpu, kernel) = (self.gpu, kernels[self.view.rank - 2]);
        let at_once = gpu.multiprocessors() * gpu.resident_blocks(kernel, MARCH_THREADS, 0)?;
        let (pass, blocks) = self.pass(tiles(self.view, self.images, self.planes, at_once));
        gpu.launch(kernel, Grid::new(blocks, MARCH_THREADS), &arguments(pass))
    }
}

fn tiles(view: &View, images: usize, planes: usize, blocks_at_once: usize) -> Tiles {
    let width = if view.rank == 2 { MARCH_THREADS as usize } else { 32 };
    let across = view.across.len.div_ceil(width);
    let down = view.down.len.div_ceil(MARCH_THREADS as usize / width);
    let segments = (TURNS * blocks_at_once).div_ceil(across * down * images).max(1);
    Tiles { across, down, segment: planes.div_ceil(segments).clamp(SEGMENT[0], SEGMENT[1]) }
}

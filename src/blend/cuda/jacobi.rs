//! Chooses the tiles for the Jacobi steps, and queues the launches.

use std::{mem, ptr};

use super::patches;
use crate::array::Input;
use crate::blend::abi::{
    self, Jacobi, LARGE_TILE_HALO, LARGE_TILE_HEIGHT, LARGE_TILE_WIDTH, SMALL_TILE_HALO,
    SMALL_TILE_HEIGHT, SMALL_TILE_WIDTH, Scene, TILE_THREADS,
};
use crate::blend::regions::Region;
use crate::cuda::{Gpu, Grid, Kernel};
use crate::error::Result;
use crate::progress::Progress;

struct Tiling {
    kernel: Kernel<Jacobi>,
    halo: usize,
    /// Without the halo.
    size: [usize; 2],
    across: usize,
    down: usize,
    /// The numbers of the tiles that hold a masked pixel.
    active: Vec<u32>,
}

impl Tiling {
    /// Large tiles waste less on halos, but a small region cannot spread them over the whole GPU.
    fn choose(gpu: &Gpu, region: &Region) -> Self {
        let large = [LARGE_TILE_WIDTH, LARGE_TILE_HEIGHT];
        let large = Self::new(abi::blend_jacobi_large, large, LARGE_TILE_HALO, region);
        if large.blocks() > gpu.multiprocessors() {
            return large;
        }
        let small = [SMALL_TILE_WIDTH, SMALL_TILE_HEIGHT];
        let small = Self::new(abi::blend_jacobi_small, small, SMALL_TILE_HALO, region);
        if small.blocks() > gpu.multiprocessors() { large } else { small }
    }

    fn new(kernel: Kernel<Jacobi>, tile: [usize; 2], halo: usize, region: &Region) -> Self {
        let size = tile.map(|side| side - 2 * halo);
        let (across, down) =
            (region.rect.width.div_ceil(size[0]), region.rect.height.div_ceil(size[1]));
        let in_row = |row| {
            region
                .tiles(row * size[1], size)
                .map(move |tile| (row * across + tile.x / size[0]) as u32)
        };
        Self { kernel, halo, size, across, down, active: (0..down).flat_map(in_row).collect() }
    }

    fn blocks(&self) -> usize {
        3 * self.active.len()
    }
}

pub fn solve(
    gpu: &Gpu,
    scene: Scene,
    region: &Region,
    steps: u64,
    progress: &Progress,
) -> Result<()> {
    let tiling = Tiling::choose(gpu, region);
    let Tiling { halo, size, across, down, ref active, .. } = tiling;
    // SAFETY: the list outlives the array, and its upload.
    let list = unsafe { Input::new("tiles", active.as_ptr(), &[active.len()]) }?;
    let list = (active.len() < across * down).then(|| gpu.input(&list)).transpose()?;
    if list.is_some() {
        gpu.wait()?;
    }

    let (width, height) = (across * size[0] + 2 * halo, down * size[1] + 2 * halo);
    let len = 3 * width * height;
    let (terms, values) = (gpu.alloc(len)?, gpu.alloc::<f32>(2 * len)?);
    let mut job = Jacobi {
        scene,
        terms: terms.ptr(),
        values: values.ptr(),
        next: values.ptr().wrapping_add(len),
        plane_width: width as i32,
        plane_height: height as i32,
        tiles: list.as_ref().map_or(ptr::null(), |list| list.ptr()),
        tiles_across: across as u32,
        halo: halo as i32,
        steps: 0,
    };

    gpu.launch(abi::blend_jacobi_start, patches(gpu, width, height), &job)?;
    let area = region.covered_area() as u64;
    for done in (0..steps).step_by(halo) {
        job.steps = (steps - done).min(halo as u64) as i32;
        gpu.launch(tiling.kernel, Grid::new(tiling.blocks(), TILE_THREADS), &job)?;
        mem::swap(&mut job.values, &mut job.next);
        progress.advance_queued(gpu, area * job.steps as u64)?;
        // A small region's time goes into launches, which the count of pixels does not show.
        progress.advance(0)?;
    }
    gpu.launch(abi::blend_jacobi_paint, patches(gpu, region.rect.width, region.rect.height), &job)
}

//! The converging solver's passes as launches. Only the error comes back, once an iteration.

use std::{array, ptr};

use super::patches;
use crate::blend::abi::{
    self, COARSE_CELLS, COARSE_LEVELS, COARSE_THREADS, Coarsest, GUIDE_LEVELS, MARGIN, Network,
    Pair, Scalars, Scene, Solver, float4,
};
use crate::blend::multigrid::{self, Level, Passes};
use crate::blend::regions::Region;
use crate::cuda::{Buffer, Gpu, Grid, Kernel};
use crate::error::Result;
use crate::progress::Progress;

pub fn solve(
    gpu: &Gpu,
    scene: Scene,
    region: &Region,
    tolerance: f32,
    progress: &Progress,
) -> Result<()> {
    let mut levels = Level::all(region);
    let coarsest =
        1 + levels[1..].iter().filter(|level| level.width * level.height > COARSE_CELLS).count();
    // One more level, whose correction stays zero, lets the last ascend like any other.
    levels.push(Level { width: 2, height: 2 });
    let finest = levels[0];

    let cells = 3 * levels.iter().map(Level::cells).sum::<usize>() + 2 * finest.cells();
    let memory = gpu.alloc_zeroed::<float4>(cells)?;
    let mut unused = memory.ptr();
    let mut array = |level: &Level| {
        let first_cell = unused.wrapping_add(MARGIN * level.pitch() + MARGIN);
        unused = unused.wrapping_add(level.cells());
        first_cell
    };
    let (direction, solution) = (array(&finest), array(&finest));
    let network = |level: &Level| Network {
        stencils: array(level),
        residual: array(level),
        correction: array(level),
        width: level.width as i32,
        height: level.height as i32,
    };
    let networks: Vec<_> = levels.iter().map(network).collect();

    let pixels = patches(gpu, finest.width, finest.height);
    let (partial_sums, scalars) = (gpu.alloc(pixels.blocks)?, gpu.alloc_zeroed(1)?);
    let is_sparse = 2 * region.covered_area() < region.rect.area();
    let solver = Solver {
        scene,
        pair: Pair::new(&networks, is_sparse),
        direction,
        solution,
        partial_sums: partial_sums.ptr(),
        scalars: scalars.ptr(),
    };
    let mut passes = Launches { gpu, networks, is_sparse, coarsest, solver, pixels, scalars };

    passes.on_finest(abi::blend_equations, pixels)?;
    (0..levels.len() - 2).try_for_each(|level| passes.on_pair(abi::blend_coarsen, level))?;
    multigrid::solve(&mut passes, region, tolerance, progress)?;
    passes.on_finest(abi::blend_paint_solution, pixels)
}

impl Pair {
    /// Of the first two `networks`. The last is no part of the problem, and so no guide.
    fn new(networks: &[Network], is_sparse: bool) -> Self {
        let guide = networks[..networks.len() - 1].get(GUIDE_LEVELS).filter(|_| is_sparse);
        let none = Network { stencils: ptr::null_mut(), ..networks[0] };
        Self { fine: networks[0], coarse: networks[1], guide: *guide.unwrap_or(&none) }
    }
}

/// Made only by [`solve`], which keeps alive all that it points to.
struct Launches<'gpu> {
    gpu: &'gpu Gpu,
    networks: Vec<Network>,
    is_sparse: bool,
    coarsest: usize,
    solver: Solver,
    /// The largest grid.
    pixels: Grid,
    scalars: Buffer<'gpu, Scalars>,
}

impl Launches<'_> {
    fn quads(&self, level: usize) -> Grid {
        let Network { width, height, .. } = self.networks[level];
        patches(self.gpu, width as usize / 2, height as usize / 2)
    }

    fn on_finest(&self, kernel: Kernel<Solver>, grid: Grid) -> Result<()> {
        self.gpu.launch(kernel, grid, &self.solver)
    }

    fn on_pair(&self, kernel: Kernel<Pair>, level: usize) -> Result<()> {
        let pair = Pair::new(&self.networks[level..], self.is_sparse);
        self.gpu.launch(kernel, self.quads(level), &pair)
    }
}

impl Passes for Launches<'_> {
    fn coarsest(&self) -> usize {
        self.coarsest
    }

    fn descend(&mut self, level: usize) -> Result<()> {
        self.on_pair(abi::blend_descend, level)
    }

    fn solve_coarsest(&mut self) -> Result<()> {
        let networks = &self.networks[self.coarsest..];
        let count = networks.len() - 1;
        assert!(count < COARSE_LEVELS);
        let job = Coarsest {
            levels: array::from_fn(|level| networks[level.min(count)]),
            count: count as i32,
        };
        self.gpu.launch(abi::blend_solve_coarsest, Grid::new(1, COARSE_THREADS), &job)
    }

    fn ascend(&mut self, level: usize) -> Result<()> {
        match level {
            0 => self.on_finest(abi::blend_ascend_finest, self.quads(0)),
            _ => self.on_pair(abi::blend_ascend, level),
        }
    }

    fn error(&mut self) -> Result<f32> {
        Ok(self.scalars.fetch()?[0].error)
    }

    fn step(&mut self) -> Result<()> {
        [abi::blend_turn, abi::blend_aim, abi::blend_move]
            .into_iter()
            .try_for_each(|kernel| self.on_finest(kernel, self.pixels))
    }
}

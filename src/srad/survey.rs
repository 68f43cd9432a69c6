//! Finds a region that holds speckle alone.
//!
//! Windows are spread over the image, each a square of cells. In an even one the cells' means
//! differ only by chance, so they explain little of its variance.

use super::abi::{CELLS_PER_SIDE, CellSums, Survey};
use super::{Job, Region};
use crate::cpu;

const SIDE: usize = CELLS_PER_SIDE as usize;
const LARGEST_CELL: usize = 8;
/// Along each axis. So the survey takes a bounded time.
const MOST_WINDOWS: usize = 32;
/// Of the best window's pixels that are not black. Dark speckle may round a few to 0.
const LEAST_LIT: f64 = 0.98;

/// What a window holds, black aside.
struct Window {
    index: usize,
    lit: f64,
    /// Variance / mean².
    speckle: f64,
    /// The share of the variance that lies between its cells.
    unevenness: f64,
}

impl Survey {
    /// None for an image that is too thin for a window.
    pub fn of(job: &Job) -> Option<Self> {
        let extents = [job.width, job.height];
        if extents.iter().any(|&extent| extent < SIDE) {
            return None;
        }
        let cell = extents.map(|extent| (extent / (4 * SIDE)).clamp(1, LARGEST_CELL));
        let room = [0, 1].map(|axis| extents[axis] - SIDE * cell[axis]);
        let step = [0, 1].map(|axis| room[axis].div_ceil(MOST_WINDOWS - 1).max(cell[axis]));
        let windows = [0, 1].map(|axis| room[axis] / step[axis] + 1);
        Some(Self { width: job.width, cell, step, windows })
    }

    pub fn cells(&self) -> usize {
        self.windows[0] * self.windows[1] * SIDE * SIDE
    }

    fn region(&self, window: usize) -> Region {
        let at = [window % self.windows[0], window / self.windows[0]];
        let [columns, rows] = [0, 1].map(|axis| {
            let start = at[axis] * self.step[axis];
            start..start + SIDE * self.cell[axis]
        });
        Region { columns, rows }
    }

    /// What `srad_survey` does on the GPU.
    pub fn sum_cells(&self, pixels: &[f32]) -> Vec<CellSums> {
        let mut sums = vec![CellSums::default(); self.cells()];
        cpu::for_each(sums.chunks_mut(SIDE * SIDE).enumerate(), |(window, cells)| {
            let Region { columns, rows } = self.region(window);
            for (down, y) in rows.enumerate() {
                let runs = pixels[y * self.width..][columns.clone()].chunks(self.cell[0]);
                for (cell, run) in cells[down / self.cell[1] * SIDE..].iter_mut().zip(runs) {
                    for pixel in run.iter().map(|&pixel| f64::from(pixel)) {
                        cell.lit += f64::from(pixel > 0.0);
                        cell.sum += pixel;
                        cell.squares += pixel * pixel;
                    }
                }
            }
        });
        sums
    }

    /// None if all windows are black or flat.
    pub fn choose(&self, sums: &[CellSums]) -> Option<Region> {
        let windows = sums.chunks(SIDE * SIDE).enumerate();
        let mut windows: Vec<_> =
            windows.filter_map(|(at, cells)| Window::new(at, cells)).collect();
        // Those that reach into black surroundings go.
        let most = windows.iter().map(|window| window.lit).reduce(f64::max)?;
        windows.retain(|window| window.lit >= LEAST_LIT * most);
        // Edges and lettering raise the speckle, and saturation lowers it.
        windows.sort_by(|a, b| a.speckle.total_cmp(&b.speckle));
        let typical = &windows[windows.len() / 10..=windows.len() / 2];
        let best = typical.iter().min_by(|a, b| a.unevenness.total_cmp(&b.unevenness))?;
        Some(self.region(best.index))
    }
}

impl Window {
    fn new(index: usize, cells: &[CellSums]) -> Option<Self> {
        let total = |of: fn(&CellSums) -> f64| cells.iter().map(of).sum::<f64>();
        let (lit, sum) = (total(|cell| cell.lit), total(|cell| cell.sum));
        let flat = sum * sum / lit;
        let spread = total(|cell| cell.squares) - flat;
        let between = total(|cell| cell.sum * cell.sum / cell.lit.max(1.0)) - flat;
        let speckle = spread / flat;
        // Below this lies the rounding of a flat window. A black one gives NaN.
        (speckle > 1e-12).then_some(Self { index, lit, speckle, unevenness: between / spread })
    }
}

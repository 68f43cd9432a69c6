//! Blending on the CPU.

mod colour;
mod jacobi;
mod multigrid;

use super::host::{self, Scene};
use super::regions::{Rect, Region};
use super::{Job, Method};
use crate::cpu;
use crate::error::Result;
use crate::progress::Progress;

/// One more region costs about as much as this many pixels.
const REGION_OVERHEAD: usize = 1 << 12;
/// Less than this does not pay for waking a thread.
const PIXELS_PER_TASK: usize = 1 << 15;

pub fn blend(job: &Job, progress: &Progress) -> Result<()> {
    let coverage = host::survey(job)?;
    let regions = coverage.regions(REGION_OVERHEAD);
    progress.begin(job.work(&regions))?;
    let solve = |region: &Region| {
        // SAFETY: the output is written only below, when all scenes are gone.
        let problem = Problem::new(unsafe { Scene::new(job, region.rect) }, region, progress)?;
        match job.method {
            Method::Jacobi { steps } => jacobi::solve(&problem, steps),
            Method::Converge { tolerance } => multigrid::solve(&problem, tolerance),
        }
    };
    let canvases = regions.iter().map(solve).collect::<Result<Vec<_>>>()?;
    // SAFETY: no scene is left.
    unsafe {
        host::copy_dest(job);
        for (canvas, region) in canvases.iter().zip(&regions) {
            host::paste(job, canvas, region.rect);
        }
    }
    Ok(())
}

/// One region, as both solvers see it. Coordinates are relative to the region.
struct Problem<'a> {
    scene: Scene<'a>,
    region: &'a Region<'a>,
    progress: &'a Progress,
    inside: Vec<bool>,
}

impl<'a> Problem<'a> {
    fn new(scene: Scene<'a>, region: &'a Region, progress: &'a Progress) -> Result<Self> {
        let Rect { width, height, .. } = region.rect;
        let [west, east, north, south] = region.open_sides();
        let (mut masked, mut inside) = (cpu::zeroed(width * height)?, cpu::zeroed(width * height)?);
        for_each_row(&mut masked, width, progress, |y, row| {
            row.iter_mut().enumerate().for_each(|(x, masked)| *masked = scene.is_masked(x, y));
        })?;
        for_each_row(&mut inside, width, progress, |y, row| {
            let [above, here, below] = [y.saturating_sub(1), y, (y + 1).min(height - 1)]
                .map(|y| &masked[y * width..][..width]);
            if (y > 0 || north) && (y + 1 < height || south) {
                row.copy_from_slice(here);
                row[0] &= west;
                row[width - 1] &= east;
                for (from, neighbours) in [(0, above), (0, below), (0, &here[1..]), (1, here)] {
                    row[from..].iter_mut().zip(neighbours).for_each(|(all, next)| *all &= next);
                }
            }
        })?;
        Ok(Self { scene, region, progress, inside })
    }

    fn is_inside(&self, x: usize, y: usize) -> bool {
        self.inside[y * self.region.rect.width + x]
    }

    /// West, east, north and south. Past the region's edge, the pixel itself.
    fn neighbours(&self, x: usize, y: usize) -> [(usize, usize); 4] {
        let Rect { width, height, .. } = self.region.rect;
        let (east, south) = ((x + 1).min(width - 1), (y + 1).min(height - 1));
        [(x.saturating_sub(1), y), (east, y), (x, y.saturating_sub(1)), (x, south)]
    }

    /// The region's canvas: the destination, with `colour` at the pixels inside.
    fn paint(&self, colour: impl Fn(usize, usize) -> [u8; 3] + Sync) -> Result<Vec<u8>> {
        let dest = self.scene.dest;
        let mut canvas = cpu::zeroed(self.region.rect.height * dest.row_bytes)?;
        for_each_row(&mut canvas, dest.row_bytes, self.progress, |y, row| {
            row.copy_from_slice(dest.row(y));
            for (x, pixel) in row.chunks_exact_mut(dest.channels).enumerate() {
                if self.is_inside(x, y) {
                    pixel[dest.channels - 1] = 255;
                    pixel[..3].copy_from_slice(&colour(x, y));
                }
            }
        })?;
        Ok(canvas)
    }
}

fn for_each_row<T: Send>(
    plane: &mut [T],
    width: usize,
    progress: &Progress,
    work: impl Fn(usize, &mut [T]) + Sync,
) -> Result<()> {
    let rows = PIXELS_PER_TASK.div_ceil(width);
    cpu::try_for_each(plane.chunks_mut(rows * width).enumerate(), |(task, band)| {
        (task * rows..).zip(band.chunks_mut(width)).for_each(|(y, row)| work(y, row));
        progress.advance(0)
    })
}

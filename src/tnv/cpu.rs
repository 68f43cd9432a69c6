//! One pass an iteration, over bands of rows, from one copy of the state to another.
//!
//! A row lies in groups of 16 columns, each with all its channels side by side, since the dual step
//! couples them. Columns past the image's edge hold zeros, and so does the dual field wherever it
//! points out of the image.

use std::mem;

use bytemuck::Zeroable;
use fearless_simd::{Simd, f32x16, f64x8, prelude::*};

use super::Job;
use super::steps::{Steps, Sums};
use crate::cpu::{self, FloatMode};
use crate::error::Result;
use crate::progress::Progress;

const LANES: usize = 16;
const BANDS_PER_THREAD: usize = 4;
const LEAST_CELLS_PER_BAND: usize = 1 << 10;

#[repr(align(64))]
#[derive(Clone, Copy, Zeroable)]
struct Lanes([f32; LANES]);

impl Lanes {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    fn of<S: Simd>(values: f32x16<S>) -> Self {
        Self(values.to_array())
    }
}

/// One channel of one group of columns.
#[derive(Clone, Copy, Zeroable)]
struct Cell {
    image: Lanes,
    /// Along x and y.
    dual: [Lanes; 2],
}

pub struct Solver<'job> {
    job: &'job Job,
    row_cells: usize,
    input: Vec<Lanes>,
    state: Vec<Cell>,
    /// The state after a step that may yet be dropped.
    trial: Vec<Cell>,
    /// What lies above the first row.
    zeros: Vec<Cell>,
}

impl<'job> Solver<'job> {
    /// Starts from a black image.
    pub fn new(job: &'job Job, pixels: &[f32], progress: &Progress) -> Result<Self> {
        let row_cells = job.width.div_ceil(LANES) * job.channels;
        let (cells, go_on) = (row_cells * job.height, || progress.advance(0));
        let mut input = cpu::zeroed_while::<Lanes>(cells, go_on)?;
        cpu::for_each(input.chunks_mut(row_cells).enumerate(), |(y, row)| {
            for channel in 0..job.channels {
                let line = &pixels[(channel * job.height + y) * job.width..][..job.width];
                let cells = row[channel..].iter_mut().step_by(job.channels);
                for (cell, values) in cells.zip(line.chunks(LANES)) {
                    cell.0[..values.len()].copy_from_slice(values);
                }
            }
        });
        Ok(Self {
            job,
            row_cells,
            input,
            state: cpu::zeroed_while(cells, go_on)?,
            trial: cpu::zeroed_while(cells, go_on)?,
            zeros: cpu::zeroed(row_cells)?,
        })
    }

    /// Makes the input the result.
    pub fn take_input(&mut self) {
        self.state.iter_mut().zip(&self.input).for_each(|(cell, input)| cell.image = *input);
    }

    pub fn export(&self, pixels: &mut [f32]) {
        let Job { width, height, channels, .. } = *self.job;
        cpu::for_each(pixels.chunks_mut(width * height).enumerate(), |(channel, plane)| {
            for (line, row) in plane.chunks_mut(width).zip(self.state.chunks(self.row_cells)) {
                let cells = row[channel..].iter().step_by(channels);
                for (values, cell) in line.chunks_mut(LANES).zip(cells) {
                    values.copy_from_slice(&cell.image.0[..values.len()]);
                }
            }
        });
    }

    pub fn keep_step(&mut self) {
        mem::swap(&mut self.state, &mut self.trial);
    }

    /// Each row has sums of its own, so their total does not depend on the bands.
    pub fn try_step(&mut self, steps: &Steps, progress: &Progress) -> Result<Sums> {
        let (job, row_cells) = (self.job, self.row_cells);
        let rows = job.height.div_ceil(BANDS_PER_THREAD * cpu::threads());
        let rows = rows.max(LEAST_CELLS_PER_BAND.div_ceil(row_cells));
        let step = Step {
            job,
            row_cells,
            input: &self.input,
            state: &self.state,
            zeros: &self.zeros,
            tau: steps.tau as f32,
            sigma: steps.sigma as f32,
            pull: (steps.tau / (steps.tau + 2.0 * f64::from(job.lambda))) as f32,
        };
        let mut sums = cpu::zeroed::<Sums>(job.height)?;
        let bands = self.trial.chunks_mut(rows * row_cells).zip(sums.chunks_mut(rows));
        cpu::try_for_each(bands.enumerate(), |(index, (band, sums))| {
            step.band(index * rows, band, sums, progress)
        })?;
        // Only now has the first row of each band a new row above it.
        cpu::for_each(sums.iter_mut().enumerate().step_by(rows), |(y, sums)| {
            let [above, row] = step.rows(&self.trial, y);
            sums.primal_residual = step.primal_residual(y, above, row);
        });
        Ok(sums.iter().fold(Sums::default(), Sums::plus))
    }
}

struct Step<'a> {
    job: &'a Job,
    row_cells: usize,
    input: &'a [Lanes],
    state: &'a [Cell],
    zeros: &'a [Cell],
    tau: f32,
    sigma: f32,
    /// How far the primal step moves the image towards the input.
    pull: f32,
}

impl Step<'_> {
    /// The row above `y`, and that row.
    #[inline(always)]
    fn rows<'a>(&'a self, cells: &'a [Cell], y: usize) -> [&'a [Cell]; 2] {
        let row = |y: usize| &cells[y * self.row_cells..][..self.row_cells];
        [y.checked_sub(1).map_or(self.zeros, row), row(y)]
    }

    /// Leaves out the first row's primal residual.
    fn band(
        &self,
        first: usize,
        band: &mut [Cell],
        sums: &mut [Sums],
        progress: &Progress,
    ) -> Result<()> {
        let (mut here, mut below) = (cpu::zeroed(self.row_cells)?, cpu::zeroed(self.row_cells)?);
        let mut gradient_changes = cpu::zeroed(self.job.channels)?;
        let mut above: Option<&[Cell]> = None;
        self.primal_step(first, &mut here);
        for (y, (row, sums)) in (first..).zip(band.chunks_mut(self.row_cells).zip(sums)) {
            // The last row is its own neighbour.
            self.primal_step((y + 1).min(self.job.height - 1), &mut below);
            *sums = self.dual_step(y, [&here, &below], &mut gradient_changes, row);
            if let Some(above) = above.replace(row) {
                sums.primal_residual = self.primal_residual(y, above, row);
            }
            mem::swap(&mut here, &mut below);
            progress.advance((self.job.width * self.job.channels) as u64)?;
        }
        Ok(())
    }

    /// Makes a row of the new image.
    fn primal_step(&self, y: usize, new: &mut [Lanes]) {
        let _mode = FloatMode::flush_denormals();
        let rows @ [_, row] = self.rows(self.state, y);
        let input = &self.input[y * self.row_cells..][..self.row_cells];
        with_simd!(simd => {
            for (at, (new, input)) in new.iter_mut().zip(input).enumerate() {
                let moved = row[at].image.get(simd) + self.divergence(simd, rows, at) * self.tau;
                *new = Lanes::of(moved + (input.get(simd) - moved) * self.pull);
            }
        });
    }

    /// Makes a row of the new state, from that row of the new image and the one below.
    fn dual_step(
        &self,
        y: usize,
        image: [&[Lanes]; 2],
        gradient_changes: &mut [[Lanes; 2]],
        new: &mut [Cell],
    ) -> Sums {
        let _mode = FloatMode::flush_denormals();
        with_simd!(simd => self.dual_step_with(simd, y, image, gradient_changes, new))
    }

    #[inline(always)]
    fn dual_step_with<S: Simd>(
        &self,
        simd: S,
        y: usize,
        [image, image_below]: [&[Lanes]; 2],
        gradient_changes: &mut [[Lanes; 2]],
        new: &mut [Cell],
    ) -> Sums {
        let Job { width, height, channels, .. } = *self.job;
        let [_, old] = self.rows(self.state, y);
        let [_, old_below] = self.rows(self.state, (y + 1).min(height - 1));
        let (lane, zero) = (f32x16::from_fn(simd, |lane| lane as f32), f32x16::splat(simd, 0.0));
        let (sigma, per_sigma) = (self.sigma, self.sigma.recip());
        let [mut dual_residual, mut image_change, mut dual_change, mut coupling] = [zero; 4];

        for (group, new) in new.chunks_mut(channels).enumerate() {
            let has_neighbour = lane.simd_lt((width - 1 - group * LANES) as f32);
            let to_right = if (group + 1) * LANES < width { channels } else { 0 };
            let cells = group * channels..;
            let mut gram = Gram::new(simd);
            for (at, (new, changes)) in
                cells.clone().zip(new.iter_mut().zip(&mut *gradient_changes))
            {
                let here = image[at].get(simd);
                let (right, below) = (image[at + to_right].get(simd), image_below[at].get(simd));
                let gradient =
                    [has_neighbour.select(here.slide::<1>(right) - here, zero), below - here];
                let change = old[at].image.get(simd) - here;
                let change_right = change.slide::<1>(old[at + to_right].image.get(simd) - right);
                let change_x = has_neighbour.select(change_right - change, zero);
                let change_y = (old_below[at].image.get(simd) - below) - change;
                let along_x = old[at].dual[0].get(simd) + (gradient[0] - change_x) * sigma;
                let along_y = old[at].dual[1].get(simd) + (gradient[1] - change_y) * sigma;
                gram.add(along_x, along_y);
                image_change += change * change;
                *changes = [Lanes::of(change_x), Lanes::of(change_y)];
                *new = Cell { image: image[at], dual: [Lanes::of(along_x), Lanes::of(along_y)] };
            }

            let [xx, xy, yy] = gram.projection();
            for (at, (new, changes)) in cells.zip(new.iter_mut().zip(&*gradient_changes)) {
                let (along_x, along_y) = (new.dual[0].get(simd), new.dual[1].get(simd));
                let projected = [along_x * xx + along_y * xy, along_x * xy + along_y * yy];
                for axis in 0..2 {
                    let change = old[at].dual[axis].get(simd) - projected[axis];
                    let gradient_change = changes[axis].get(simd);
                    dual_residual += (change * per_sigma - gradient_change).abs();
                    dual_change += change * change;
                    coupling += change * gradient_change;
                    new.dual[axis] = Lanes::of(projected[axis]);
                }
            }
        }
        Sums {
            primal_residual: 0.0,
            dual_residual: dual_residual.reduce_sum().into(),
            image_change: image_change.reduce_sum().into(),
            dual_change: dual_change.reduce_sum().into(),
            coupling: coupling.reduce_sum().into(),
        }
    }

    /// Of row `y`, given the new state above it and there.
    fn primal_residual(&self, y: usize, above: &[Cell], new: &[Cell]) -> f64 {
        let _mode = FloatMode::flush_denormals();
        let (old_rows @ [_, old], per_tau) = (self.rows(self.state, y), self.tau.recip());
        with_simd!(simd => {
            let mut sum = f32x16::splat(simd, 0.0);
            for at in 0..self.row_cells {
                let change = old[at].image.get(simd) - new[at].image.get(simd);
                let divergence_change =
                    self.divergence(simd, old_rows, at) - self.divergence(simd, [above, new], at);
                sum += (change * per_tau + divergence_change).abs();
            }
            sum.reduce_sum().into()
        })
    }

    #[inline(always)]
    fn divergence<S: Simd>(&self, simd: S, [above, row]: [&[Cell]; 2], at: usize) -> f32x16<S> {
        let left = at.checked_sub(self.job.channels).map_or(&self.zeros[0], |left| &row[left]);
        let (along_x, along_y) = (row[at].dual[0].get(simd), row[at].dual[1].get(simd));
        (along_x - left.dual[0].get(simd).slide::<{ LANES - 1 }>(along_x))
            + (along_y - above[at].dual[1].get(simd))
    }
}

/// VᵀV, where V is a pixel's matrix of channels by axes: its xx, xy and yy, in two halves of the
/// lanes. Single precision would lose the lesser singular value beside the greater.
struct Gram<S: Simd>([[f64x8<S>; 3]; 2]);

impl<S: Simd> Gram<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([[f64x8::splat(simd, 0.0); 3]; 2])
    }

    #[inline(always)]
    fn add(&mut self, along_x: f32x16<S>, along_y: f32x16<S>) {
        let (x, y) = (along_x.widen(), along_y.widen());
        for ([xx, xy, yy], (x, y)) in self.0.iter_mut().zip([(x.0, y.0), (x.1, y.1)]) {
            (*xx, *xy, *yy) = (x.mul_add(x, *xx), x.mul_add(y, *xy), y.mul_add(y, *yy));
        }
    }

    /// The symmetric M for which VM is V with its singular values cut to 1.
    #[inline(always)]
    fn projection(&self) -> [f32x16<S>; 3] {
        let (low, high) = (Self::project(self.0[0]), Self::project(self.0[1]));
        [low[0].narrow(high[0]), low[1].narrow(high[1]), low[2].narrow(high[2])]
    }

    /// M has the eigenvectors of VᵀV, and the eigenvalues 1 / max(singular value, 1).
    #[inline(always)]
    fn project([xx, xy, yy]: [f64x8<S>; 3]) -> [f64x8<S>; 3] {
        let (middle, tilt) = ((xx + yy) * 0.5, (xx - yy) * 0.5);
        // The eigenvalues of VᵀV lie this far from their middle. It is never 0, to divide by.
        let spread = (tilt * tilt + xy * xy + 1e-100).sqrt();
        let greater = (middle + spread).max(1.0).sqrt();
        let lesser = (middle - spread).max(1.0).sqrt();
        let scale = (greater * lesser * spread * 2.0).recip();
        let (mean, slope) = ((greater + lesser) * spread * scale, (lesser - greater) * scale);
        [mean + slope * tilt, slope * xy, mean - slope * tilt]
    }
}

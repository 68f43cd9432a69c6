//! Fast gradient projection, in double precision.

use super::stencil::{Grid, Solution, Step};

#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// Width, height, depth.
    pub shape: [usize; 3],
    pub lambda: f32,
    pub iterations: usize,
    pub tolerance: f32,
    pub anisotropic: bool,
    pub nonnegative: bool,
    pub step_divisor: u8,
}

impl Problem {
    pub fn new(shape: [usize; 3], iterations: usize) -> Self {
        let (anisotropic, nonnegative) = (false, false);
        Self {
            shape,
            lambda: 0.04,
            iterations,
            tolerance: 0.0,
            anisotropic,
            nonnegative,
            step_divisor: 26,
        }
    }

    pub fn pixels(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn rank(&self) -> usize {
        if self.shape[2] == 1 { 2 } else { 3 }
    }

    /// Also returns the dual: a field for each axis.
    pub fn solve(&self, input: &[f32], initial_dual: Option<&[f32]>) -> (Solution, Vec<f64>) {
        let (grid, lambda) = (Grid::new(self.shape), f64::from(self.lambda));
        let Grid { pixels, rank, .. } = grid;
        let rate = 1.0 / (lambda * if rank == 2 { 8.0 } else { self.step_divisor.into() });
        let start = |at: usize| match initial_dual {
            Some(dual) if grid.step(at % pixels, at / pixels, 1).is_some() => dual[at].into(),
            _ => 0.0,
        };
        let mut dual: Vec<f64> = (0..rank * pixels).map(start).collect();
        let (mut lead, mut image, mut t) = (dual.clone(), vec![0.0; pixels], 1.0_f64);
        let step = || {
            let before = std::mem::take(&mut image);
            image = grid.image(|pixel| {
                let divergence = grid.sum_over_axes(|axis| {
                    let lead = &lead[axis * pixels..];
                    lead[pixel] - grid.step(pixel, axis, -1).map_or(0.0, |behind| lead[behind])
                });
                let value = f64::from(input[pixel]) - lambda * divergence;
                if self.nonnegative { value.max(0.0) } else { value }
            });
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            for pixel in 0..pixels {
                let mut stepped = [0.0; 3];
                for axis in 0..rank {
                    let Some(ahead) = grid.step(pixel, axis, 1) else { continue };
                    stepped[axis] =
                        lead[axis * pixels + pixel] + rate * (image[pixel] - image[ahead]);
                }
                let length = stepped.iter().map(|part| part * part).sum::<f64>().sqrt();
                for (at, part) in (pixel..rank * pixels).step_by(pixels).zip(stepped) {
                    let next = part / if self.anisotropic { part.abs() } else { length }.max(1.0);
                    lead[at] = next + (t - 1.0) / next_t * (next - dual[at]);
                    dual[at] = next;
                }
            }
            t = next_t;
            Step::new(before, image.clone())
        };
        (Solution::of(step, self.iterations, self.tolerance), dual)
    }
}

/// Diagonal bands with noise on them, partly below zero.
pub fn noisy_bands(shape: [usize; 3], seed: u64) -> Vec<f32> {
    let [width, height, depth] = shape;
    let band = |at: usize| (at % width + at / width % height + at / width / height) / 9 % 3;
    let pixels = (0..width * height * depth).zip(crate::noise(seed));
    pixels.map(|(at, noise)| band(at) as f32 * 0.4 + (noise - 0.5) * 0.35).collect()
}

//! Fast gradient projection, in double precision.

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

pub struct Solution {
    pub image: Vec<f64>,
    /// A field for each axis.
    pub dual: Vec<f64>,
    pub iterations: usize,
    pub stopped: bool,
    /// The relative change at each check.
    pub changes: Vec<f64>,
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

    pub fn solve(&self, input: &[f32], initial_dual: Option<&[f32]>) -> Solution {
        let (pixels, rank, lambda) = (self.pixels(), self.rank(), f64::from(self.lambda));
        let rate = 1.0 / (lambda * if rank == 2 { 8.0 } else { self.step_divisor.into() });
        let strides = [1, self.shape[0], self.shape[0] * self.shape[1]];
        let position = |pixel: usize, axis: usize| pixel / strides[axis] % self.shape[axis];
        let has_next = |pixel: usize, axis: usize| position(pixel, axis) + 1 < self.shape[axis];

        let start = |at: usize| match initial_dual {
            Some(dual) if has_next(at % pixels, at / pixels) => dual[at].into(),
            _ => 0.0,
        };
        let mut dual: Vec<f64> = (0..rank * pixels).map(start).collect();
        let (mut lead, mut image) = (dual.clone(), vec![0.0; pixels]);
        let (mut t, mut changes, mut iterations, mut hits) = (1.0_f64, vec![], 0, 0);
        while iterations < self.iterations && hits < 4 {
            let (mut change, mut norm) = (0.0, 0.0);
            for pixel in 0..pixels {
                let mut value = f64::from(input[pixel]);
                for axis in 0..rank {
                    let at = axis * pixels + pixel;
                    let inflow =
                        if position(pixel, axis) > 0 { lead[at - strides[axis]] } else { 0.0 };
                    value -= lambda * (lead[at] - inflow);
                }
                value = if self.nonnegative { value.max(0.0) } else { value };
                change += (value - image[pixel]).powi(2);
                norm += value * value;
                image[pixel] = value;
            }
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            for pixel in 0..pixels {
                let mut stepped = [0.0; 3];
                for axis in (0..rank).filter(|&axis| has_next(pixel, axis)) {
                    let gradient = image[pixel] - image[pixel + strides[axis]];
                    stepped[axis] = lead[axis * pixels + pixel] + rate * gradient;
                }
                let length = stepped.iter().map(|part| part * part).sum::<f64>().sqrt();
                for (at, part) in (pixel..rank * pixels).step_by(pixels).zip(stepped) {
                    let next = part / if self.anisotropic { part.abs() } else { length }.max(1.0);
                    lead[at] = next + (t - 1.0) / next_t * (next - dual[at]);
                    dual[at] = next;
                }
            }
            if self.tolerance != 0.0 && iterations % 5 == 0 {
                changes.push((change / if norm == 0.0 { 1.0 } else { norm }).sqrt());
                hits += usize::from(changes[changes.len() - 1] < self.tolerance.into());
            }
            (t, iterations) = (next_t, iterations + 1);
        }
        Solution { image, dual, iterations, stopped: hits == 4, changes }
    }
}

/// Diagonal bands with noise on them, partly below zero.
pub fn noisy_bands(shape: [usize; 3], seed: u64) -> Vec<f32> {
    let [width, height, depth] = shape;
    let band = |at: usize| (at % width + at / width % height + at / width / height) / 9 % 3;
    let pixels = (0..width * height * depth).zip(crate::noise(seed));
    pixels.map(|(at, noise)| band(at) as f32 * 0.4 + (noise - 0.5) * 0.35).collect()
}

//! The region's mean and speckle scale, on the CPU.

use fearless_simd::{Simd, f32x16, prelude::*};

const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Statistics {
    pub mean: f32,
    pub q0sqr: f32,
}

impl Statistics {
    /// From the moments of all parts of a region of `area` pixels.
    pub fn new(parts: &[Moments], pivot: f32, area: usize) -> Self {
        let area = area.max(1) as f64;
        let average = |of: fn(&Moments) -> f64| parts.iter().map(of).sum::<f64>() / area;
        let shift = average(|moments| moments.sum);
        let variance = average(|moments| moments.squares) - shift * shift;
        let mean = f64::from(pivot) + shift;
        let q0sqr = if mean > 0.0 { (variance / (mean * mean)).min(area) } else { 0.0 };
        Self { mean: mean as f32, q0sqr: q0sqr as f32 }
    }
}

/// Sums of deviations from a pivot near the mean, from which the variance follows without cancelling.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    /// `WIDE` is for values whose squares may not fit a float.
    #[inline(always)]
    pub fn add<const WIDE: bool>(&mut self, simd: impl Simd, values: &[f32], pivot: f32) {
        if WIDE { self.add_doubles(values, pivot) } else { self.add_floats(simd, values, pivot) }
    }

    /// The same, but for values that are NaN.
    #[inline(always)]
    pub fn add_masked<const WIDE: bool>(&mut self, simd: impl Simd, values: &[f32], pivot: f32) {
        for run in values.chunks(256) {
            let mut kept = [pivot; 256];
            for (kept, &value) in kept.iter_mut().zip(run) {
                *kept = if value.is_nan() { pivot } else { value };
            }
            self.add::<WIDE>(simd, &kept[..run.len()], pivot);
        }
    }

    #[inline(always)]
    fn add_floats(&mut self, simd: impl Simd, values: &[f32], pivot: f32) {
        // Runs this short lose nothing that matters by being summed in single precision.
        for run in values.chunks(1024) {
            let (vectors, rest) = run.as_chunks::<LANES>();
            let mut padded = [pivot; LANES];
            padded[..rest.len()].copy_from_slice(rest);
            let mut sum = f32x16::load_array(simd, padded) - pivot;
            let mut squares = sum * sum;
            for vector in vectors {
                let deviation = f32x16::load_array_ref(simd, vector) - pivot;
                sum += deviation;
                squares += deviation * deviation;
            }
            self.sum += f64::from(sum.reduce_sum());
            self.squares += f64::from(squares.reduce_sum());
        }
    }

    #[inline(always)]
    fn add_doubles(&mut self, values: &[f32], pivot: f32) {
        let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for vector in values.chunks(LANES) {
            for ((sum, square), value) in sums.iter_mut().zip(&mut squares).zip(vector) {
                let deviation = f64::from(value - pivot);
                *sum += deviation;
                *square += deviation * deviation;
            }
        }
        self.sum += sums.iter().sum::<f64>();
        self.squares += squares.iter().sum::<f64>();
    }
}

//! Speckle-reducing anisotropic diffusion (Yu and Acton, 2002), as Rodinia discretises it.
//!
//! [`Job`] is the whole filter. [`pair`] is one iteration in the original's two halves.

mod abi;
mod cpu;
mod cuda;
mod fill;
mod formula;
mod mapping;
mod moments;
pub mod pair;
mod tiling;

use std::ops::Range;

use crate::array::{Input, Output};
use crate::backend::{HostData, Placement};
use crate::error::Result;
use crate::progress::Progress;

/// Lets the kernels count rows and columns in 32 bits.
const MAX_SIDE: usize = 1 << 30;

/// A rectangle inside the image, and not empty.
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Region {
    fn area(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}

pub struct Job {
    pub width: usize,
    pub height: usize,
    /// Where the speckle is measured.
    pub region: Region,
    pub iterations: usize,
    pub lambda: f32,
    /// 0 for no mapping.
    pub log_scale: f32,
}

impl Job {
    pub fn run(
        mut self,
        input: &Input<f32>,
        output: &Output<f32>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<()> {
        let Self { width, height, lambda, log_scale, .. } = self;
        require!(
            width.max(height) <= MAX_SIDE,
            "width is {width} and height is {height}, but neither may exceed {MAX_SIDE}"
        );
        // Beyond 1 a pixel overshoots its neighbours, and the iteration blows up.
        require!((0.0..=1.0).contains(&lambda), "lambda is {lambda}, but must be from 0 to 1");
        require!(
            log_scale.is_finite() && log_scale >= 0.0,
            "log_scale is {log_scale}, but must be finite and not negative"
        );
        if self.iterations == 0 || lambda == 0.0 {
            // Nothing changes, so the rounding of exp and log must not show either.
            (self.iterations, self.log_scale) = (0, 0.0);
        }
        placement.run(
            &[input, output],
            HostData::to_gpu_if(self.is_worth_the_copies()),
            |gpu| cuda::run(gpu, &self, input, output, progress),
            || cpu::run(&self, input, output, progress),
        )
    }

    /// An H100 draws level with the CPU at 128² for 2 iterations, 56² for 10, and 32² for 100.
    fn is_worth_the_copies(&self) -> bool {
        let pixels = self.width * self.height;
        pixels > 1 << 10 && pixels.saturating_mul(self.iterations) >= 1 << 15
    }
}

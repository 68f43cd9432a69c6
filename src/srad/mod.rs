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
mod survey;
mod tiling;

use std::ops::Range;

use self::abi::{CellSums, Survey};
use crate::array::{Input, Output, Span};
use crate::backend::{HostData, Placement};
use crate::error::Result;
use crate::progress::Progress;

/// Lets the kernels count rows and columns in 32 bits.
const MAX_SIDE: usize = 1 << 30;
/// In an even area, white speckle falls as 1 / (1 + this * time), as a measured region shows.
const SPECKLE_DECAY: f32 = 1.25;

/// A rectangle inside the image, and not empty.
#[derive(Clone)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Region {
    fn area(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}

/// Where each iteration gets its speckle scale from.
#[derive(Clone, Copy, PartialEq)]
pub enum SpeckleScale {
    Region,
    /// The same, but the job finds its own region.
    EvenPart,
    Looks(f32),
}

#[derive(Clone)]
pub struct Job {
    pub width: usize,
    pub height: usize,
    /// Where the speckle is measured.
    pub region: Region,
    pub iterations: usize,
    pub lambda: f32,
    /// 0 for no mapping.
    pub log_scale: f32,
    pub decibels: bool,
    pub speckle: SpeckleScale,
    /// Whether `run` gets a mask.
    pub is_masked: bool,
}

impl Job {
    /// Pixels whose byte in `mask` is 0 take no part. Returns the speckle scale of the first iteration.
    pub fn run(
        mut self,
        input: &Input<f32>,
        mask: Option<&Input<u8>>,
        output: &Output<f32>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<f32> {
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
        require!(!self.decibels || log_scale == 0.0, "log_scale cannot be used with decibels");
        if self.iterations == 0 || lambda == 0.0 {
            // Nothing changes, so the rounding of exp and log must not show either.
            (self.iterations, self.log_scale) = (0, 0.0);
        }
        let mut arrays: Vec<&Span> = vec![input, output];
        arrays.extend(mask.map(|mask| &**mask));
        placement.run(
            &arrays,
            HostData::to_gpu_if(self.is_worth_the_copies()),
            |gpu| cuda::run(gpu, &self, input, mask, output, progress),
            || cpu::run(&self, input, mask, output, progress),
        )
    }

    /// The speckle scale of an iteration, if the looks set it.
    fn scheduled_q0sqr(&self, iteration: usize) -> Option<f32> {
        let SpeckleScale::Looks(looks) = self.speckle else { return None };
        Some(1.0 / looks / (1.0 + SPECKLE_DECAY * self.lambda * iteration as f32))
    }

    /// Whether the pixels must first be turned into intensities, with black outside the mask.
    fn converts(&self) -> bool {
        self.decibels || self.is_masked
    }

    /// These steps keep NaN outside the mask, and on the GPU can take a given speckle scale.
    fn takes_masked_steps(&self) -> bool {
        self.is_masked || self.scheduled_q0sqr(0).is_some()
    }

    /// The job with the region that it is to measure. `sum_cells` surveys the intensities.
    fn with_region(&self, sum_cells: impl FnOnce(Survey) -> Result<Vec<CellSums>>) -> Result<Self> {
        let found = match Survey::of(self).filter(|_| self.speckle == SpeckleScale::EvenPart) {
            Some(survey) => survey.choose(&sum_cells(survey)?),
            None => None,
        };
        Ok(Self { region: found.unwrap_or_else(|| self.region.clone()), ..self.clone() })
    }

    /// An H100 draws level with the CPU at 128² for 2 iterations, 56² for 10, and 32² for 100.
    fn is_worth_the_copies(&self) -> bool {
        let pixels = self.width * self.height;
        pixels > 1 << 10 && pixels.saturating_mul(self.iterations) >= 1 << 15
    }
}

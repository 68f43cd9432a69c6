//! Which pixels are accepted, and the way from them to the values that diffuse, and back.

use std::ops::RangeInclusive;

use super::Job;
use super::abi::Mapping;
use crate::error::{Error, Result};

/// With its largest value in here, an image's squares and their sums fit a float with room to spare.
const SAFE_RANGE: RangeInclusive<f32> = 1e-3..=1e14;
/// The exponential of this is still in the safe range.
const MAX_EXPONENT: f32 = 32.0;

impl Mapping {
    pub fn new(job: &Job, largest: f32) -> Result<Self> {
        let log_scale = job.log_scale;
        require!(
            log_scale == 0.0 || largest / log_scale <= MAX_EXPONENT,
            "input reaches {largest:?}, more than {MAX_EXPONENT} times the log_scale of {log_scale:?}"
        );
        let is_safe = log_scale != 0.0 || largest == 0.0 || SAFE_RANGE.contains(&largest);
        let exponent = if is_safe { 0.0 } else { largest.log2().clamp(-126.0, 126.0) };
        Ok(Self { log_scale, gain: 2_f32.powi(-exponent as i32), largest })
    }

    #[inline(always)]
    pub fn value_of(self, pixel: f32) -> f32 {
        if self.log_scale == 0.0 { pixel * self.gain } else { (pixel / self.log_scale).exp() }
    }

    /// Clamped, so that rounding cannot make a result that would be refused as an input.
    #[inline(always)]
    pub fn pixel_of(self, value: f32) -> f32 {
        let pixel =
            if self.log_scale == 0.0 { value / self.gain } else { value.ln() * self.log_scale };
        pixel.max(0.0).min(self.largest)
    }
}

#[inline(always)]
pub fn is_accepted(pixel: f32) -> bool {
    (0.0..=f32::MAX).contains(&pixel)
}

pub fn refusal(job: &Job, index: usize, pixel: f32) -> Error {
    let (x, y) = (index % job.width, index / job.width);
    invalid!("input is {pixel:?} at x = {x}, y = {y}, but pixels must be finite and not negative")
}

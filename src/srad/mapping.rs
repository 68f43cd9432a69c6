//! Which pixels are accepted, and the way from them to the values that diffuse, and back.

use std::f32::consts::LOG2_10;
use std::ops::RangeInclusive;

use super::Job;
use super::abi::{MAX_DECIBELS, Mapping};
use crate::error::Error;

/// With its largest value in here, an image's squares and their sums fit a float with room to spare.
const SAFE_RANGE: RangeInclusive<f32> = 1e-3..=1e14;
/// Between values below this, the square of a difference may underflow.
const LEAST_SAFE: f32 = 1e-12;
/// The exponential of this is still in the safe range.
const MAX_EXPONENT: f32 = 32.0;
/// Four values of up to 2¹²⁵ can be added.
const WIDE_EXPONENT: f32 = 125.0;

/// Of the pixels that are not black. Zeros if all are.
#[derive(Clone, Copy, Default)]
pub struct Extremes {
    pub least: f32,
    pub largest: f32,
}

impl Extremes {
    /// Orders floats as their bits do: first the positive ones, then infinity and NaN, then the
    /// negative ones.
    #[inline(always)]
    pub fn of(pixels: impl Iterator<Item = f32>) -> Self {
        // Taking 1 from the bits puts black last.
        let join = |(least, largest): (u32, u32), bits: u32| {
            (least.min(bits.wrapping_sub(1)), largest.max(bits))
        };
        let (least, largest) = pixels.map(f32::to_bits).fold((u32::MAX, 0), join);
        Self { least: f32::from_bits(least.wrapping_add(1)), largest: f32::from_bits(largest) }
    }

    /// Whether differences between such pixels can be squared as they are.
    pub fn can_be_squared(self) -> bool {
        self.largest == 0.0 || (self.least >= LEAST_SAFE && self.largest <= *SAFE_RANGE.end())
    }
}

impl Mapping {
    /// Of pixels that need no gain.
    pub fn plain(job: &Job, largest: f32) -> Self {
        Self { log_scale: job.log_scale, gain: 1.0, largest, is_wide: false }
    }

    pub fn new(job: &Job, extremes: Extremes, region_mean: impl FnOnce() -> f32) -> Self {
        let (Extremes { least, largest }, plain) = (extremes, Self::plain(job, extremes.largest));
        if job.log_scale != 0.0 || job.iterations == 0 || largest == 0.0 {
            return plain;
        }
        let power_of_two = |exponent: f32| 2_f32.powi(exponent.clamp(-126.0, 126.0) as i32);
        let gain = if SAFE_RANGE.contains(&largest) { 1.0 } else { power_of_two(-largest.log2()) };
        // The region shows the level that matters. Pixels lost in its rounding count as black.
        if least * gain >= LEAST_SAFE || region_mean() * gain * f32::EPSILON >= LEAST_SAFE {
            return Self { gain, ..plain };
        }
        Self { gain: power_of_two(WIDE_EXPONENT - largest.log2().ceil()), is_wide: true, ..plain }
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

impl Job {
    /// Pixels from 0 to this are accepted.
    pub(super) fn pixel_limit(&self) -> f32 {
        if self.log_scale == 0.0 { f32::MAX } else { (MAX_EXPONENT * self.log_scale).min(f32::MAX) }
    }

    pub(super) fn position(&self, index: usize) -> String {
        format!("x = {}, y = {}", index % self.width, index / self.width)
    }

    pub(super) fn refusal(&self, index: usize, pixel: f32) -> Error {
        let place = self.position(index);
        if self.decibels {
            return invalid!(
                "input at {place} is not from -{MAX_DECIBELS} to {MAX_DECIBELS} decibels. Leave \
                 pixels without data out of the mask"
            );
        }
        if pixel.is_finite() && pixel > 0.0 {
            let log_scale = self.log_scale;
            return invalid!(
                "input reaches {pixel:?}, more than {MAX_EXPONENT} times the log_scale of \
                 {log_scale:?}, at {place}"
            );
        }
        let advice = if pixel.is_finite() { "For levels in dB, set decibels. " } else { "" };
        invalid!(
            "input is {pixel:?} at {place}, but pixels must be finite and not negative. {advice}\
             Leave pixels without data out of the mask"
        )
    }

    /// NaN for a level out of range, which is then refused.
    pub(super) fn intensity_of(&self, pixel: f32) -> f32 {
        match self.decibels {
            false => pixel,
            true if pixel.abs() > MAX_DECIBELS as f32 && pixel != f32::NEG_INFINITY => f32::NAN,
            true => (pixel * (LOG2_10 / 10.0)).exp2(),
        }
    }

    pub(super) fn pixel_of(&self, intensity: f32) -> f32 {
        if self.decibels { intensity.log2() * (10.0 / LOG2_10) } else { intensity }
    }
}

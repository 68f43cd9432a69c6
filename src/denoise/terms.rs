//! The terms that several methods have. `kernels/denoise/terms.cuh` is the same for the GPU.

use fearless_simd::{Simd, prelude::*};

pub use super::abi::Ball;
use crate::cpu::inverse_root;
use crate::error::Result;
use crate::stencil::Sequence;
use crate::stencil::cpu::{IMAGE, INPUT, Site, Vector};

/// Beck and Teboulle's t, and the weight of the extrapolation that it gives.
pub const MOMENTUM: Sequence = Sequence {
    term: 1.0,
    next: |t| 0.5 + (0.25 + t * t).sqrt(),
    factor: |t, next| (t - 1.0) / next,
};

/// A smaller lambda is taken to be negligible, and not to belong to an image in such units. It gets
/// a rate that keeps `rate * gradient` finite.
const LEAST_LAMBDA: f32 = 1e-34;
const RATE_FOR_LESS: f32 = 1e27;

/// The step of a dual field: 1 / (divisor * lambda).
pub fn dual_rate(divisor: f64, lambda: f32) -> f32 {
    match lambda {
        0.0 => 0.0,
        ..LEAST_LAMBDA => RATE_FOR_LESS,
        _ => reciprocal(divisor * f64::from(lambda)),
    }
}

/// Finite, so that 0 times it is 0.
pub fn reciprocal(value: impl Into<f64>) -> f32 {
    (value.into().recip() as f32).min(f32::MAX)
}

pub fn require_weights(named: &[(&str, f32)]) -> Result<()> {
    for (name, value) in named {
        require!(
            *value >= 0.0 && value.is_finite(),
            "{name} is {value}, but must be finite and not negative"
        );
    }
    Ok(())
}

pub fn require_positive(name: &str, value: f32) -> Result<()> {
    require!(value > 0.0 && value.is_finite(), "{name} is {value}, but must be finite and above 0");
    Ok(())
}

/// For [`at_least`].
pub fn floor_for(nonnegative: bool) -> f32 {
    if nonnegative { 0.0 } else { f32::NEG_INFINITY }
}

/// Keeps NaN.
#[inline(always)]
pub fn at_least<S: Simd>(floor: Vector<S>, value: Vector<S>) -> Vector<S> {
    value.simd_lt(floor).select(floor, value)
}

impl Ball {
    pub fn new(radius: f32, is_cube: bool) -> Self {
        Self { radius, per_radius: if is_cube { 0.0 } else { reciprocal(radius) } }
    }

    /// Components from `doubled_from` on count twice, as those off a symmetric matrix's diagonal do.
    #[inline(always)]
    pub fn project<S: Simd>(self, simd: S, vector: &mut [Vector<S>], doubled_from: usize) {
        let scale = self.scale(simd, vector, doubled_from);
        for part in vector {
            *part = self.project_part(*part, scale);
        }
    }

    /// All that `project_part` needs to know of the whole vector.
    #[inline(always)]
    pub fn scale<S: Simd>(self, simd: S, vector: &[Vector<S>], doubled_from: usize) -> Vector<S> {
        if self.clamps() {
            return Vector::splat(simd, 1.0);
        }
        let mut square = Vector::splat(simd, -0.0);
        for (index, part) in vector.iter().enumerate() {
            let part = *part * self.per_radius;
            square = part.mul_add(if index < doubled_from { part } else { part + part }, square);
        }
        1.0 / square.max(1.0).sqrt()
    }

    #[inline(always)]
    pub fn project_part<S: Simd>(self, part: Vector<S>, scale: Vector<S>) -> Vector<S> {
        if self.clamps() { part.max(-self.radius).min(self.radius) } else { part * scale }
    }

    #[inline(always)]
    fn clamps(self) -> bool {
        self.per_radius == 0.0 || self.radius == 0.0
    }
}

/// An explicit step of the flow, which also pulls the image back to the input.
#[inline(always)]
pub fn step_image<S: Simd, const RANK: usize>(
    at: &Site<S, RANK>,
    time_step: f32,
    weight: Vector<S>,
    flow: Vector<S>,
) {
    let image = at.get(IMAGE);
    at.set(IMAGE, flow.mul_add(weight, at.get(INPUT) - image).mul_add(time_step, image));
}

/// The gradient over its length, which takes the minmod of the two differences on the other axes.
#[inline(always)]
pub fn set_normal<S: Simd, const RANK: usize>(at: &Site<S, RANK>, normal: usize, floor: f32) {
    let image = at.get(IMAGE);
    let (mut slopes, mut minmods) = ([image; RANK], [image; RANK]);
    for axis in 0..RANK {
        let [behind, ahead] = at.mirrored(IMAGE, axis);
        slopes[axis] = ahead - image;
        minmods[axis] = (image - behind).max(slopes[axis].min(0.0)).min(slopes[axis].max(0.0));
    }
    for (axis, slope) in slopes.into_iter().enumerate() {
        let mut square = slope.mul_add(slope, floor);
        for (other, minmod) in minmods.into_iter().enumerate() {
            if other != axis {
                square = minmod.mul_add(minmod, square);
            }
        }
        at.set(normal + axis, slope * inverse_root(at.simd, square));
    }
}

//! A row's part of a check of the stop rule.

use std::ops::RangeInclusive;

use fearless_simd::{Simd, f32x16, prelude::*};

use super::LANES;
use crate::stencil::abi::Sums;

/// With the image's squares adding up to this, no change that matters has vanished or overflowed.
const SAFE_IN_SINGLE_PRECISION: RangeInclusive<f64> = 1e-12..=1e30;
/// A longer sum would lose digits in single precision.
const RUN: usize = 1 << 14;

#[inline(always)]
pub fn compare<S: Simd>(simd: S, before: &[f32], after: &[f32]) -> Sums {
    let mut sums = Sums::default();
    for (before, after) in before.chunks(RUN).zip(after.chunks(RUN)) {
        sums += compare_run(simd, before, after);
    }
    sums
}

#[inline(always)]
fn compare_run<S: Simd>(simd: S, before: &[f32], after: &[f32]) -> Sums {
    let ((before_vectors, before_rest), (vectors, rest)) =
        (before.as_chunks::<LANES>(), after.as_chunks::<LANES>());
    let (mut change, mut image) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (before, after) in before_vectors.iter().zip(vectors) {
        let value = f32x16::load_array_ref(simd, after);
        let step = value - f32x16::load_array_ref(simd, before);
        (change, image) = (step.mul_add(step, change), value.mul_add(value, image));
    }
    let mut sums = in_double_precision(before_rest, rest);
    sums += Sums { change: change.reduce_sum().into(), image: image.reduce_sum().into() };
    let is_safe = SAFE_IN_SINGLE_PRECISION.contains(&sums.image) && sums.change.is_finite();
    if is_safe { sums } else { in_double_precision(before, after) }
}

#[inline(always)]
fn in_double_precision(before: &[f32], after: &[f32]) -> Sums {
    let (mut change, mut image) = ([0.0; LANES], [0.0; LANES]);
    for (before, after) in before.chunks(LANES).zip(after.chunks(LANES)) {
        for (lane, (&before, &after)) in before.iter().zip(after).enumerate() {
            change[lane] += (f64::from(after) - f64::from(before)).powi(2);
            image[lane] += f64::from(after).powi(2);
        }
    }
    Sums { change: change.iter().sum(), image: image.iter().sum() }
}

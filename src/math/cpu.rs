//! Image arithmetic on the CPU. Tasks have a fixed length, so no sum depends on the thread count.

use std::borrow::Cow;

use super::{Map, MathOperation};
use crate::array::{Input, Output};
use crate::cpu;
use crate::error::Result;

const TASK: usize = 64 << 10;
/// A map goes by blocks, so that one loop serves for an image, a scalar and the result itself.
const BLOCK: usize = 512;
/// Enough independent lanes to hide the latency of an addition at any vector width.
const LANES: usize = 32;

/// Where one side of an operation comes from.
enum Source<'a> {
    Image(Cow<'a, [f32]>),
    Result,
    Constant(f32),
}

impl Source<'_> {
    fn buffer(&self) -> [f32; BLOCK] {
        [if let Self::Constant(value) = *self { value } else { 0.0 }; BLOCK]
    }

    /// What goes with the block of the result that begins at `start`.
    #[inline(always)]
    fn block<'a>(&'a self, start: usize, result: &[f32], buffer: &'a mut [f32]) -> &'a [f32] {
        match self {
            Self::Image(image) => return &image[start..],
            Self::Result => buffer[..result.len()].copy_from_slice(result),
            Self::Constant(_) => {}
        }
        buffer
    }
}

pub fn map(map: &Map, result: &Output<f32>) -> Result<()> {
    // SAFETY: the value is copied out before the result is borrowed.
    let scalars = map.scalars.map(|scalar| scalar.map(|it| unsafe { it.as_slice()[0] }));
    let [low, high] = map.values;
    let [first, second] = map.images().map(|image: Option<&Input<f32>>| match image {
        None => Ok(Source::Constant(scalars[0].unwrap_or(low))),
        Some(image) if image.as_ptr() == result.as_ptr() => Ok(Source::Result),
        // SAFETY: the result is the only array written, and is borrowed below.
        Some(image) => unsafe { image.apart_from(result) }.map(Source::Image),
    });
    let sources = [first?, second?];
    // SAFETY: no source borrows memory that overlaps the result.
    let result = unsafe { result.as_mut_slice() };
    match map.operation {
        MathOperation::Add => apply(&sources, result, |a, b| a + b),
        MathOperation::Subtract => apply(&sources, result, |a, b| a - b),
        MathOperation::Multiply => apply(&sources, result, |a, b| a * b),
        MathOperation::Divide => apply(&sources, result, |a, b| a / b),
        MathOperation::Larger => apply(&sources, result, |a, b| if a > b { a } else { b }),
        MathOperation::Magnitude => apply(&sources, result, |a, b| (a * a + b * b).sqrt()),
        MathOperation::Fill => apply(&sources, result, |_, b| b),
        MathOperation::Absolute => apply(&sources, result, |a, _| a.abs()),
        MathOperation::Square => apply(&sources, result, |a, _| a * a),
        MathOperation::SquareRoot => apply(&sources, result, |a, _| a.sqrt()),
        MathOperation::Clamp => apply(&sources, result, move |a, _| {
            // Unlike `f32::clamp`, this takes any bounds.
            let capped = if a > high { high } else { a };
            if a < low { low } else { capped }
        }),
        MathOperation::Normalize => {
            let [from, to] = scalars.map(|scalar| scalar.expect("the old range is given"));
            let scale = (high - low) / (to - from);
            apply(
                &sources,
                result,
                move |a, _| {
                    if from == to { low } else { low + (a - from) * scale }
                },
            );
        }
    }
    Ok(())
}

fn apply(
    [first, second]: &[Source; 2],
    result: &mut [f32],
    operation: impl Fn(f32, f32) -> f32 + Copy + Sync,
) {
    cpu::for_each(result.chunks_mut(TASK).enumerate(), |(task, result)| {
        with_simd!(_ => {
            let (mut first_buffer, mut second_buffer) = (first.buffer(), second.buffer());
            for (block, result) in result.chunks_mut(BLOCK).enumerate() {
                let start = task * TASK + block * BLOCK;
                let a = first.block(start, result, &mut first_buffer);
                let b = second.block(start, result, &mut second_buffer);
                combine(a, b, result, operation);
            }
        });
    });
}

#[inline(always)]
fn combine(a: &[f32], b: &[f32], result: &mut [f32], operation: impl Fn(f32, f32) -> f32) {
    for (result, (&a, &b)) in result.iter_mut().zip(a.iter().zip(b)) {
        *result = operation(a, b);
    }
}

pub fn sum(image: &[f32]) -> f64 {
    let of_task = |values: &[f32]| {
        with_simd!(_ => fold_lanes(values, 0.0, |sum, value| sum + f64::from(value))).iter().sum()
    };
    of_each_task::<f64>(image, of_task).iter().sum()
}

/// The first place where `sign * image` is greatest, or 0 if all is NaN.
pub fn position_of_max(image: &[f32], sign: f32) -> usize {
    let larger = |best: f32, value: f32| if value > best { value } else { best };
    let maxima = of_each_task(image, |values| {
        with_simd!(_ => fold_lanes(values, f32::NEG_INFINITY, |best, value| larger(best, sign * value)))
            .into_iter()
            .fold(f32::NEG_INFINITY, larger)
    });
    // Only a task that reached the maximum is read again, to find the place.
    let max = maxima.iter().copied().fold(f32::NEG_INFINITY, larger);
    let tasks = image.chunks(TASK).enumerate().filter(|&(task, _)| maxima[task] == max);
    let mut places =
        tasks.filter_map(|(task, values)| Some(task * TASK + position(values, sign * max)?));
    places.next().unwrap_or(0)
}

fn position(values: &[f32], wanted: f32) -> Option<usize> {
    // Without an early exit, the test of a whole block becomes vector code.
    let holds_it = |block: &[f32]| block.iter().fold(false, |found, &it| found | (it == wanted));
    let start = values.chunks(BLOCK).position(holds_it)? * BLOCK;
    Some(start + values[start..].iter().position(|&value| value == wanted)?)
}

fn of_each_task<T: Clone + Default + Send>(
    image: &[f32],
    reduce: impl Fn(&[f32]) -> T + Sync,
) -> Vec<T> {
    let mut results = vec![T::default(); image.len().div_ceil(TASK)];
    cpu::for_each(image.chunks(TASK).zip(&mut results), |(values, result)| {
        *result = reduce(values)
    });
    results
}

#[inline(always)]
fn fold_lanes<T: Copy>(values: &[f32], start: T, fold: impl Fn(T, f32) -> T) -> [T; LANES] {
    let mut lanes = [start; LANES];
    let (rows, rest) = values.as_chunks::<LANES>();
    for row in rows {
        for (lane, &value) in lanes.iter_mut().zip(row) {
            *lane = fold(*lane, value);
        }
    }
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = fold(*lane, value);
    }
    lanes
}

pub fn attenuate_borders(image: &mut [f32], width: usize, border: usize) {
    let height = image.len() / width;
    let step = 1.0 / (border + 1) as f32;
    let ramp = |at: usize, extent: usize| {
        let inward = at.min(extent - 1 - at);
        (inward < border).then(|| step * (inward + 1) as f32)
    };
    let left = border.min(width);
    let right = width.saturating_sub(border).max(left);
    let rows_per_task = TASK.div_ceil(width.min(2 * border + 1));
    cpu::for_each(image.chunks_mut(rows_per_task * width).enumerate(), |(task, rows)| {
        for (y, row) in (task * rows_per_task..).zip(rows.chunks_mut(width)) {
            if let Some(factor) = ramp(y, height) {
                row.iter_mut().for_each(|pixel| *pixel *= factor);
            }
            for x in (0..left).chain(right..width) {
                row[x] *= ramp(x, width).unwrap_or(1.0);
            }
        }
    });
}

//! The two halves on the CPU: bands of rows on the threads, SIMD along each row.

use crate::cpu::{self, FloatMode};
use crate::srad::formula::{Speckle, along_row};

const PIXELS_PER_TASK: usize = 1 << 15;

pub fn find_terms(image: &[f32], terms: [&mut [f32]; 5], width: usize, q0sqr: f32) {
    let (speckle, rows) = (Speckle::new(q0sqr), PIXELS_PER_TASK.div_ceil(width));
    let mut bands = terms.map(|term| term.chunks_mut(rows * width));
    let tasks = (0..image.len() / width).step_by(rows).map(|top| {
        (top, bands.each_mut().map(|bands| bands.next().expect("terms are as long as the image")))
    });
    cpu::for_each(tasks, |(top, mut band)| {
        let _mode = FloatMode::flush_denormals();
        for (y, start) in (top..).zip((0..band[0].len()).step_by(width)) {
            let around = [y.saturating_sub(1), y, y + 1].map(|y| row(image, width, y));
            let terms = band.each_mut().map(|term| &mut term[start..][..width]);
            with_simd!(_ => find_in_row(around, terms, speckle));
        }
    });
}

pub fn apply_terms(terms: [&[f32]; 5], image: &mut [f32], width: usize, lambda: f32) {
    let rows = PIXELS_PER_TASK.div_ceil(width);
    cpu::for_each(image.chunks_mut(rows * width).enumerate(), |(index, band)| {
        let _mode = FloatMode::flush_denormals();
        for (y, pixels) in (index * rows..).zip(band.chunks_mut(width)) {
            let (here, below) =
                (terms.map(|term| row(term, width, y)), row(terms[4], width, y + 1));
            with_simd!(_ => apply_in_row(here, below, pixels, 0.25 * lambda));
        }
    });
}

/// Past the last row, the last row.
fn row(array: &[f32], width: usize, y: usize) -> &[f32] {
    &array[(y * width).min(array.len() - width)..][..width]
}

#[inline(always)]
fn find_in_row(around: [&[f32]; 3], terms: [&mut [f32]; 5], speckle: Speckle) {
    let [east, west, north, south, coefficient] = terms.map(|term| &mut term[..around[1].len()]);
    along_row(
        around,
        #[inline(always)]
        |x, pixel, differences| {
            [east[x], west[x], north[x], south[x]] = differences;
            coefficient[x] = speckle.coefficient(pixel, differences);
        },
    );
}

#[inline(always)]
fn apply_in_row(terms: [&[f32]; 5], coefficient_below: &[f32], pixels: &mut [f32], rate: f32) {
    let [east, west, north, south, coefficient] = terms.map(|term| &term[..pixels.len()]);
    let (below, last) = (&coefficient_below[..pixels.len()], pixels.len() - 1);
    let inflow = |x: usize, right: usize| {
        coefficient[x] * (north[x] + west[x]) + below[x] * south[x] + coefficient[right] * east[x]
    };
    for (x, pixel) in pixels[..last].iter_mut().enumerate() {
        *pixel += rate * inflow(x, x + 1);
    }
    pixels[last] += rate * inflow(last, last);
}

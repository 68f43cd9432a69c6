//! The two halves on the CPU: bands of rows on the threads, SIMD along each row.

use crate::cpu::{self, FloatMode};
use crate::srad::formula::{Speckle, along_row};
use crate::srad::mapping::Extremes;

const PIXELS_PER_TASK: usize = 1 << 15;

pub fn find_terms(image: &[f32], terms: [&mut [f32]; 5], width: usize, q0sqr: f32) {
    let (speckle, rows) = (Speckle::new(q0sqr), PIXELS_PER_TASK.div_ceil(width));
    let mut bands = terms.map(|term| term.chunks_mut(rows * width));
    let tasks = (0..image.len() / width).step_by(rows).map(|top| {
        (top, bands.each_mut().map(|bands| bands.next().expect("terms are as long as the image")))
    });
    cpu::for_each(tasks, |(top, mut band)| {
        let _mode = FloatMode::flush_denormals();
        let is_wide = |y: usize| {
            let sizes = row(image, width, y).iter().map(|pixel| pixel.abs());
            !with_simd!(_ => Extremes::of(sizes)).can_be_squared()
        };
        let mut wide_rows = [false, is_wide(top.saturating_sub(1)), is_wide(top)];
        for (y, start) in (top..).zip((0..band[0].len()).step_by(width)) {
            wide_rows = [wide_rows[1], wide_rows[2], is_wide(y + 1)];
            let around = [y.saturating_sub(1), y, y + 1].map(|y| row(image, width, y));
            let terms = band.each_mut().map(|term| &mut term[start..][..width]);
            if wide_rows.contains(&true) {
                with_simd!(_ => find_in_row::<true>(around, terms, speckle));
            } else {
                with_simd!(_ => find_in_row::<false>(around, terms, speckle));
            }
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
            with_simd!(_ => apply_in_row(here, below, pixels, lambda));
        }
    });
}

/// Past the last row, the last row.
fn row(array: &[f32], width: usize, y: usize) -> &[f32] {
    &array[(y * width).min(array.len() - width)..][..width]
}

#[inline(always)]
fn find_in_row<const WIDE: bool>(around: [&[f32]; 3], terms: [&mut [f32]; 5], speckle: Speckle) {
    let [east, west, north, south, coefficient] = terms.map(|term| &mut term[..around[1].len()]);
    along_row(
        around,
        #[inline(always)]
        |x, pixel, differences| {
            [east[x], west[x], north[x], south[x]] = differences;
            coefficient[x] = speckle.coefficient::<WIDE>(pixel, differences);
        },
    );
}

#[inline(always)]
fn apply_in_row(terms: [&[f32]; 5], coefficient_below: &[f32], pixels: &mut [f32], lambda: f32) {
    let [east, west, north, south, coefficient] = terms.map(|term| &term[..pixels.len()]);
    let (below, last) = (&coefficient_below[..pixels.len()], pixels.len() - 1);
    for (x, pixel) in pixels[..last].iter_mut().enumerate() {
        let coefficients = [coefficient[x], coefficient[x + 1], below[x]];
        *pixel += lambda * inflow([east[x], west[x], north[x], south[x]], coefficients);
    }
    let coefficients = [coefficient[last], coefficient[last], below[last]];
    pixels[last] +=
        lambda * inflow([east[last], west[last], north[last], south[last]], coefficients);
}

/// Each difference is quartered first, so that no sum overflows beside the largest float.
#[inline(always)]
fn inflow([east, west, north, south]: [f32; 4], [own, of_east, of_south]: [f32; 3]) -> f32 {
    own * (0.25 * north + 0.25 * west) + of_south * (0.25 * south) + of_east * (0.25 * east)
}

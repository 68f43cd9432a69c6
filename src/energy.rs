//! The energy that total-variation denoising minimises: 2 lambda TV(image) + |image - original|².

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::array::{Input, Span};
use crate::backend::Placement;
use crate::error::{Result, check_not_negative};
use crate::progress::Progress;
use crate::{cpu, cpu_only};

const LANES: usize = 16;
/// Runs this short lose nothing that matters by being summed in single precision.
const RUN: usize = 1024;
const PIXELS_PER_TASK: usize = 1 << 16;
/// How many pixels ahead memory is asked for. The CPU's own prefetcher stops at the end of a page.
const LOOK_AHEAD: usize = 1024;

pub struct Job {
    pub sides: [usize; 3],
    pub lambda: f32,
}

impl Job {
    /// Without an `original`, the second term is left out.
    pub fn run(
        &self,
        image: &Input<f32>,
        original: Option<&Input<f32>>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<f64> {
        check_not_negative("lambda", self.lambda)?;
        let arrays: [&Span; 2] = [image, original.unwrap_or(image)];
        cpu_only::run(placement, &arrays, |host| {
            // SAFETY: the job writes no array.
            let read = |array| unsafe { host.read(array) };
            self.sum(&read(image)?, original.map(read).transpose()?.as_deref(), progress)
        })
    }

    /// The tasks depend on the image alone, so the sum is the same with any number of threads.
    fn sum(&self, image: &[f32], original: Option<&[f32]>, progress: &Progress) -> Result<f64> {
        progress.begin(image.len() as u64)?;
        let mut sums = vec![0.0; image.len().div_ceil(PIXELS_PER_TASK)];
        cpu::try_for_each(sums.iter_mut().enumerate(), |(task, sum)| {
            let start = task * PIXELS_PER_TASK;
            let end = image.len().min(start + PIXELS_PER_TASK);
            *sum = with_simd!(simd => self.sum_between(simd, start, end, image, original));
            progress.advance((end - start) as u64)
        })?;
        Ok(sums.iter().sum())
    }

    #[inline(always)]
    fn sum_between<S: Simd>(
        &self,
        simd: S,
        mut start: usize,
        end: usize,
        image: &[f32],
        original: Option<&[f32]>,
    ) -> f64 {
        let [width, height, depth] = self.sides;
        let (lane, zero) = (f32x16::from_fn(simd, |lane| lane as f32), f32x16::splat(simd, 0.0));
        let (mut variation, mut distance) = (0.0, 0.0);
        while start < end {
            let (x, row) = (start % width, start / width);
            // At the far edge a pixel is its own neighbour.
            let down = if row % height + 1 < height { width } else { 0 };
            let back = if row / height + 1 < depth { width * height } else { 0 };
            let len = (end - start).min(width - x).min(RUN);
            let with_neighbour = len.min(width - x - 1);
            let (mut lengths, mut squares) = (zero, zero);
            for done in (0..len).step_by(LANES) {
                let (at, lane) = (start + done, lane + done as f32);
                let (pixels, counts) = (load(simd, image, at), lane.simd_lt(len as f32));
                cpu::prefetch(image.as_ptr().wrapping_add(at + down.max(back) + LOOK_AHEAD));
                let dx = load(simd, image, at + 1) - pixels;
                let dx = lane.simd_lt(with_neighbour as f32).select(dx, zero);
                let dy = load(simd, image, at + down) - pixels;
                let dz = load(simd, image, at + back) - pixels;
                lengths += counts.select((dx * dx + dy * dy + dz * dz).sqrt(), zero);
                if let Some(original) = original {
                    cpu::prefetch(original.as_ptr().wrapping_add(at + LOOK_AHEAD));
                    let error = pixels - load(simd, original, at);
                    squares += counts.select(error * error, zero);
                }
            }
            variation += f64::from(lengths.reduce_sum());
            distance += f64::from(squares.reduce_sum());
            start += len;
        }
        2.0 * f64::from(self.lambda) * variation + distance
    }
}

/// The values from `at` on, with zeros past the end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    #[cold]
    fn padded(rest: &[f32]) -> [f32; LANES] {
        std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0))
    }
    match values[at..].first_chunk() {
        Some(whole) => f32x16::load_array_ref(simd, whole),
        None => f32x16::load_array(simd, padded(&values[at..])),
    }
}

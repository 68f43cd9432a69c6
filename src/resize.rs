//! Bilinear resizing. Along each axis, new pixel i lies at i (side - 1) / new side.

use std::borrow::Cow;

use bytemuck::Zeroable;

use crate::array::{Input, Output};
use crate::backend::Placement;
use crate::error::Result;
use crate::progress::Progress;
use crate::{cpu, cpu_only};

const PIXELS_PER_TASK: usize = 1 << 15;

/// Each pair is a width and a height.
pub struct Job {
    pub sides: [usize; 2],
    pub new_sides: [usize; 2],
}

/// Where a new pixel lies between two old ones.
#[derive(Clone, Copy, Zeroable)]
struct Between {
    low: usize,
    high: usize,
    fraction: f32,
}

impl Between {
    /// In integers, since a float would misplace the far pixels of a long side.
    fn new(index: usize, side: usize, new_side: usize) -> Self {
        let (scaled, new_side) = (index as u128 * (side as u128 - 1), new_side as u128);
        let (low, rest) = ((scaled / new_side) as usize, scaled % new_side);
        Self { low, high: low + usize::from(rest > 0), fraction: rest as f32 / new_side as f32 }
    }

    fn mix(&self, value: impl Fn(usize) -> f32) -> f32 {
        let low = value(self.low);
        low + self.fraction * (value(self.high) - low)
    }
}

impl Job {
    pub fn run(
        &self,
        input: &Input<f32>,
        output: &Output<f32>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<()> {
        cpu_only::run(placement, &[input, output], |host| {
            // SAFETY: the pixels are a copy if they overlap the output.
            let pixels: Cow<[f32]> = unsafe {
                if input.place.host_can_reach() {
                    input.apart_from(output)
                } else {
                    host.read(input)
                }
            }?;
            let mut columns = cpu::zeroed(self.new_sides[0])?;
            for (x, column) in columns.iter_mut().enumerate() {
                *column = Between::new(x, self.sides[0], self.new_sides[0]);
            }
            progress.begin(output.len() as u64)?;
            // SAFETY: as above.
            unsafe { host.write(output, |resized| self.fill(&pixels, &columns, resized, progress)) }
        })
    }

    fn fill(
        &self,
        pixels: &[f32],
        columns: &[Between],
        resized: &mut [f32],
        progress: &Progress,
    ) -> Result<()> {
        let ([width, height], [new_width, new_height]) = (self.sides, self.new_sides);
        let rows = PIXELS_PER_TASK.div_ceil(new_width);
        cpu::try_for_each(resized.chunks_mut(rows * new_width).enumerate(), |(task, band)| {
            for (y, row) in (task * rows..).zip(band.chunks_mut(new_width)) {
                let lines = Between::new(y, height, new_height);
                for (pixel, column) in row.iter_mut().zip(columns) {
                    *pixel = lines.mix(|y| column.mix(|x| pixels[y * width + x]));
                }
            }
            progress.advance(band.len() as u64)
        })
    }
}

//! The whole job on the CPU: one pass an iteration, in place, over bands of rows.
//!
//! What flows into a pixel from the north and the west is set by its own coefficient, so each row
//! of flows is worked out once and serves two rows of pixels. Once the flows of the next row are
//! known, a row can be overwritten. Bands see each other only through copies of their edge rows.

use std::mem;

use fearless_simd::Simd;

use super::abi::Mapping;
use super::fill::Peak;
use super::formula::{Speckle, along_row};
use super::mapping::Extremes;
use super::moments::{Moments, Statistics};
use super::{Job, Region};
use crate::array::{Input, Output};
use crate::cpu::{self, FloatMode};
use crate::error::Result;
use crate::progress::Progress;

/// A band's neighbours read copies of its first two rows and its last.
const EDGE_ROWS: usize = 3;

pub fn run(job: &Job, input: &Input<f32>, output: &Output<f32>, progress: &Progress) -> Result<()> {
    // SAFETY: this slice is last used before the output's is made.
    let pixels = unsafe { input.as_slice() };
    let bands = Bands::new(job);
    let extremes = bands.extremes(pixels)?;
    job.refuse_fill_value(extremes, |area| Ok(bands.find_peak(pixels, extremes.largest, area)))?;
    let mapping = Mapping::new(job, extremes, || bands.measure::<true>(pixels, 0.0).mean);
    let mut image = cpu::zeroed(pixels.len())?;
    bands.convert(pixels, &mut image, |pixel| mapping.value_of(pixel));
    if mapping.is_wide {
        bands.diffuse::<true>(&mut image, progress)?;
    } else {
        bands.diffuse::<false>(&mut image, progress)?;
    }
    // SAFETY: the input's slice is no longer in use.
    bands.convert(&image, unsafe { output.as_mut_slice() }, |value| mapping.pixel_of(value));
    Ok(())
}

/// The cut depends on the image alone, so sums come out the same with any number of threads.
struct Bands<'job> {
    job: &'job Job,
    rows: usize,
    count: usize,
}

impl<'job> Bands<'job> {
    fn new(job: &'job Job) -> Self {
        // Enough bands for many threads, but each worth a task, and far taller than its edges.
        let rows = (job.height / 64).max((1 << 15) / job.width).max(32);
        Self { job, rows, count: job.height.div_ceil(rows) }
    }

    fn pixels(&self) -> usize {
        self.rows * self.job.width
    }

    fn extremes(&self, pixels: &[f32]) -> Result<Extremes> {
        let mut parts = vec![Extremes::default(); self.count];
        cpu::for_each(pixels.chunks(self.pixels()).zip(&mut parts), |(band, part)| {
            // Adding 0 turns -0 into 0.
            *part = with_simd!(_ => Extremes::of(band.iter().map(|pixel| pixel + 0.0)));
        });
        let extremes = Extremes::of(parts.iter().flat_map(|part| [part.least, part.largest]));
        let accepted = 0.0..=self.job.pixel_limit();
        if accepted.contains(&extremes.largest) {
            return Ok(extremes);
        }
        let index = pixels.iter().take_while(|pixel| accepted.contains(pixel)).count();
        Err(self.job.refusal(index, pixels[index]))
    }

    fn find_peak(&self, pixels: &[f32], largest: f32, area: &Region) -> Peak {
        let (width, mut peaks) = (self.job.width, vec![Peak::default(); self.count]);
        let tasks = pixels.chunks(self.pixels()).zip(&mut peaks).enumerate();
        cpu::for_each(tasks, |(index, (band, peak))| {
            let bits_of = |&pixel: &f32| if pixel < largest { pixel.abs().to_bits() } else { 0 };
            let runner_up = with_simd!(_ => band.iter().map(bits_of).fold(0, u32::max));
            let rows = (index * self.rows..).zip(band.chunks(width));
            let first_in_area = rows.filter(|(y, _)| area.rows.contains(y)).find_map(|(y, row)| {
                area.columns.clone().find(|&x| row[x] == largest).map(|x| y * width + x)
            });
            *peak = Peak { runner_up: f32::from_bits(runner_up), first_in_area };
        });
        Peak {
            runner_up: peaks.iter().map(|peak| peak.runner_up).fold(0.0, f32::max),
            first_in_area: peaks.iter().find_map(|peak| peak.first_in_area),
        }
    }

    fn convert(&self, from: &[f32], to: &mut [f32], convert: impl Fn(f32) -> f32 + Sync) {
        cpu::for_each(
            from.chunks(self.pixels()).zip(to.chunks_mut(self.pixels())),
            |(from, to)| {
                to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
            },
        );
    }

    /// `WIDE` is [`Mapping::is_wide`].
    fn diffuse<const WIDE: bool>(&self, image: &mut [f32], progress: &Progress) -> Result<()> {
        progress.begin((image.len() as u64).saturating_mul(self.job.iterations as u64))?;
        let edge_len = EDGE_ROWS * self.job.width;
        let mut edges = cpu::zeroed(self.count * edge_len)?;
        let mut next_edges = cpu::zeroed(edges.len())?;
        for (band, edge) in image.chunks(self.pixels()).zip(edges.chunks_mut(edge_len)) {
            self.copy_edge(band, edge);
        }
        // The first measurement only finds a good pivot for the second.
        let mut statistics = self.measure::<WIDE>(image, self.measure::<WIDE>(image, 0.0).mean);
        let mut moments = vec![Moments::default(); self.count];
        for _ in 0..self.job.iterations {
            let bands = image.chunks_mut(self.pixels()).zip(next_edges.chunks_mut(edge_len));
            let tasks = bands.zip(&mut moments).enumerate();
            cpu::try_for_each(tasks, |(index, ((band, next_edge), moments))| {
                let mut flows = cpu::zeroed(4 * (self.job.width + 1))?;
                // In a wide image, denormals may be all that its faintest part has.
                let mode = (!WIDE).then(FloatMode::flush_denormals);
                *moments = with_simd!(simd => {
                    self.step::<WIDE>(simd, index, band, &edges, &mut flows, statistics)
                });
                drop(mode);
                self.copy_edge(band, next_edge);
                progress.advance(band.len() as u64)
            })?;
            mem::swap(&mut edges, &mut next_edges);
            statistics = Statistics::new(&moments, statistics.mean, self.job.region.area());
        }
        Ok(())
    }

    fn copy_edge(&self, band: &[f32], edge: &mut [f32]) {
        let width = self.job.width;
        let last = band.len() / width - 1;
        for (y, copy) in [0, last.min(1), last].into_iter().zip(edge.chunks_mut(width)) {
            copy.copy_from_slice(&band[y * width..][..width]);
        }
    }

    /// One iteration of one band. Returns its new moments about the old mean.
    #[inline(always)]
    fn step<const WIDE: bool>(
        &self,
        simd: impl Simd,
        index: usize,
        band: &mut [f32],
        edges: &[f32],
        flows: &mut [f32],
        Statistics { mean, speckle }: Statistics,
    ) -> Moments {
        let (width, rate) = (self.job.width, 0.25 * self.job.lambda);
        let edge = |band: usize, row: usize| &edges[(band * EDGE_ROWS + row) * width..][..width];
        let above = if index == 0 { edge(0, 0) } else { edge(index - 1, 2) };
        let is_last = index + 1 == self.count;
        let below = if is_last { [edge(index, 2); 2] } else { [0, 1].map(|y| edge(index + 1, y)) };

        let (here, next) = flows.split_at_mut(flows.len() / 2);
        let (mut here, mut next) = (Flows::new(here), Flows::new(next));
        let mut moments = Moments::default();
        let rows = band.len() / width;
        let second = band.get(width..2 * width).unwrap_or(below[0]);
        here.find::<WIDE>([above, &band[..width], second], speckle);
        for y in 0..rows {
            let old =
                |y: usize| if y < rows { &band[y * width..][..width] } else { below[y - rows] };
            next.find::<WIDE>([old(y), old(y + 1), old(y + 2)], speckle);
            let row = &mut band[y * width..][..width];
            here.apply(&next, rate, row);
            moments.add::<WIDE>(simd, self.part_in_region(index * self.rows + y, row), mean);
            mem::swap(&mut here, &mut next);
        }
        moments
    }

    fn measure<const WIDE: bool>(&self, image: &[f32], pivot: f32) -> Statistics {
        let mut moments = vec![Moments::default(); self.count];
        let tasks = image.chunks(self.pixels()).zip(&mut moments).enumerate();
        cpu::for_each(tasks, |(index, (band, moments))| {
            for (y, row) in (index * self.rows..).zip(band.chunks(self.job.width)) {
                with_simd!(simd => moments.add::<WIDE>(simd, self.part_in_region(y, row), pivot));
            }
        });
        Statistics::new(&moments, pivot, self.job.region.area())
    }

    #[inline(always)]
    fn part_in_region<'row>(&self, y: usize, row: &'row [f32]) -> &'row [f32] {
        let region = &self.job.region;
        if region.rows.contains(&y) { &row[region.columns.clone()] } else { &[] }
    }
}

/// What flows into each pixel of a row from two of its sides.
struct Flows<'a> {
    north: &'a mut [f32],
    /// One longer than the row: nothing flows over the image's east edge.
    west: &'a mut [f32],
}

impl<'a> Flows<'a> {
    fn new(zeros: &'a mut [f32]) -> Self {
        let (north, west) = zeros.split_at_mut(zeros.len() / 2);
        Self { north, west }
    }

    #[inline(always)]
    fn find<const WIDE: bool>(&mut self, rows: [&[f32]; 3], speckle: Speckle) {
        let width = rows[1].len();
        let (from_north, from_west) = (&mut self.north[..width], &mut self.west[..width]);
        along_row(
            rows,
            #[inline(always)]
            |x, pixel, differences @ [_, west, north, _]| {
                let coefficient = speckle.coefficient::<WIDE>(pixel, differences);
                (from_north[x], from_west[x]) = (coefficient * north, coefficient * west);
            },
        );
    }

    #[inline(always)]
    fn apply(&self, below: &Flows, rate: f32, row: &mut [f32]) {
        let down = self.north.iter().zip(&*below.north);
        let across = self.west.iter().zip(&self.west[1..]);
        for (pixel, ((north, south), (west, east))) in row.iter_mut().zip(down.zip(across)) {
            *pixel += rate * ((north - south) + (west - east));
        }
    }
}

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

pub fn run(
    job: &Job,
    input: &Input<f32>,
    mask: Option<&Input<u8>>,
    output: &Output<f32>,
    progress: &Progress,
) -> Result<f32> {
    // SAFETY: these slices are last used before the output's is made.
    let (pixels, mask) = unsafe { (input.as_slice(), mask.map(|it| it.as_slice())) };
    let mut converted = Vec::new();
    if job.converts() {
        converted = cpu::zeroed(pixels.len())?;
        Bands::new(job, None).update(&mut converted, mask, |at, is_in| {
            if is_in { job.intensity_of(pixels[at]) } else { 0.0 }
        });
    }
    let intensities = if job.converts() { &converted } else { pixels };
    let job = &job.with_region(|survey| Ok(survey.sum_cells(intensities)))?;
    let bands = Bands::new(job, mask);
    let extremes = bands.extremes(intensities)?;
    job.refuse_fill_value(extremes, |area| {
        Ok(bands.find_peak(intensities, extremes.largest, area))
    })?;
    let mapping = Mapping::new(job, extremes, || bands.measure::<true>(intensities, 0.0).mean);
    let mut image = cpu::zeroed(pixels.len())?;
    match mask {
        None => bands.convert(intensities, &mut image, |pixel| mapping.value_of(pixel)),
        Some(_) => bands.update(&mut image, mask, |at, is_in| {
            if is_in { mapping.value_of(intensities[at]) } else { f32::NAN }
        }),
    }
    let q0sqr = match (mapping.is_wide, mask.is_some()) {
        (false, false) => bands.diffuse::<false, false>(&mut image, progress),
        (false, true) => bands.diffuse::<false, true>(&mut image, progress),
        (true, false) => bands.diffuse::<true, false>(&mut image, progress),
        (true, true) => bands.diffuse::<true, true>(&mut image, progress),
    }?;
    if job.converts() {
        bands.update(&mut converted, mask, |at, is_in| {
            let is_changed = is_in && job.iterations > 0;
            if is_changed { job.pixel_of(mapping.pixel_of(image[at])) } else { pixels[at] }
        });
        // SAFETY: the slices of the input and the mask are no longer in use.
        bands.convert(&converted, unsafe { output.as_mut_slice() }, |pixel| pixel);
    } else {
        // SAFETY: the input's slice is no longer in use.
        bands.convert(&image, unsafe { output.as_mut_slice() }, |value| mapping.pixel_of(value));
    }
    Ok(q0sqr)
}

/// The cut depends on the image alone, so sums come out the same with any number of threads.
struct Bands<'job> {
    job: &'job Job,
    rows: usize,
    count: usize,
    /// The region's pixels that are in the mask.
    area: usize,
}

impl<'job> Bands<'job> {
    fn new(job: &'job Job, mask: Option<&[u8]>) -> Self {
        // Enough bands for many threads, but each worth a task, and far taller than its edges.
        let rows = (job.height / 64).max((1 << 15) / job.width).max(32);
        let area = mask.map_or(job.region.area(), |mask| {
            let part = |y: usize| &mask[y * job.width..][job.region.columns.clone()];
            job.region.rows.clone().map(|y| part(y).iter().filter(|&&it| it != 0).count()).sum()
        });
        Self { job, rows, count: job.height.div_ceil(rows), area }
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

    /// Sets each pixel from its index, and from whether it is in the mask.
    fn update(
        &self,
        image: &mut [f32],
        mask: Option<&[u8]>,
        at: impl Fn(usize, bool) -> f32 + Sync,
    ) {
        cpu::for_each(image.chunks_mut(self.pixels()).enumerate(), |(band, pixels)| {
            for (index, pixel) in (band * self.pixels()..).zip(pixels) {
                *pixel = at(index, mask.is_none_or(|mask| mask[index] != 0));
            }
        });
    }

    /// `WIDE` is [`Mapping::is_wide`]. A `MASKED` image has NaN outside its mask. Returns the first
    /// speckle scale.
    fn diffuse<const WIDE: bool, const MASKED: bool>(
        &self,
        image: &mut [f32],
        progress: &Progress,
    ) -> Result<f32> {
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
        let first = self.job.scheduled_q0sqr(0).unwrap_or(statistics.q0sqr);
        for iteration in 0..self.job.iterations {
            statistics.q0sqr = self.job.scheduled_q0sqr(iteration).unwrap_or(statistics.q0sqr);
            let bands = image.chunks_mut(self.pixels()).zip(next_edges.chunks_mut(edge_len));
            let tasks = bands.zip(&mut moments).enumerate();
            cpu::try_for_each(tasks, |(index, ((band, next_edge), moments))| {
                let mut flows = cpu::zeroed(4 * (self.job.width + 1))?;
                // In a wide image, denormals may be all that its faintest part has.
                let mode = (!WIDE).then(FloatMode::flush_denormals);
                *moments = with_simd!(simd => {
                    self.step::<WIDE, MASKED>(simd, index, band, &edges, &mut flows, statistics)
                });
                drop(mode);
                self.copy_edge(band, next_edge);
                progress.advance(band.len() as u64)
            })?;
            mem::swap(&mut edges, &mut next_edges);
            statistics = Statistics::new(&moments, statistics.mean, self.area);
        }
        Ok(first)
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
    fn step<const WIDE: bool, const MASKED: bool>(
        &self,
        simd: impl Simd,
        index: usize,
        band: &mut [f32],
        edges: &[f32],
        flows: &mut [f32],
        Statistics { mean, q0sqr }: Statistics,
    ) -> Moments {
        let speckle = Speckle::new(q0sqr);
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
        here.find::<WIDE, MASKED>([above, &band[..width], second], speckle);
        for y in 0..rows {
            let old =
                |y: usize| if y < rows { &band[y * width..][..width] } else { below[y - rows] };
            next.find::<WIDE, MASKED>([old(y), old(y + 1), old(y + 2)], speckle);
            let row = &mut band[y * width..][..width];
            here.apply(&next, rate, row);
            let part = self.part_in_region(index * self.rows + y, row);
            if MASKED {
                moments.add_masked::<WIDE>(simd, part, mean)
            } else {
                moments.add::<WIDE>(simd, part, mean)
            }
            mem::swap(&mut here, &mut next);
        }
        moments
    }

    fn measure<const WIDE: bool>(&self, image: &[f32], pivot: f32) -> Statistics {
        let mut moments = vec![Moments::default(); self.count];
        let tasks = image.chunks(self.pixels()).zip(&mut moments).enumerate();
        cpu::for_each(tasks, |(index, (band, moments))| {
            for (y, row) in (index * self.rows..).zip(band.chunks(self.job.width)) {
                let part = self.part_in_region(y, row);
                match self.job.is_masked {
                    false => with_simd!(simd => moments.add::<WIDE>(simd, part, pivot)),
                    true => with_simd!(simd => moments.add_masked::<WIDE>(simd, part, pivot)),
                }
            }
        });
        Statistics::new(&moments, pivot, self.area)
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
    fn find<const WIDE: bool, const MASKED: bool>(&mut self, rows: [&[f32]; 3], speckle: Speckle) {
        let width = rows[1].len();
        let (from_north, from_west) = (&mut self.north[..width], &mut self.west[..width]);
        along_row(
            rows,
            #[inline(always)]
            |x, pixel, [east, west, north, south]| {
                // As at the image's edge, nothing flows to or from a pixel outside the mask.
                let kept = |value: f32| if MASKED && value.is_nan() { 0.0 } else { value };
                let differences @ [_, west, north, _] =
                    [kept(east), kept(west), kept(north), kept(south)];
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

//! Non-local total variation (Elmoataz, Lezoray and Bougleux, 2008), by Gauss-Seidel sweeps.
//!
//! Each pixel sees the new values of those before it in memory, so a sweep cannot be shared out.
//! Instead several sweeps run at once, each far enough behind the last that they never meet.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::{Graph, Tables};
use crate::array::{Input, Output, Span};
use crate::backend::Placement;
use crate::cpu::{self, FloatMode};
use crate::cpu_only;
use crate::error::{Error, Result, check_not_negative};
use crate::progress::Progress;

/// Added to the length of a pixel's gradient, which is then divided by.
const LEAST_GRADIENT: f32 = 1e-9;
/// The pixels whose edges are read from the tables at a time.
const RUN: usize = 256;
/// Keeps the planes of a run out of each other's cache sets.
const RUN_PITCH: usize = RUN + 16;
const LEAST_PIXELS_PER_TASK: usize = 1 << 13;
/// A sweep at work on one chunk reads the two beside it as well.
const CHUNKS_PER_SWEEP: usize = 3;

pub struct Job {
    pub graph: Graph,
    pub iterations: usize,
    pub lambda: f32,
}

impl Job {
    pub fn run(
        &self,
        input: &Input<f32>,
        output: &Output<f32>,
        tables: &Tables<Input<u16>, Input<f32>>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<()> {
        check_not_negative("lambda", self.lambda)?;
        let mut arrays: Vec<&Span> = vec![input, output, &tables.weights];
        arrays.extend(tables.axes.iter().map(|axis| &**axis));
        cpu_only::run(placement, &arrays, |host| {
            // SAFETY: these slices are last used before the output is written.
            let (pixels, axes, weights) = unsafe {
                let axes = tables.axes.iter().map(|axis| host.read(axis));
                (host.read(input)?, axes.collect::<Result<_>>()?, host.read(&tables.weights)?)
            };
            let image = Sweeps { job: self, input: &pixels, tables: Tables { axes, weights } }
                .run(progress)?;
            let copy = |to: &mut [f32]| {
                cpu::copy(&image, to);
                Ok(())
            };
            // SAFETY: as above.
            unsafe { host.write(output, copy) }
        })
    }
}

struct Sweeps<'a> {
    job: &'a Job,
    input: &'a [f32],
    tables: Tables<Cow<'a, [u16]>, Cow<'a, [f32]>>,
}

/// One edge of each pixel of a run.
#[derive(Clone, Copy, Zeroable)]
struct Edges {
    targets: [usize; RUN_PITCH],
    weights: [f32; RUN_PITCH],
}

impl Sweeps<'_> {
    fn run(&self, progress: &Progress) -> Result<Vec<f32>> {
        let pixels = self.input.len();
        let iterations = if self.job.lambda == 0.0 { 0 } else { self.job.iterations };
        progress.begin((self.tables.weights.len() as u64).saturating_mul(iterations as u64 + 1))?;
        let chunk = self.reach(progress)?.max(LEAST_PIXELS_PER_TASK);
        let mut image = cpu::zeroed(pixels)?;
        cpu::copy(self.input, &mut image);

        let chunks = pixels.div_ceil(chunk);
        for turn in 0..chunks + CHUNKS_PER_SWEEP * iterations.saturating_sub(1) {
            let finished = (turn + 1).saturating_sub(chunks).div_ceil(CHUNKS_PER_SWEEP);
            let begun = iterations.min(turn / CHUNKS_PER_SWEEP + 1);
            let mut rest = &mut image[..];
            let tasks = (finished..begun).map(|sweep| {
                let start = (turn - CHUNKS_PER_SWEEP * sweep) * chunk;
                let window_start = start.saturating_sub(chunk);
                let window = rest.split_off_mut(window_start..).unwrap_or_default();
                (start..pixels.min(start + chunk), window_start, window)
            });
            cpu::try_for_each(tasks, |(part, window_start, window)| {
                self.sweep(part, window_start, window, progress)
            })?;
        }
        Ok(image)
    }

    /// Checks the tables, and finds how far in memory any pixel lies from a neighbour.
    fn reach(&self, progress: &Progress) -> Result<usize> {
        let (pixels, reach) = (self.input.len(), AtomicUsize::new(0));
        let per_plane = pixels.div_ceil(LEAST_PIXELS_PER_TASK);
        let check = |task: usize| {
            let (plane, start) = (task / per_plane, task % per_plane * LEAST_PIXELS_PER_TASK);
            let part = start..pixels.min(start + LEAST_PIXELS_PER_TASK);
            let entries = plane * pixels + part.start..plane * pixels + part.end;
            if !with_simd!(_ => self.are_valid(entries.clone())) {
                return Err(self.refusal());
            }
            let (mut edges, mut furthest) = (Edges::zeroed(), 0);
            for run in runs(part) {
                self.read_edges(plane, run.clone(), &mut edges);
                let distances = run.zip(&edges.targets).map(|(at, to)| to.abs_diff(at));
                furthest = with_simd!(_ => distances.fold(furthest, usize::max));
            }
            reach.fetch_max(furthest, Relaxed);
            progress.advance(entries.len() as u64)
        };
        cpu::try_for_each(0..per_plane * self.job.graph.neighbours, check)?;
        Ok(reach.into_inner())
    }

    #[inline(always)]
    fn are_valid(&self, entries: Range<usize>) -> bool {
        let weights = self.tables.weights[entries.clone()].iter();
        let mut valid = weights.fold(true, |valid, &weight| valid & is_weight(weight));
        for (axis, side) in self.tables.axes.iter().zip(self.job.graph.sides) {
            valid &= usize::from(axis[entries.clone()].iter().copied().fold(0, u16::max)) < side;
        }
        valid
    }

    /// Names the first entry that is not valid, whichever a thread came upon.
    #[cold]
    fn refusal(&self) -> Error {
        let names = [("x", "width"), ("y", "height"), ("z", "depth")];
        let axes = self.tables.axes.iter().zip(self.job.graph.sides).zip(names);
        for ((axis, side), (name, side_name)) in axes {
            if let Some(at) = axis.iter().position(|&index| usize::from(index) >= side) {
                let index = axis[at];
                return invalid!(
                    "{name}[{at}] is {index}, outside the image: {side_name} is {side}"
                );
            }
        }
        let weights = &self.tables.weights;
        let at = weights.iter().take_while(|&&weight| is_weight(weight)).count();
        invalid!("weights[{at}] is {}, but must be finite and not negative", weights[at])
    }

    /// An edge of weight 0, as fills a table's spare places, is turned back to its own pixel.
    fn read_edges(&self, plane: usize, run: Range<usize>, edges: &mut Edges) {
        let ([width, height, _], len) = (self.job.graph.sides, run.len());
        let first = plane * self.input.len() + run.start;
        let axis = |axis: usize| self.tables.axes.get(axis).map(|axis| &axis[first..][..len]);
        let [x, y, z] = [0, 1, 2].map(|index| axis(index).unwrap_or(&[0; RUN][..len]));
        let weights = &self.tables.weights[first..][..len];
        let (to_targets, to_weights) = (&mut edges.targets[..len], &mut edges.weights[..len]);
        with_simd!(_ => {
            for at in 0..len {
                let row = u32::from(z[at]) * height as u32 + u32::from(y[at]);
                let target = row as usize * (width as u32 as usize) + usize::from(x[at]);
                to_targets[at] = if weights[at] == 0.0 { run.start + at } else { target };
                to_weights[at] = weights[at];
            }
        });
    }

    /// Updates the pixels of `part`, in order. `window` holds them and all their neighbours.
    fn sweep(
        &self,
        part: Range<usize>,
        window_start: usize,
        window: &mut [f32],
        progress: &Progress,
    ) -> Result<()> {
        let mut planes = cpu::zeroed::<Edges>(self.job.graph.neighbours)?;
        let per_weight = 0.5 / self.job.lambda;
        for run in runs(part) {
            for (plane, edges) in planes.iter_mut().enumerate() {
                self.read_edges(plane, run.clone(), edges);
            }
            let mode = FloatMode::flush_denormals();
            for (at, &input) in (0..RUN).zip(&self.input[run.clone()]) {
                let own = run.start + at - window_start;
                let (pixel, mut total, mut flow, mut squares) = (window[own], 0.0, 0.0, 0.0);
                for edges in &planes {
                    let difference = window[edges.targets[at] - window_start] - pixel;
                    let weighted = edges.weights[at] * difference;
                    total += edges.weights[at];
                    flow += weighted;
                    squares += weighted * difference;
                }
                // The weighted mean of the input and the neighbours.
                let input_weight = (f32::sqrt(squares) + LEAST_GRADIENT) * per_weight;
                let all = (total + input_weight).max(f32::MIN_POSITIVE);
                window[own] = input + (flow + total * (pixel - input)) / all;
            }
            drop(mode);
            progress.advance((run.len() * planes.len()) as u64)?;
        }
        Ok(())
    }
}

fn runs(part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    part.clone().step_by(RUN).map(move |start| start..part.end.min(start + RUN))
}

#[inline(always)]
fn is_weight(value: f32) -> bool {
    (0.0..f32::INFINITY).contains(&value)
}

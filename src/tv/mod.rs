//! Total-variation denoising by fast gradient projection (Beck and Teboulle, 2009).
//!
//! The unknown is a dual field, a vector for each pixel. An iteration has two halves:
//!
//! ```text
//! image = input - lambda * divergence(lead)
//! next  = project(lead + rate * gradient(image));  lead = next + momentum * (next - dual);  dual = next
//! ```
//!
//! The result is the last `image`. Each half reaches one neighbour, in opposite directions.

mod abi;
mod cpu;
mod cuda;
mod schedule;
mod view;

use std::ops::Range;

pub use schedule::Report;

use crate::array::{Input, Output, Span};
use crate::backend::{HostData, Placement};
use crate::error::Result;
use crate::progress::Progress;
use schedule::Schedule;

/// The most that a side, or a count of iterations, may be.
const LIMIT: usize = i32::MAX as usize;
/// Pixel updates from which the GPU makes up for the trip there and back.
const GPU_PAYS_FROM: u64 = 1 << 16;
/// Keeps `rate * gradient` finite. A lambda that needs more is too small to change a pixel.
const MAX_RATE: f64 = (1_u128 << 90) as f64;

/// Width, height and depth. Depth 1 is 2D.
#[derive(Clone, Copy)]
pub struct Shape(pub [usize; 3]);

impl Shape {
    pub fn rank(self) -> usize {
        if self.0[2] == 1 { 2 } else { 3 }
    }

    fn len(self) -> usize {
        self.0.iter().product()
    }
}

#[derive(Clone, Copy)]
pub struct Parameters {
    pub lambda: f32,
    pub iterations: usize,
    /// 0 turns the stop rule off.
    pub tolerance: f32,
    pub anisotropic: bool,
    pub nonnegative: bool,
    /// A 3D step is 1 / (this * lambda).
    pub step_divisor: i64,
    /// How many iterations lie behind the initial iterates.
    pub iterations_done: usize,
    pub device_memory_limit: Option<usize>,
}

/// The caller's arrays, for a batch of images of one shape.
pub struct Arrays {
    pub shape: Shape,
    pub input: Input<f32>,
    pub output: Output<f32>,
    /// Lead and dual, each with a field for every axis of every image. `None` stands for zeros.
    pub initial: Option<[Input<f32>; 2]>,
    /// Those of the final lead and dual that the caller wants.
    pub last: [Option<Output<f32>>; 2],
}

/// What the back ends need of the parameters.
struct Job<'a> {
    lambda: f32,
    rate: f32,
    anisotropic: bool,
    nonnegative: bool,
    schedule: Schedule,
    progress: &'a Progress,
}

/// Denoises every image, and reports on each.
pub fn denoise(
    arrays: &Arrays,
    parameters: &Parameters,
    placement: &Placement,
    progress: &Progress,
) -> Result<Vec<Report>> {
    parameters.check()?;
    arrays.check()?;
    let job = Job::new(parameters, arrays.shape, progress);
    let work = (arrays.input.len() as u64).saturating_mul(job.schedule.iterations() as u64);
    let begin = || progress.begin(work).and_then(|()| crate::cpu::zeroed(arrays.images()));
    let mut reports = placement.run(
        &arrays.spans(),
        HostData::to_gpu_if(work >= GPU_PAYS_FROM),
        |gpu| {
            let mut reports = begin()?;
            cuda::denoise(gpu, &job, arrays, parameters.device_memory_limit, &mut reports)?;
            Ok(reports)
        },
        || {
            let mut reports = begin()?;
            cpu::denoise(&job, arrays, &mut reports)?;
            Ok(reports)
        },
    )?;
    if parameters.changes_nothing() {
        reports.fill(Report::default());
    }
    Ok(reports)
}

impl Parameters {
    fn changes_nothing(&self) -> bool {
        self.lambda == 0.0 || self.iterations == 0
    }

    fn check(&self) -> Result<()> {
        let Self { lambda, iterations, tolerance, step_divisor, iterations_done, .. } = *self;
        require!(
            lambda >= 0.0 && lambda.is_finite(),
            "lambda is {lambda}, but must be finite and not negative"
        );
        require!(!tolerance.is_nan(), "tolerance is NaN");
        require!(
            matches!(step_divisor, 12 | 26),
            "step_divisor is {step_divisor}, but must be 26 or 12"
        );
        require!(
            iterations.saturating_add(iterations_done) <= LIMIT,
            "iterations and iterations_done add up to more than {LIMIT}"
        );
        require!(
            iterations_done == 0 || !self.changes_nothing(),
            "iterations_done is set, but resuming needs lambda and iterations above 0"
        );
        Ok(())
    }
}

impl<'a> Job<'a> {
    fn new(parameters: &Parameters, shape: Shape, progress: &'a Progress) -> Self {
        let Parameters { lambda, anisotropic, nonnegative, .. } = *parameters;
        // With no weight, one iteration copies the input and clamps it.
        let schedule = Schedule::new(1, 0, 0.0);
        let copy = Self { lambda: 0.0, rate: 0.0, anisotropic, nonnegative, schedule, progress };
        if parameters.changes_nothing() {
            return copy;
        }
        let divisor = if shape.rank() == 2 { 8 } else { parameters.step_divisor };
        let rate = (divisor as f64 * f64::from(lambda)).recip().min(MAX_RATE) as f32;
        let Parameters { iterations, iterations_done, tolerance, .. } = *parameters;
        let schedule = Schedule::new(iterations, iterations_done, tolerance);
        Self { lambda, rate, schedule, ..copy }
    }
}

impl Arrays {
    fn images(&self) -> usize {
        self.input.len() / self.shape.len()
    }

    fn part(&self, images: Range<usize>) -> Self {
        let scaled = |each: usize| images.start * each..images.end * each;
        let (pixels, fields) = (self.shape.len(), self.shape.len() * self.shape.rank());
        Self {
            shape: self.shape,
            input: self.input.part(scaled(pixels)),
            output: self.output.part(scaled(pixels)),
            initial: self.initial.map(|both| both.map(|array| array.part(scaled(fields)))),
            last: self.last.each_ref().map(|it| it.as_ref().map(|it| it.part(scaled(fields)))),
        }
    }

    fn read(&self) -> impl Iterator<Item = &Input<f32>> {
        self.initial.iter().flatten().chain([&self.input])
    }

    fn written(&self) -> impl Iterator<Item = &Input<f32>> {
        self.last.iter().flatten().chain([&self.output]).map(|array| &**array)
    }

    fn spans(&self) -> Vec<&Span> {
        self.read().chain(self.written()).map(|array| &**array).collect()
    }

    /// An image is read whole before any of it is written, but the next image is not.
    fn check(&self) -> Result<()> {
        let sides = self.shape.0;
        require!(sides.iter().all(|&side| side <= LIMIT), "a side of {sides:?} exceeds {LIMIT}");
        for (index, written) in self.written().enumerate() {
            let same = |read: &Input<f32>| {
                read.len() == written.len()
                    && (read.as_ptr() == written.as_ptr() || self.images() == 1)
            };
            let others = self.read().filter(|read| !same(read)).chain(self.written().take(index));
            for other in others {
                require!(!written.overlaps(other), "{} overlaps {}", written.name, other.name);
            }
        }
        Ok(())
    }
}

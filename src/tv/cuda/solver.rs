//! The state on the device, and the launches that work on it.

use std::ops::Range;
use std::ptr;

use super::layout::{Layout, Side};
use super::tiling::{Scheme, Work};
use crate::cuda::{Buffer, Gpu, Grid, Kernel};
use crate::error::Result;
use crate::tv::Job;
use crate::tv::abi::*;
use crate::tv::schedule::Round;
use crate::tv::view::{Axis, View};

const THREADS: u32 = 256;

pub struct Solver<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    pub view: View,
    /// From the view's first plane to the end of the image.
    planes_left: usize,
    images: usize,
    layout: Layout,
    state: Buffer<'a, f32>,
}

/// The images that a launch is for.
#[derive(Clone, Copy)]
pub struct Selection {
    pub verdicts: *const Verdict,
    pub stopped_after: i64,
}

impl Selection {
    pub const ALL: Self = Self { verdicts: ptr::null(), stopped_after: 0 };
}

/// Where a pass adds up its checks.
#[derive(Clone, Copy)]
pub struct Ledger {
    pub sums: *mut Sums,
    pub sums_per_image: usize,
    pub earlier_checks: usize,
}

impl Ledger {
    pub const NONE: Self = Self { sums: ptr::null_mut(), sums_per_image: 0, earlier_checks: 0 };
}

/// One pass. See [`Pass`] for the fields that it shares with that.
#[derive(Clone)]
pub struct Step {
    pub round: Round,
    pub from: Side,
    pub from_zeros: bool,
    pub keeps_state: bool,
    pub is_last: bool,
    pub selection: Selection,
    pub input: *const f32,
    pub output: *mut f32,
    pub ledger: Ledger,
    /// Only in 2D may these be fewer than all.
    pub planes: Range<usize>,
    pub counted: Range<usize>,
}

/// Some planes of an iterate, in the caller's layout.
pub struct Fields {
    pub start: *mut f32,
    /// Floats from one axis's field to the next.
    pub spacing: usize,
    pub planes: Range<usize>,
}

impl<'a> Solver<'a> {
    pub fn floats(view: &View, images: usize) -> usize {
        Layout::new(view, images).image_floats * images
    }

    pub fn new(gpu: &'a Gpu, job: &'a Job, view: View, images: usize) -> Result<Self> {
        let state = gpu.alloc(Self::floats(&view, images))?;
        let layout = Layout::new(&view, images);
        Ok(Self { gpu, job, view, planes_left: view.along.len, images, layout, state })
    }

    /// Turns to a slab that is no thicker than the view that the solver was made for.
    pub fn turn_to(&mut self, slab: &Range<usize>, image_planes: usize) {
        (self.view.along.len, self.planes_left) = (slab.len(), image_planes - slab.start);
    }

    /// The most iterations in a pass.
    pub fn longest(&self) -> usize {
        if self.view.rank == 2 { STRIP_ITERATIONS } else { CHECK_EVERY }
    }

    /// # Safety
    /// The step's pointers cover all the images, and its output is apart from its input.
    pub unsafe fn advance(&self, step: &Step) -> Result<()> {
        let (job, iterations) = (self.job, step.round.len());
        let mut weights = [Weights::default(); STRIP_ITERATIONS];
        let stages = weights[STRIP_ITERATIONS - iterations..].iter_mut();
        for (stage, momentum) in stages.zip(step.round.momentum) {
            let push = 1.0 + momentum;
            *stage = Weights { momentum, push, drag: 1.0 - push };
        }
        for chunk in self.layout.chunks(step.planes.clone(), step.from) {
            let tiling =
                Work { view: &self.view, images: self.images, planes: chunk.len(), iterations }
                    .tile(self.gpu);
            let pass = Pass {
                batch: self.batch(step.selection),
                input: step.input,
                output: step.output,
                from: if step.from_zeros { ptr::null() } else { self.state(step.from) },
                to: if step.keeps_state { self.state(step.from.other()) } else { ptr::null_mut() },
                sums: step.ledger.sums,
                threshold: job.schedule.threshold,
                planes: planes(&chunk),
                counted: planes(&step.counted),
                tiles_across: tiling.across as u32,
                tiles_down: tiling.down as u32,
                segments: tiling.segments as u32,
                segment: tiling.segment as i32,
                iterations: iterations as i32,
                checks: step.round.checks as i32,
                earlier_checks: step.ledger.earlier_checks as i32,
                sums_per_image: step.ledger.sums_per_image as i32,
                is_last: step.is_last.into(),
                lambda: job.lambda,
                rate: job.rate,
                weights,
            };
            self.gpu.launch(self.kernel(tiling.scheme, step), tiling.grid, &pass)?;
        }
        Ok(())
    }

    /// Sets an iterate: 0 for the lead, 1 for the dual.
    ///
    /// # Safety
    /// `from` covers all the images.
    pub unsafe fn import(&self, from: &Fields, iterate: usize, to: Side) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe { self.transfer(tv_import, from, iterate, to, Selection::ALL) }
    }

    /// # Safety
    /// `to` and the selection cover all the images.
    pub unsafe fn export(
        &self,
        from: Side,
        iterate: usize,
        to: &Fields,
        selection: Selection,
    ) -> Result<()> {
        // SAFETY: passed on to our caller.
        unsafe { self.transfer(tv_export, to, iterate, from, selection) }
    }

    /// # Safety
    /// `fields` and the selection cover all the images.
    unsafe fn transfer(
        &self,
        kernel: Kernel<Transfer>,
        fields: &Fields,
        iterate: usize,
        side: Side,
        selection: Selection,
    ) -> Result<()> {
        let blocks = (self.layout.area * fields.planes.len()).div_ceil(THREADS as usize);
        let transfer = Transfer {
            batch: self.batch(selection),
            state: self.state(side),
            fields: fields.start,
            offsets: [0, 1, 2].map(|axis| (self.view.axis(axis).field * fields.spacing) as i64),
            planes: planes(&fields.planes),
            image_planes: self.planes_left as i64,
            blocks_per_image: blocks as u32,
            rank: self.view.rank as i32,
            iterate: iterate as i32,
        };
        let grid = Grid::new(blocks * self.images, THREADS);
        self.gpu.launch(kernel, grid, &transfer)
    }

    fn kernel(&self, scheme: Scheme, step: &Step) -> Kernel<Pass> {
        let variant = 2 * usize::from(self.job.anisotropic) + usize::from(self.job.nonnegative);
        let is_short = step.round.len() < self.longest();
        let variants = match scheme {
            Scheme::Patches => tv_patches,
            Scheme::Strips if is_short => tv_strips_general,
            Scheme::Strips if step.round.checks > 0 || step.is_last => tv_strips_checked,
            Scheme::Strips => tv_strips,
            Scheme::Tiles if is_short => tv_3d_general,
            Scheme::Tiles => tv_3d,
        };
        variants[variant]
    }

    fn state(&self, side: Side) -> *mut f32 {
        self.state.ptr().wrapping_add(self.layout.offset(side))
    }

    fn batch(&self, Selection { verdicts, stopped_after }: Selection) -> Batch {
        let extent = |axis: Axis| Extent { len: axis.len as i64, stride: axis.stride as i64 };
        Batch {
            across: extent(self.view.across),
            down: extent(self.view.down),
            along: extent(self.view.along),
            area: self.layout.area as i64,
            state_stride: self.layout.image_floats as i64,
            verdicts,
            stopped_after,
        }
    }
}

fn planes(range: &Range<usize>) -> Planes {
    Planes { start: range.start as i64, end: range.end as i64 }
}

//! The launches that work on a group of images: a method's passes, and copies of its fields.

use std::ops::Range;

use super::Tiles;
use super::layout::{area, plane_floats};
use crate::cuda::{Buffer, Gpu, Grid, Kernel};
use crate::error::Result;
use crate::stencil::abi::*;
use crate::stencil::view::Axis;
use crate::stencil::{Arrays, Field, Job, Round, View};

const TRANSFER_THREADS: u32 = 256;

pub(super) struct Launcher<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    view: View,
    images: usize,
    /// Floats from one image's state to the next's.
    state_stride: usize,
    scalings: Buffer<'a, Scaling>,
}

/// The images that a launch is for: those whose verdict has this `stopped_after`, or without
/// verdicts, all.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub verdicts: *const Verdict,
    pub stopped_after: i32,
}

impl Selection {
    pub const ALL: Self = Self { verdicts: std::ptr::null(), stopped_after: 0 };
}

/// A round on some planes. [`Pass`] explains the fields that it shares with that.
pub(super) struct Step {
    pub round: Round,
    pub planes: Range<usize>,
    pub selection: Selection,
    pub input: RingView,
    pub guide: *const f32,
    pub from: RingView,
    pub to: RingView,
    pub output: *mut f32,
    pub is_last: bool,
    pub ends_stopped: bool,
    pub checks: Checks,
}

/// Some planes of a field, in the caller's layout.
pub(super) struct FieldPlanes {
    pub field: usize,
    pub start: *mut f32,
    /// Floats from one component to the next.
    pub spacing: usize,
    pub planes: Range<usize>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        gpu: &'a Gpu,
        job: &'a Job,
        view: View,
        arrays: &Arrays,
        state_stride: usize,
    ) -> Result<Self> {
        let scalings = gpu.alloc(arrays.scalings.len())?;
        if !arrays.scalings.is_empty() {
            // SAFETY: the lengths agree, and the driver stages pageable memory before it returns.
            unsafe { gpu.copy(arrays.scalings.as_ptr(), scalings.ptr(), arrays.scalings.len()) }?;
        }
        Ok(Self { gpu, job, view, images: arrays.count(), state_stride, scalings })
    }

    /// In one launch, or where a watchdog might end that, in several.
    pub fn advance(&self, step: &Step) -> Result<()> {
        let work_each =
            (least_tiled_area(&self.view) * self.images * step.round.len().max(1)) as u64;
        let most = self.gpu.items_per_launch(work_each).min(step.planes.len()).max(1);
        step.planes.clone().step_by(most).try_for_each(|start| {
            let planes = start..step.planes.end.min(start + most);
            let work = work_each * planes.len() as u64;
            self.launch(&Step { planes, ..*step }).map(|()| self.gpu.count_launched(work))
        })
    }

    fn launch(&self, step: &Step) -> Result<()> {
        let batch = self.batch(step.selection);
        self.job.method.advance_on_gpu(&Launch {
            gpu: self.gpu,
            view: &self.view,
            images: self.images,
            planes: step.planes.len(),
            round: &step.round,
            is_last: step.is_last,
            scalings: self.scalings.ptr(),
            job: self.job,
            step,
            batch,
        })
    }

    /// `kernel` is `stencil_import` or `stencil_export`.
    pub fn transfer(
        &self,
        kernel: Kernel<Transfer>,
        array: &FieldPlanes,
        state: RingView,
        selection: Selection,
    ) -> Result<()> {
        let (stencil, view) = (self.job.stencil, &self.view);
        let (first, count) = (
            stencil.components_before(array.field, view.rank),
            stencil.fields[array.field].components(view.rank),
        );
        let mut components = [Component::default(); 3];
        for (axis, component) in components[..count].iter_mut().enumerate() {
            let (pack_start, pack_len) = pack_of(first + axis, stencil.passes(view.rank).packing);
            let in_array = if count == 1 { 0 } else { view.axis(axis).component * array.spacing };
            *component = Component {
                in_state: (pack_start * area(view) + first + axis - pack_start) as i64,
                stride: pack_len as i64,
                in_array: in_array as i64,
            };
        }
        let blocks = (area(view) * array.planes.len()).div_ceil(TRANSFER_THREADS as usize);
        let transfer = Transfer {
            batch: self.batch(selection),
            state,
            plane_floats: plane_floats(stencil, view) as i64,
            array: array.start,
            planes: planes(&array.planes),
            components,
            component_count: count as i32,
            is_flux: (stencil.fields[array.field] == Field::Flux).into(),
            blocks_per_image: blocks as u32,
        };
        self.gpu.launch(kernel, Grid::new(blocks * self.images, TRANSFER_THREADS), &transfer)
    }

    fn batch(&self, Selection { verdicts, stopped_after }: Selection) -> Batch {
        let extent = |axis: Axis| Extent { len: axis.len as i64, stride: axis.stride as i64 };
        Batch {
            across: extent(self.view.across),
            down: extent(self.view.down),
            along: extent(self.view.along),
            area: area(&self.view) as i64,
            state_stride: self.state_stride as i64,
            verdicts,
            stopped_after,
        }
    }
}

/// The pixels of a plane, and those that its tiles waste if it is narrower than one.
fn least_tiled_area(view: &View) -> usize {
    let [across, down] = if view.rank == 2 { [128, 1] } else { [32, 32] };
    view.across.len.max(across) * view.down.len.max(down)
}

/// The first of the components that lie side by side with this one, and how many they are.
fn pack_of(component: usize, packing: &[usize]) -> (usize, usize) {
    let mut start = 0;
    for &len in packing {
        if component < start + len {
            return (start, len);
        }
        start += len;
    }
    (component, 1)
}

fn planes(range: &Range<usize>) -> Planes {
    Planes { start: range.start as i64, end: range.end as i64 }
}

/// What a method is asked to queue.
pub struct Launch<'a> {
    pub gpu: &'a Gpu,
    pub view: &'a View,
    pub images: usize,
    /// How many to write, of each image.
    pub planes: usize,
    pub round: &'a Round,
    pub is_last: bool,
    /// `Arrays::scalings`, on the device.
    pub scalings: *const Scaling,
    job: &'a Job<'a>,
    step: &'a Step,
    batch: Batch,
}

impl Launch<'_> {
    /// Whether the planes that it uses cross the end of a ring buffer.
    pub fn wraps(&self) -> bool {
        let Step { planes, input, from, to, .. } = self.step;
        let read = self.view.along.len.min(planes.end + self.round.len() * self.job.stencil.reach);
        read > input.wraps_at.min(from.wraps_at) as usize || planes.end > to.wraps_at as usize
    }

    /// The engine's part of a kernel's arguments, and the number of blocks.
    pub fn pass(&self, Tiles { across, down, segment }: Tiles) -> (Pass, usize) {
        let (step, segments) = (self.step, self.planes.div_ceil(segment));
        let blocks = across * down * segments * self.images;
        let pass = Pass {
            batch: self.batch,
            input: step.input,
            guide: step.guide,
            from: step.from,
            to: step.to,
            output: step.output,
            checks: step.checks,
            planes: planes(&step.planes),
            tiles_across: across as u32,
            tiles_down: down as u32,
            images: self.images as u32,
            segment: segment as i32,
            iterations: self.round.len() as i32,
            is_last: step.is_last.into(),
            ends_stopped: step.ends_stopped.into(),
        };
        (pass, blocks)
    }
}

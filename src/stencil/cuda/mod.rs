//! The GPU back end: as many images at a time as fit, and a sliding window where not even one does.

mod checks;
mod group;
mod launch;
mod layout;
mod legs;
mod march;
mod plan;
mod ring;
mod strips;
mod sweep;
mod tiles;
mod whole;

pub use launch::Launch;
pub use strips::Strips;
#[cfg(test)]
pub use tiles::MAX_SEGMENT;
pub use tiles::{Segments, Tiles, pieces};

use super::{Arrays, Job, Report, View, largest, streaming};
use crate::cuda::{Gpu, Place};
use crate::error::{Error, Kind, Result};
use plan::Planner;
use sweep::OnGpu;

/// Enough to fill any GPU. A larger group of images would only take more memory.
const GROUP_PIXELS: usize = 1 << 26;
const GROUP_IMAGES: usize = 1 << 12;

pub(super) fn run(
    gpu: &Gpu,
    job: &Job,
    arrays: &Arrays,
    limit: Option<usize>,
    reports: &mut [Report],
) -> Result<()> {
    if job.schedule.may_stop() {
        gpu.must_wait("it has a tolerance")?;
    }
    if arrays.images.arrays().is_none() {
        gpu.must_wait("its planes come from the host")?;
    }
    gpu.within_memory(limit, |limit| run_within(gpu, job, arrays, limit, reports))
}

fn run_within(
    gpu: &Gpu,
    job: &Job,
    arrays: &Arrays,
    limit: usize,
    reports: &mut [Report],
) -> Result<()> {
    let view = match View::of(arrays.shape) {
        view if !job.stencil.transposes => view,
        view if view.rank == 2 => view.widened(),
        view => view.widened().lengthened(),
    };
    let planner = Planner { stencil: job.stencil, view: view.streamable(arrays.shape), limit };
    let most = (GROUP_PIXELS / view.pixels()).clamp(1, reports.len().min(GROUP_IMAGES));
    let fitting = largest(1, most, |images| whole::bytes(job, &view, arrays, images) <= limit);
    if let Some(most) = fitting.filter(|_| !overlaps_copies(job, arrays, &planner)) {
        let group = reports.len().div_ceil(reports.len().div_ceil(most));
        return reports.chunks_mut(group).enumerate().try_for_each(|(index, reports)| {
            let arrays = arrays.part(index * group..index * group + reports.len());
            whole::run(gpu, job, view, &arrays, reports)
        });
    }
    let on_host = arrays.spans().iter().all(|array| array.place.host_can_reach());
    let sweeps = OnGpu::new(gpu, job, arrays, planner).filter(|_| on_host).ok_or_else(|| {
        let needed = whole::bytes(job, &view, arrays, 1).div_ceil(1 << 20);
        let cause = if on_host { "not even a window fits" } else { "only host data is streamed" };
        let message = format!("needs {needed} MiB of GPU memory, has {}, and {cause}", limit >> 20);
        Error::new(Kind::OutOfMemory, message)
    })?;
    streaming::expect_trials(job);
    for (image, report) in reports.iter_mut().enumerate() {
        *report = streaming::run(job, &arrays.part(image..image + 1), &sweeps)?;
    }
    Ok(())
}

/// Whether an image that would fit is faster in the window, whose copies run beside its passes.
/// Not with the stop rule, fields to copy, or an input to keep until the end.
fn overlaps_copies(job: &Job, arrays: &Arrays, planner: &Planner) -> bool {
    let Some((input, output)) = arrays.images.arrays() else { return false };
    let is_plain = arrays.count() == 1 && arrays.spans().len() == 2 && !job.schedule.may_stop();
    let is_pageable = input.place == Place::Pageable && output.place == Place::Pageable;
    is_plain
        && is_pageable
        && planner.steps_worth_overlapping(job.schedule.iterations).is_some_and(|steps| {
            steps == sweep::STEPS_BEFORE_WRITING
                || !job.progress.is_watched()
                || !input.overlaps(output)
        })
}

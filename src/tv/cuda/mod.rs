//! The GPU back end: as many images at a time as fit, and slabs where not even one does.

mod halves;
mod layout;
mod referee;
mod slabs;
mod solver;
mod tiling;
mod whole;

use super::abi::Verdict;
use super::view::View;
use super::{Arrays, Job, Report};
use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};

/// Enough to fill any GPU. A larger group of images would only take more memory.
const GROUP_PIXELS: usize = 1 << 26;
const GROUP_IMAGES: usize = 1 << 12;

pub fn denoise(
    gpu: &Gpu,
    job: &Job,
    arrays: &Arrays,
    limit: Option<usize>,
    reports: &mut [Report],
) -> Result<()> {
    gpu.within_memory(limit, |limit| denoise_within(gpu, job, arrays, limit, reports))
}

fn denoise_within(
    gpu: &Gpu,
    job: &Job,
    arrays: &Arrays,
    limit: usize,
    reports: &mut [Report],
) -> Result<()> {
    let view = View::of(arrays.shape).widened();
    let view = if view.rank == 3 { view.lengthened() } else { view };
    let most = (GROUP_PIXELS / view.pixels()).clamp(1, reports.len().min(GROUP_IMAGES));
    if let Some(most) = largest(1, most, |images| whole::bytes(job, &view, arrays, images) <= limit)
    {
        if halves::suit(job, &view, arrays) {
            reports.fill(job.schedule.report(&Verdict::default()));
            return halves::denoise(gpu, job, view, arrays);
        }
        let group = reports.len().div_ceil(reports.len().div_ceil(most));
        return reports.chunks_mut(group).enumerate().try_for_each(|(index, reports)| {
            let arrays = arrays.part(index * group..index * group + reports.len());
            whole::denoise(gpu, job, view, &arrays, reports)
        });
    }
    let on_host = arrays.spans().iter().all(|array| array.place.host_can_reach());
    let plan = slabs::Plan::new(job, arrays.shape, limit).filter(|_| on_host).ok_or_else(|| {
        let needed = whole::bytes(job, &view, arrays, 1).div_ceil(1 << 20);
        let cause = if on_host { "not even a slab fits" } else { "only host data goes in slabs" };
        let message = format!("needs {needed} MiB of GPU memory, has {}, and {cause}", limit >> 20);
        Error::new(Kind::OutOfMemory, message)
    })?;
    for (image, report) in reports.iter_mut().enumerate() {
        *report = slabs::denoise(gpu, job, &plan, &arrays.part(image..image + 1))?;
    }
    Ok(())
}

/// The largest number from `least` to `most` that fits, given that smaller ones tend to.
fn largest(least: usize, most: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut found, mut too_large) = ((least <= most && fits(least)).then_some(least)?, most + 1);
    while found + 1 < too_large {
        let middle = found.midpoint(too_large);
        *(if fits(middle) { &mut found } else { &mut too_large }) = middle;
    }
    Some(found)
}

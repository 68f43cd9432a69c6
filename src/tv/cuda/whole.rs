//! A group of images that fits on the device.

use super::layout::Side;
use super::referee::Referee;
use super::solver::{Fields, Solver, Step};
use crate::array::Input;
use crate::cuda::Gpu;
use crate::error::Result;
use crate::tv::view::View;
use crate::tv::{Arrays, Job, Report};

/// The device memory that `denoise` allocates for so many of the images.
pub fn bytes(job: &Job, view: &View, arrays: &Arrays, images: usize) -> usize {
    let is_copied = |array: &Input<f32>| !array.place.is_resident();
    let mut iterates =
        arrays.read().chain(arrays.written()).filter(|it| it.len() > arrays.input.len());
    let volumes = usize::from(is_copied(&arrays.input) || arrays.input.overlaps(&arrays.output))
        + usize::from(is_copied(&arrays.output))
        + usize::from(iterates.any(is_copied)) * view.rank;
    let floats = Solver::floats(view, images) + volumes * view.pixels() * images;
    floats * size_of::<f32>() + images * Referee::bytes_per_image(&job.schedule)
}

pub fn denoise(
    gpu: &Gpu,
    job: &Job,
    view: View,
    arrays: &Arrays,
    reports: &mut [Report],
) -> Result<()> {
    let images = reports.len();
    let solver = Solver::new(gpu, job, view, images)?;
    let fields = |start| Fields { start, spacing: view.pixels(), planes: 0..view.along.len };
    let input = gpu.input_apart_from(&arrays.input, &arrays.output)?;
    for (iterate, array) in arrays.initial.iter().flatten().enumerate() {
        // SAFETY: the array has a field for each axis of each image.
        unsafe { solver.import(&fields(gpu.input(array)?.ptr()), iterate, Side::High) }?;
    }
    let mut referee = Referee::new(gpu, &solver, &job.schedule, images);
    let output = gpu.output(&arrays.output)?;

    let wants_state = arrays.last.iter().any(Option::is_some);
    let mut side = Side::High;
    for round in job.schedule.rounds(solver.longest()) {
        let is_last = round.end == job.schedule.iterations();
        let step = Step {
            round,
            from: side,
            from_zeros: round.start == 0 && arrays.initial.is_none(),
            keeps_state: wants_state || !is_last,
            is_last,
            selection: referee.running(),
            input: input.ptr(),
            output: output.ptr(),
            ledger: referee.ledger()?,
            planes: 0..view.along.len,
            counted: 0..view.along.len,
        };
        // SAFETY: the mirrors cover the images and are apart, and the referee sees to the rest.
        let all_stopped = unsafe {
            solver.advance(&step)?;
            referee.follow(step)?
        };
        side = side.other();
        if all_stopped {
            break;
        }
        job.progress.advance_queued(gpu, (round.len() * arrays.input.len()) as u64)?;
    }
    referee.report(reports);

    gpu.deliver(output, &arrays.output)?;
    for (iterate, array) in arrays.last.iter().enumerate() {
        let Some(array) = array else { continue };
        let mirror = gpu.output(array)?;
        for (selection, side) in referee.ends(side) {
            // SAFETY: the array has a field for each axis of each image.
            unsafe { solver.export(side, iterate, &fields(mirror.ptr()), selection) }?;
        }
        gpu.deliver(mirror, array)?;
    }
    Ok(())
}

//! A group of images that fits on the device.
//!
//! The passes apply the stop rule themselves, and skip the images that it has stopped. So they are
//! queued far ahead, and the host looks at the verdicts only now and then.

use std::collections::BTreeSet;

use super::checks::{self, StopRule};
use super::launch::{FieldPlanes, Launcher, Selection, Step};
use super::layout::{Layout, Side, may_overshoot, rounds};
use crate::array::Input;
use crate::cuda::{Gpu, Order};
use crate::error::Result;
use crate::mirror::Mirror;
use crate::stencil::abi::{Checks, RingView, Verdict, stencil_export, stencil_import};
use crate::stencil::{Arrays, Images, Job, Report, Round, View};

const CHECKS_PER_LOOK: usize = 64;

/// The device memory that `run` allocates for so many of the images.
pub fn bytes(job: &Job, view: &View, arrays: &Arrays, images: usize) -> usize {
    let is_copied = |array: &Input<f32>| !array.place.is_resident();
    let output = arrays.images.arrays().map(|(_, output)| output);
    let is_overwritten = |input: &Input<f32>| output.is_some_and(|output| input.overlaps(output));
    let inputs = arrays.inputs().filter(|input| is_copied(input) || is_overwritten(input)).count();
    let copies = inputs + output.map_or(2, |output| is_copied(output).into());
    let mut fields = arrays.initial.iter().chain(arrays.last.iter().map(|(_, array)| &**array));
    let volumes = copies + usize::from(fields.any(is_copied)) * view.rank;
    let floats = Layout::new(job.stencil, view, images).image_floats + volumes * view.pixels();
    images
        * (floats * size_of::<f32>()
            + usize::from(job.schedule.is_checked()) * checks::BYTES_PER_IMAGE)
}

pub fn run(
    gpu: &Gpu,
    job: &Job,
    view: View,
    arrays: &Arrays,
    reports: &mut [Report],
) -> Result<()> {
    let (images, layout) = (reports.len(), Layout::new(job.stencil, &view, reports.len()));
    let launcher = Launcher::new(gpu, job, view, images, layout.image_floats);
    let state = gpu.alloc::<f32>(images * layout.image_floats)?;
    let threshold = job.schedule.is_checked().then_some(job.schedule.threshold);
    let rule = threshold.map(|threshold| StopRule::new(gpu, images, threshold)).transpose()?;
    let state_on = |side| RingView::linear(state.ptr().wrapping_add(layout.offset(side)));
    let selection = |stopped_after| Selection {
        verdicts: rule.as_ref().map_or(std::ptr::null_mut(), StopRule::verdicts).cast_const(),
        stopped_after,
    };
    let all_planes = |field, start| FieldPlanes {
        field,
        start,
        spacing: view.pixels(),
        planes: 0..view.along.len,
    };

    let input = mirror_input(gpu, &arrays.images, view.pixels())?;
    let guide = arrays.guide.map(|guide| match arrays.images.arrays() {
        Some((_, output)) => gpu.input_apart_from(&guide, output),
        None => gpu.input(&guide),
    });
    let guide = guide.transpose()?;
    for (field, array) in arrays.initial.iter().enumerate() {
        let mirror = gpu.input(array)?;
        let from = all_planes(field, mirror.ptr());
        launcher.transfer(stencil_import, &from, state_on(Side::High), Selection::ALL)?;
    }
    let output = match arrays.images.arrays() {
        Some((_, output)) => gpu.output(output)?,
        None => Mirror::of(gpu.alloc(view.pixels())?),
    };

    // A last pass with a check cannot tell which of its two results is wanted.
    let exports_image = job.stencil.reports && rule.is_some();
    let advance = |round: Round, from: Side, stopped_after: i32| {
        let is_last = stopped_after != 0 || round.end == job.schedule.iterations;
        let (starts, keeps) = (
            round.start == 0 && arrays.initial.is_empty(),
            !is_last || exports_image || !arrays.last.is_empty(),
        );
        let (verdicts, checks) = match &rule {
            Some(rule) if stopped_after == 0 => rule.next_pass(Some(&round)),
            _ => (selection(stopped_after).verdicts, Checks::NONE),
        };
        layout.chunks(from).try_for_each(|planes| {
            launcher.advance(&Step {
                round,
                planes,
                selection: Selection { verdicts, stopped_after },
                input: RingView::linear(input.ptr()),
                guide: guide.as_ref().map_or(std::ptr::null(), |guide| guide.ptr()),
                from: if starts { RingView::NONE } else { state_on(from) },
                to: if keeps { state_on(from.other()) } else { RingView::NONE },
                output: output.ptr(),
                is_last,
                ends_stopped: false,
                checks,
            })
        })
    };
    let ends = iterate(gpu, job, &view, rule.as_ref(), reports, advance)?;

    if let Some(&(0, side)) = ends.last().filter(|_| exports_image) {
        launcher.transfer(
            stencil_export,
            &all_planes(0, output.ptr()),
            state_on(side),
            selection(0),
        )?;
    }
    deliver_output(gpu, output, &arrays.images, view.pixels())?;
    for (field, array) in &arrays.last {
        let mirror = gpu.output(array)?;
        for &(stopped_after, side) in &ends {
            let to = all_planes(*field, mirror.ptr());
            launcher.transfer(stencil_export, &to, state_on(side), selection(stopped_after))?;
        }
        gpu.deliver(mirror, array)?;
    }
    Ok(())
}

/// Queues the rounds with `advance(round, from, stopped_after)`. Returns each `stopped_after` that
/// an image may have, with the side on which that left its state.
fn iterate(
    gpu: &Gpu,
    job: &Job,
    view: &View,
    rule: Option<&StopRule>,
    reports: &mut [Report],
    advance: impl Fn(Round, Side, i32) -> Result<()>,
) -> Result<Vec<(i32, Side)>> {
    reports.fill(Verdict::default().report(&job.schedule));
    let (mut side, mut ends) = (Side::High, Vec::new());
    let (mut unseen, mut unseen_checks) = (Vec::new(), 0);
    for round in rounds(job.stencil, view, job.schedule) {
        advance(round, side, 0)?;
        job.progress.advance_queued(gpu, (round.len() * view.pixels() * reports.len()) as u64)?;
        unseen.extend((round.checks > 0).then_some((round, side)));
        (side, unseen_checks) = (side.other(), unseen_checks + round.checks);
        let must_look = unseen_checks >= CHECKS_PER_LOOK || round.end == job.schedule.iterations;
        let Some(rule) = rule.filter(|_| must_look) else { continue };

        let mut stops = BTreeSet::new();
        for (report, verdict) in reports.iter_mut().zip(rule.fetch()?) {
            *report = verdict.report(&job.schedule);
            stops.insert(verdict.stopped_after);
        }
        for (round, from) in unseen.drain(..) {
            for &stop in stops.range(round.start as i32 + 1..=round.end as i32) {
                ends.push((stop, from.other()));
                if may_overshoot(job.stencil, view) {
                    advance(Round { end: stop as usize, checks: 0, ..round }, from, stop)?;
                }
            }
        }
        if !stops.contains(&0) {
            return Ok(ends);
        }
        unseen_checks = 0;
    }
    ends.push((0, side));
    Ok(ends)
}

fn mirror_input<'a>(gpu: &'a Gpu, images: &Images, pixels: usize) -> Result<Mirror<'a, f32>> {
    if let Some((input, output)) = images.arrays() {
        return gpu.input_apart_from(input, output);
    }
    let copy = gpu.alloc::<f32>(pixels)?;
    images.read(0..pixels, |first, piece| {
        // SAFETY: the piece is a part of the image, and the buffer holds all of it.
        unsafe { gpu.upload(piece, copy.ptr().wrapping_add(first), Order::InStream) }
    })?;
    Ok(Mirror::of(copy))
}

fn deliver_output(gpu: &Gpu, mirror: Mirror<f32>, images: &Images, pixels: usize) -> Result<()> {
    if let Some((_, output)) = images.arrays() {
        return gpu.deliver(mirror, output);
    }
    images.write(0..pixels, |first, piece| {
        // SAFETY: the piece is a part of the image, and the mirror holds all of it.
        unsafe { gpu.download(mirror.ptr().wrapping_add(first), piece, Order::InStream) }
    })
}

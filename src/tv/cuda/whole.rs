//! A group of images that fits on the device.
//!
//! The stop rule is applied there too: passes are queued ahead, and skip the images that have
//! stopped. The host looks in only now and then.

use std::collections::BTreeSet;

use super::super::abi::{STRIP_WARPS, Sums, Verdict};
use super::super::schedule::Round;
use super::super::view::View;
use super::super::{Arrays, Job, Report};
use super::layout::Side;
use super::solver::{Fields, Selection, Solver, Step};
use crate::array::Input;
use crate::cuda::{Buffer, Gpu};
use crate::error::Result;

/// A look idles the GPU for a moment, and a pass queued in vain takes a tenth of that.
const PASSES_PER_LOOK: usize = 24;

/// The device memory that `denoise` allocates for so many of the images.
pub fn bytes(view: &View, arrays: &Arrays, images: usize) -> usize {
    let is_copied = |array: &Input<f32>| !array.place.is_resident();
    let mut iterates =
        arrays.read().chain(arrays.written()).filter(|it| it.len() > arrays.input.len());
    let volumes = usize::from(is_copied(&arrays.input) || arrays.input.overlaps(&arrays.output))
        + usize::from(is_copied(&arrays.output))
        + usize::from(iterates.any(is_copied)) * view.rank;
    let floats = Solver::floats(view, images) + volumes * view.pixels() * images;
    floats * size_of::<f32>() + images * (size_of::<Verdict>() + STRIP_WARPS * size_of::<Sums>())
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
    let mut referee =
        Referee::new(gpu, &solver, if job.schedule.is_checked() { images } else { 0 })?;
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
            selection: referee.selection(0),
            input: input.ptr(),
            output: output.ptr(),
            sums: referee.sums.ptr(),
            counted: 0..view.along.len,
        };
        // SAFETY: the mirrors cover the images and are apart. The referee's buffers cover them too,
        // or are null in a run without checks.
        let all_stopped = unsafe {
            solver.advance(&step)?;
            job.schedule.is_checked() && referee.follow(step)?
        };
        side = side.other();
        if all_stopped {
            break;
        }
        job.progress.advance_queued(gpu, (round.len() * arrays.input.len()) as u64)?;
    }
    let verdicts =
        referee.verdicts_seen.iter().copied().chain(std::iter::repeat(Verdict::default()));
    reports.iter_mut().zip(verdicts).for_each(|(report, it)| *report = job.schedule.report(&it));

    gpu.deliver(output, &arrays.output)?;
    referee.ends.push((0, side));
    for (iterate, array) in arrays.last.iter().enumerate() {
        let Some(array) = array else { continue };
        let mirror = gpu.output(array)?;
        for &(stopped_after, side) in &referee.ends {
            let selection = referee.selection(stopped_after);
            // SAFETY: the array has a field for each axis of each image.
            unsafe { solver.export(side, iterate, &fields(mirror.ptr()), selection) }?;
        }
        gpu.deliver(mirror, array)?;
    }
    Ok(())
}

/// Follows the passes with the stop rule.
struct Referee<'a> {
    solver: &'a Solver<'a>,
    verdicts: Buffer<'a, Verdict>,
    sums: Buffer<'a, Sums>,
    verdicts_seen: Vec<Verdict>,
    /// The passes since the last look.
    unseen: Vec<Step>,
    /// Each number of iterations that an image stopped after, and where that left its state.
    ends: Vec<(i64, Side)>,
}

impl<'a> Referee<'a> {
    fn new(gpu: &'a Gpu, solver: &'a Solver, images: usize) -> Result<Self> {
        let (verdicts, sums) = (gpu.alloc_zeroed(images)?, gpu.alloc_zeroed(images * STRIP_WARPS)?);
        Ok(Self { solver, verdicts, sums, verdicts_seen: vec![], unseen: vec![], ends: vec![] })
    }

    fn selection(&self, stopped_after: i64) -> Selection {
        Selection { verdicts: self.verdicts.ptr(), stopped_after }
    }

    /// Returns whether every image is known to have stopped.
    ///
    /// # Safety
    /// The step was just queued, and its pointers stay good while the referee lives.
    unsafe fn follow(&mut self, step: Step) -> Result<bool> {
        if step.round.checks > 0 {
            // SAFETY: both buffers cover the images.
            unsafe { self.solver.judge(&step.round, self.verdicts.ptr(), self.sums.ptr()) }?;
        }
        let is_last = step.is_last;
        self.unseen.push(step);
        if !is_last && self.unseen.len() < PASSES_PER_LOOK {
            return Ok(false);
        }
        self.verdicts_seen = self.verdicts.fetch()?;
        let stops: BTreeSet<i64> = self.verdicts_seen.iter().map(|it| it.stopped_after).collect();
        for step in std::mem::take(&mut self.unseen) {
            for &stop in stops.range(step.round.start as i64 + 1..=step.round.end as i64) {
                self.ends.push((stop, step.from.other()));
                if self.solver.view.rank == 2 {
                    // A 2D pass may have run past the stop, but it left its source whole.
                    let round = Round { end: stop as usize, checks: 0, ..step.round };
                    let selection = self.selection(stop);
                    // SAFETY: passed on to our caller.
                    unsafe {
                        self.solver.advance(&Step {
                            round,
                            selection,
                            is_last: true,
                            ..step.clone()
                        })
                    }?;
                }
            }
        }
        Ok(!stops.contains(&0))
    }
}

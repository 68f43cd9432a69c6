//! The CPU back end: one copy of the state, changed in place, several iterations per trip to memory.

mod rows;
mod state;
mod sweep;

use super::abi::{CHECK_EVERY, Verdict};
use super::view::View;
use super::{Arrays, Job, Report};
use crate::cpu;
use crate::error::Result;
use state::{IMAGE, State};

/// A band with fewer pixels does not pay for waking a thread.
const MIN_BAND: usize = 1 << 15;

pub fn denoise(job: &Job, arrays: &Arrays, reports: &mut [Report]) -> Result<()> {
    let view = View::of(arrays.shape).widened();
    let threads = cpu::threads().min(view.pixels().div_ceil(MIN_BAND));
    let threads = threads.min(sweep::most_bands(&view, CHECK_EVERY));
    // Images share nothing, so they make better tasks than bands, but each needs its own state.
    let at_once = cpu::threads() / threads;
    let share = reports.len().div_ceil(at_once);
    let arrays = Shared(arrays);
    cpu::try_for_each(reports.chunks_mut(share).enumerate(), |(task, reports)| {
        let mut state = State::new(view, job.progress)?;
        for (image, report) in (task * share..).zip(reports) {
            *report = denoise_one(job, &arrays.image(image), &mut state, threads)?;
        }
        Ok(())
    })
}

fn denoise_one(job: &Job, arrays: &Arrays, state: &mut State, threads: usize) -> Result<Report> {
    // SAFETY: no output of this image is borrowed before the end, and other threads write only
    // other images, which `Arrays::check` keeps apart from this one.
    unsafe {
        let initial = arrays.initial.as_ref().map(|both| both.each_ref().map(|it| it.as_slice()));
        state.load(arrays.input.as_slice(), initial, job.progress)?;
    }
    let checked = job.schedule.is_checked();
    let longest = if checked { CHECK_EVERY } else { sweep::longest_round(&state.view, threads) };
    let mut verdict = Verdict::default();
    for round in job.schedule.rounds(longest) {
        if let Some(sums) = sweep::run(job, state, &round, threads)? {
            verdict.judge(sums, round.end, &job.schedule);
        }
        if verdict.has_stopped() {
            break;
        }
    }
    // SAFETY: the inputs are no longer borrowed, and each output is borrowed alone.
    unsafe {
        state.save(IMAGE, arrays.output.as_mut_slice());
        for (iterate, array) in arrays.last.iter().enumerate() {
            let Some(array) = array else { continue };
            state.save_iterate(iterate, array.as_mut_slice());
        }
    }
    Ok(job.schedule.report(&verdict))
}

struct Shared<'a>(&'a Arrays);

// SAFETY: the arrays are plain addresses, and each image is given to one thread.
unsafe impl Sync for Shared<'_> {}

impl Shared<'_> {
    fn image(&self, index: usize) -> Arrays {
        self.0.part(index..index + 1)
    }
}

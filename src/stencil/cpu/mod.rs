//! The CPU back end: one copy of the state, changed in place, several iterations per trip to memory.

mod bands;
mod conclusion;
mod plan;
mod prefetch;
mod rows;
mod site;
mod state;
mod sums;
mod wavefront;

pub use rows::Row;
pub(crate) use site::sum_over_axes;
pub use site::{Site, Vector};
pub use state::{FIRST_FIELD, IMAGE, INPUT, LANES, State};
pub use wavefront::{MAX_ROUND, Region};

use std::cell::Cell;

use super::abi::{Sums, Verdict};
use super::schedule::Schedule;
use super::streaming::{self, Outcome, Sweeps};
use super::{Arrays, Job, Report};
use crate::cpu;
use crate::error::Result;
use plan::Planner;

pub(super) fn run(job: &Job, arrays: &Arrays, reports: &mut [Report]) -> Result<()> {
    let in_memory = arrays.images.arrays().is_some();
    let planner = Planner::new(job.stencil, arrays.shape, &job.schedule, in_memory, cpu::threads());
    // Images share nothing, so they make better tasks than bands, but each needs its own state.
    let share = reports.len().div_ceil(cpu::threads() / planner.threads);
    let (arrays, slides) = (Shared(arrays), planner.may_slide(&job.schedule));
    if slides {
        streaming::expect_trials(job);
    }
    cpu::try_for_each(reports.chunks_mut(share).enumerate(), |(task, reports)| {
        let sweeps = OnCpu { job, planner, state: Cell::new(None), resumable: Cell::new(0) };
        for (image, report) in (task * share..).zip(reports) {
            let arrays = arrays.image(image);
            *report = if slides || job.schedule.accuracy.is_some() {
                streaming::run(job, &arrays, &sweeps)?
            } else {
                sweeps.run(&arrays, job.schedule, true)?.verdict.report(&job.schedule)
            };
        }
        Ok(())
    })
}

struct OnCpu<'a> {
    job: &'a Job<'a>,
    planner: Planner,
    /// Kept for the next image.
    state: Cell<Option<State>>,
    /// The iterations that it has had, if the next leg of a certified run can go on from there.
    resumable: Cell<usize>,
}

impl Sweeps for OnCpu<'_> {
    fn most_iterations(&self) -> usize {
        self.planner.most_iterations
    }

    fn writes_early(&self) -> bool {
        self.planner.may_slide(&self.job.schedule)
    }

    fn run(&self, arrays: &Arrays, schedule: Schedule, must_write: bool) -> Result<Outcome> {
        let (job, plan) = (self.job, self.planner.plan(&schedule));
        let (view, window) = (plan.view, plan.window);
        let kept = self.state.take().filter(|it| (it.view, it.planes) == (view, plan.held));
        let done = if kept.is_some() { self.resumable.take() } else { 0 };
        let mut state = kept.map_or_else(|| State::new(job, view, plan.held), Ok)?;
        // In one step the sums are complete at once, so the run can stop where the rule does.
        let is_whole = window.steps() == 1;
        let certificate = job.method.certificate();
        let writes = must_write || is_whole && certificate.is_none();
        let rounds = schedule.resumed_at(done).rounds(plan.longest_round, 1);
        let mut verdict = Verdict::default();
        let mut totals: Vec<Sums> = cpu::zeroed(if is_whole { 1 } else { rounds.clone().count() })?;

        for step in 0..window.steps() {
            if done == 0 {
                state.load(job, arrays, window.slab_at(step, 0))?;
            }
            for (index, round) in rounds.clone().enumerate() {
                let bounds = window.bounds(step, round.start * plan.lag_per_iteration);
                let total = &mut totals[if is_whole { 0 } else { index }];
                wavefront::run(job, &mut state, &round, bounds, self.planner.threads, total)?;
                if round.checks > 0 && step + 1 == window.steps() {
                    verdict.judge(std::mem::take(total), round.end, &schedule);
                }
                if is_whole && verdict.has_stopped() {
                    break;
                }
            }
            let finished = window.slab_at(step, window.lag);
            if let Some(certificate) = certificate {
                conclusion::run(
                    job,
                    certificate,
                    &mut state,
                    finished.clone(),
                    writes,
                    &mut verdict.last,
                )?;
            }
            if writes {
                let is_stopped = schedule.ends_stopped || is_whole && verdict.has_stopped();
                let result = if is_stopped { state.slots.after } else { IMAGE };
                state.save(job, arrays, result, finished)?;
            }
        }
        self.state.set(Some(state));
        self.resumable.set(if is_whole && !writes { schedule.iterations } else { 0 });
        Ok(Outcome { verdict, is_written: is_whole || writes && !verdict.has_stopped() })
    }
}

struct Shared<'a>(&'a Arrays<'a>);

// SAFETY: arrays are plain addresses, and each image is given to one thread. A streamed image is
// alone, and a lone task stays on the calling thread.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    fn image(&self, index: usize) -> Arrays<'a> {
        self.0.part(index..index + 1)
    }
}

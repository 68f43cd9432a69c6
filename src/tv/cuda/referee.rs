//! The stop rule, without a trip to the host for each check.
//!
//! Passes are queued ahead. Each reads the sums of those before it, and skips the images that they
//! have stopped. The host looks in only now and then, to learn where each image stopped.

use std::collections::BTreeSet;
use std::ptr;

use super::layout::Side;
use super::solver::{Ledger, Selection, Solver, Step};
use crate::cuda::{Buffer, Gpu};
use crate::error::Result;
use crate::tv::Report;
use crate::tv::abi::{CHECK_EVERY, CHECKS_PER_LOOK, STRIP_WARPS, Sums, Verdict};
use crate::tv::schedule::{Round, Schedule};

pub struct Referee<'a> {
    gpu: &'a Gpu,
    solver: &'a Solver<'a>,
    schedule: &'a Schedule,
    /// As of the last look. The device has no copy while they are all blank.
    verdicts: Vec<Verdict>,
    verdicts_on_device: Option<Buffer<'a, Verdict>>,
    /// The passes since then, and their sums.
    unseen: Vec<Step>,
    sums: Option<Buffer<'a, Sums>>,
    /// Each number of iterations that an image stopped after, and where that left its state.
    stops: Vec<(i64, Side)>,
}

impl<'a> Referee<'a> {
    pub fn bytes_per_image(schedule: &Schedule) -> usize {
        2 * size_of::<Verdict>() + sums_per_image(schedule) * size_of::<Sums>()
    }

    pub fn new(gpu: &'a Gpu, solver: &'a Solver, schedule: &'a Schedule, images: usize) -> Self {
        let verdicts = vec![Verdict::default(); images];
        let (unseen, stops) = (vec![], vec![]);
        Self {
            gpu,
            solver,
            schedule,
            verdicts,
            verdicts_on_device: None,
            unseen,
            sums: None,
            stops,
        }
    }

    /// The images that were running at the last look.
    pub fn running(&self) -> Selection {
        self.stopped_after(0)
    }

    /// For the next pass.
    pub fn ledger(&mut self) -> Result<Ledger> {
        let sums_per_image = sums_per_image(self.schedule);
        let sums = match &self.sums {
            Some(sums) => sums,
            None => self.sums.insert(self.gpu.alloc_zeroed(sums_per_image * self.verdicts.len())?),
        };
        Ok(Ledger { sums: sums.ptr(), sums_per_image, earlier_checks: self.unseen_checks() })
    }

    /// Takes note of a queued pass, and returns whether every image is known to have stopped.
    ///
    /// # Safety
    /// The step's input and output stay good while the referee lives.
    pub unsafe fn follow(&mut self, step: Step) -> Result<bool> {
        if !self.schedule.is_checked() {
            return Ok(false);
        }
        let is_last = step.is_last;
        self.unseen.push(step);
        if !is_last && self.unseen_checks() + STRIP_WARPS <= CHECKS_PER_LOOK {
            return Ok(false);
        }
        self.look()?;
        let stops: BTreeSet<i64> = self.verdicts.iter().map(|it| it.stopped_after).collect();
        for step in std::mem::take(&mut self.unseen) {
            for &stop in stops.range(step.round.start as i64 + 1..=step.round.end as i64) {
                self.stops.push((stop, step.from.other()));
                if self.solver.view.rank == 2 {
                    // A 2D pass may have run past the stop, but it left its source whole.
                    let replay = Step {
                        round: Round { end: stop as usize, checks: 0, ..step.round },
                        selection: self.stopped_after(stop),
                        ledger: Ledger { earlier_checks: 0, ..step.ledger },
                        is_last: true,
                        ..step.clone()
                    };
                    // SAFETY: passed on to our caller. Without checks, the old sums are not used.
                    unsafe { self.solver.advance(&replay) }?;
                }
            }
        }
        Ok(!stops.contains(&0))
    }

    pub fn report(&self, reports: &mut [Report]) {
        for (report, verdict) in reports.iter_mut().zip(&self.verdicts) {
            *report = self.schedule.report(verdict);
        }
    }

    /// Where each image's state is, given that of those that never stopped.
    pub fn ends(&self, running: Side) -> impl Iterator<Item = (Selection, Side)> {
        let ends = self.stops.iter().copied().chain([(0, running)]);
        ends.map(|(iterations, side)| (self.stopped_after(iterations), side))
    }

    fn look(&mut self) -> Result<()> {
        let sums = self.sums.take().expect("a pass was queued").fetch()?;
        for (verdict, sums) in
            self.verdicts.iter_mut().zip(sums.chunks(sums_per_image(self.schedule)))
        {
            let checkpoints = self.unseen.iter().flat_map(|step| step.round.checkpoints());
            for (&sums, done) in sums.iter().zip(checkpoints) {
                verdict.judge(sums, done, self.schedule);
            }
        }
        if self.verdicts.iter().any(|verdict| verdict.hits > 0) {
            self.verdicts_on_device = Some(self.gpu.alloc_from(&self.verdicts)?);
        }
        Ok(())
    }

    fn stopped_after(&self, stopped_after: i64) -> Selection {
        let verdicts = self.verdicts_on_device.as_ref().map_or(ptr::null_mut(), Buffer::ptr);
        Selection { verdicts, stopped_after }
    }

    fn unseen_checks(&self) -> usize {
        self.unseen.iter().map(|step| step.round.checks).sum()
    }
}

fn sums_per_image(schedule: &Schedule) -> usize {
    let checks =
        if schedule.is_checked() { schedule.iterations().div_ceil(CHECK_EVERY) } else { 0 };
    checks.min(CHECKS_PER_LOOK)
}

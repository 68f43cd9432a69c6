//! Takes one round through the device. While the GPU works on a slab, the host sends it the next and
//! collects the one before.

use std::ops::Range;

use super::plan::{Plan, Slab};
use crate::cuda::{Buffer, Gpu, Order};
use crate::error::Result;
use crate::tv::Job;
use crate::tv::abi::Sums;
use crate::tv::cuda::layout::Side;
use crate::tv::cuda::solver::{Fields, Ledger, Selection, Solver, Step};
use crate::tv::schedule::Round;

/// One round's way through the device.
pub struct Trip<'a> {
    pub round: Round,
    pub input: &'a [f32],
    pub output: Option<&'a mut [f32]>,
    pub state: &'a mut [f32],
    pub from_zeros: bool,
    pub keeps_state: bool,
}

/// The device's side. The host fills `incoming` and drains `outgoing` while the rest is in use.
pub struct Conveyor<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    plan: &'a Plan,
    solver: Solver<'a>,
    incoming: Buffer<'a, f32>,
    outgoing: Buffer<'a, f32>,
    input: Buffer<'a, f32>,
    output: Buffer<'a, f32>,
}

impl<'a> Conveyor<'a> {
    pub fn new(gpu: &'a Gpu, job: &'a Job, plan: &'a Plan) -> Result<Self> {
        let planes = |count: usize| gpu.alloc(count * plan.plane());
        Ok(Self {
            gpu,
            job,
            plan,
            solver: Solver::new(gpu, job, plan.slab_view(), 1)?,
            incoming: planes(plan.fields() * plan.thickness)?,
            outgoing: planes(plan.fields() * plan.most_owned())?,
            input: planes(plan.thickness)?,
            output: planes(plan.thickness)?,
        })
    }

    /// Returns the sums of the round's checks.
    pub fn run(&mut self, trip: &mut Trip) -> Result<Vec<Sums>> {
        let sums = self.gpu.alloc_zeroed::<Sums>(trip.round.checks)?;
        let (mut before, mut index) = (None, 0);
        let mut slab = self.plan.slab(0).expect("there is always a first slab");
        self.gpu.wait()?;
        self.send(trip, &slab, 0)?;
        loop {
            index += 1;
            let next = self.plan.slab(index);
            self.solver.turn_to(&slab.held, self.plan.view.along.len);
            self.take_in(trip, &slab, next.as_ref())?;
            self.gpu.wait()?;
            let side = self.iterate(trip, &slab, sums.ptr())?;
            next.iter().try_for_each(|next| self.send(trip, next, slab.held.end))?;
            before.iter().try_for_each(|before| self.collect(trip, before))?;
            self.put_out(trip, &slab, side)?;
            let work = trip.round.len() * slab.owned.len() * self.plan.plane();
            self.job.progress.advance(work as u64)?;
            let Some(next) = next else { break };
            (before, slab) = (Some(slab), next);
        }
        self.gpu.wait()?;
        self.collect(trip, &slab)?;
        if trip.round.checks == 0 { Ok(vec![]) } else { sums.fetch() }
    }

    /// Uploads a slab's planes from `first` on. Those before came with the slab before.
    fn send(&self, trip: &Trip, slab: &Slab, first: usize) -> Result<()> {
        let state = trip.state.chunks(trip.input.len()).filter(|_| !trip.from_zeros);
        for (field, from) in [trip.input].into_iter().chain(state).enumerate() {
            let to = self.incoming(field, first - slab.held.start);
            // SAFETY: the planes fit the field, and no queued work uses `incoming`.
            unsafe { self.gpu.upload(&from[self.floats(first..slab.held.end)], to, Order::Aside) }?;
        }
        Ok(())
    }

    /// Empties `incoming`, but for the planes that the next slab shares, which move to the front.
    fn take_in(&self, trip: &Trip, slab: &Slab, next: Option<&Slab>) -> Result<()> {
        let (plan, held) = (self.plan, slab.held.len());
        // SAFETY: every range lies in its field. The shared planes are two halos, and move by at
        // least that, so they do not overlap their new place.
        unsafe {
            self.gpu.copy(self.incoming(0, 0), self.input.ptr(), held * plan.plane())?;
            for iterate in (0..2).filter(|_| !trip.from_zeros) {
                let start = self.incoming(1 + iterate * plan.view.rank, 0);
                let from =
                    Fields { start, spacing: plan.thickness * plan.plane(), planes: 0..held };
                self.solver.import(&from, iterate, Side::High)?;
            }
            let Some(next) = next else { return Ok(()) };
            let shared = self.floats(next.held.start..slab.held.end).len();
            for field in 0..if trip.from_zeros { 1 } else { plan.fields() } {
                let from = self.incoming(field, next.held.start - slab.held.start);
                self.gpu.copy(from, self.incoming(field, 0), shared)?;
            }
        }
        Ok(())
    }

    /// Queues the round, and returns where that leaves the state.
    fn iterate(&self, trip: &Trip, slab: &Slab, mut sums: *mut Sums) -> Result<Side> {
        let mut side = Side::High;
        for round in self.job.schedule.within(&trip.round).rounds(self.solver.longest()) {
            let to_go = trip.round.end - round.end;
            let step = Step {
                round,
                from: side,
                from_zeros: trip.from_zeros && round.start == 0,
                keeps_state: trip.keeps_state || to_go > 0,
                is_last: trip.output.is_some() && to_go == 0,
                selection: Selection::ALL,
                input: self.input.ptr(),
                output: self.output.ptr(),
                ledger: Ledger { sums, sums_per_image: trip.round.checks, earlier_checks: 0 },
                planes: 0..slab.held.len(),
                counted: slab.owned_within(),
            };
            // SAFETY: the buffers hold a slab each, and there are sums for each check of the trip.
            unsafe { self.solver.advance(&step) }?;
            (side, sums) = (side.other(), sums.wrapping_add(round.checks));
        }
        Ok(side)
    }

    /// Queues the slab's results for `outgoing`.
    fn put_out(&self, trip: &Trip, slab: &Slab, side: Side) -> Result<()> {
        let (plan, owned) = (self.plan, self.floats(slab.owned_within()));
        // SAFETY: the owned planes fit a field of `outgoing`, which the host has drained.
        unsafe {
            if trip.output.is_some() {
                self.gpu.copy(
                    self.output.ptr().wrapping_add(owned.start),
                    self.outgoing(0),
                    owned.len(),
                )?;
            }
            for iterate in (0..2).filter(|_| trip.keeps_state) {
                let to = Fields {
                    start: self.outgoing(1 + iterate * plan.view.rank),
                    spacing: plan.most_owned() * plan.plane(),
                    planes: slab.owned_within(),
                };
                self.solver.export(side, iterate, &to, Selection::ALL)?;
            }
        }
        Ok(())
    }

    fn collect(&self, trip: &mut Trip, slab: &Slab) -> Result<()> {
        let state = (1..).zip(trip.state.chunks_mut(trip.input.len())).filter(|_| trip.keeps_state);
        for (field, to) in
            trip.output.as_deref_mut().map(|image| (0, image)).into_iter().chain(state)
        {
            let to = &mut to[self.floats(slab.owned.clone())];
            // SAFETY: the field holds the owned planes, and the work that wrote them is done.
            unsafe { self.gpu.download(self.outgoing(field), to, Order::Aside) }?;
        }
        Ok(())
    }

    fn floats(&self, planes: Range<usize>) -> Range<usize> {
        planes.start * self.plan.plane()..planes.end * self.plan.plane()
    }

    fn incoming(&self, field: usize, plane: usize) -> *mut f32 {
        self.incoming.ptr().wrapping_add((field * self.plan.thickness + plane) * self.plan.plane())
    }

    fn outgoing(&self, field: usize) -> *mut f32 {
        self.outgoing.ptr().wrapping_add(field * self.plan.most_owned() * self.plan.plane())
    }
}

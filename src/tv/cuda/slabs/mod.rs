//! A host image that does not fit on the device.
//!
//! The state stays on the host, and each round sends it through the device in slabs. A slab has a
//! halo as deep as the round has iterations, so its own planes come out as in a run in one piece.
//! While the GPU works on one slab, the host sends it the next and collects the one before.

use std::ops::Range;

use super::super::abi::{CHECK_EVERY, HITS_TO_STOP, Sums, Verdict};
use super::super::schedule::Round;
use super::super::view::View;
use super::super::{Arrays, Job, Report, Shape};
use super::layout::Side;
use super::solver::{Fields, Ledger, Selection, Solver, Step};
use super::tiling::pieces;
use crate::cpu;
use crate::cuda::{Buffer, Gpu, Order};
use crate::error::Result;

/// The halo takes a quarter of a slab at each end: with less, the state would travel more often.
const PLANES_PER_HALO_PLANE: usize = 4;

pub struct Plan {
    /// Of the whole image, in memory order, so that a slab is contiguous.
    view: View,
    thickness: usize,
    halo: usize,
}

struct Slab {
    held: Range<usize>,
    owned: Range<usize>,
}

impl Plan {
    /// The thickest slabs that fit.
    pub fn new(job: &Job, shape: Shape, limit: usize) -> Option<Self> {
        let view = View::of(shape);
        let mut longest = job.schedule.iterations().next_multiple_of(CHECK_EVERY);
        if job.schedule.is_checked() {
            longest = longest.min(HITS_TO_STOP * CHECK_EVERY);
        }
        let plan = |thickness: usize| {
            let halo = thickness / PLANES_PER_HALO_PLANE / CHECK_EVERY * CHECK_EVERY;
            Self { view, thickness, halo: halo.min(longest) }
        };
        let thinnest = PLANES_PER_HALO_PLANE * CHECK_EVERY;
        super::largest(thinnest, view.along.len, |it| plan(it).bytes() <= limit).map(plan)
    }

    fn bytes(&self) -> usize {
        let planes = self.fields() * (self.thickness + self.most_owned()) + 2 * self.thickness;
        (planes * self.plane() + Solver::floats(&self.slab_view(), 1)) * size_of::<f32>()
    }

    /// The image, then the lead and the dual for each axis.
    fn fields(&self) -> usize {
        1 + 2 * self.view.rank
    }

    fn plane(&self) -> usize {
        self.view.along.stride
    }

    fn most_owned(&self) -> usize {
        self.thickness - self.halo
    }

    fn slab_view(&self) -> View {
        let mut view = self.view;
        view.along.len = self.thickness;
        view
    }

    fn slab(&self, index: usize) -> Option<Slab> {
        let planes = self.view.along.len;
        let last = pieces(planes, self.thickness, self.halo) - 1;
        let start = index * (self.thickness - 2 * self.halo);
        let end = planes.min(start + self.thickness);
        let owned_start = if index == 0 { 0 } else { start + self.halo };
        let owned_end = if index == last { end } else { end - self.halo };
        (index <= last).then_some(Slab { held: start..end, owned: owned_start..owned_end })
    }
}

pub fn denoise(gpu: &Gpu, job: &Job, plan: &Plan, arrays: &Arrays) -> Result<Report> {
    let (pixels, iterate_len) = (arrays.input.len(), arrays.input.len() * plan.view.rank);
    let mut conveyor = Conveyor::new(gpu, job, plan)?;
    let zeroed = |len| cpu::zeroed_while::<f32>(len, || job.progress.advance(0));
    let mut state = zeroed(if arrays.initial.is_some() { 2 * iterate_len } else { 0 })?;
    // The stop rule may ask for an image that is not the last, and later rounds need the input.
    let in_place = arrays.input.overlaps(&arrays.output);
    let mut spare = zeroed(if in_place { pixels } else { 0 })?;
    gpu.wait()?; // Queued work may be writing the caller's arrays.
    for (array, iterate) in arrays.initial.iter().flatten().zip(state.chunks_mut(iterate_len)) {
        // SAFETY: no output is borrowed yet.
        cpu::copy(unsafe { array.as_slice() }, iterate);
    }

    let (mut schedule, mut verdict) = (job.schedule, Verdict::default());
    let longest = |verdict: &Verdict| match job.schedule.is_checked() {
        true => plan.halo.min(verdict.checks_to_stop() * CHECK_EVERY),
        false => plan.halo,
    };
    while let Some(round) = schedule.next_round(longest(&verdict)) {
        let is_last = round.end == schedule.iterations();
        let keeps_state = !is_last || arrays.last.iter().any(Option::is_some);
        if keeps_state && state.is_empty() {
            state = zeroed(2 * iterate_len)?;
        }
        // SAFETY: the output is borrowed only if it is apart from the input.
        let (input, output) = unsafe {
            let output = if in_place { &mut spare[..] } else { arrays.output.as_mut_slice() };
            (arrays.input.as_slice(), output)
        };
        let sums = conveyor.run(&mut Trip {
            round,
            input,
            output: (is_last || round.checks >= verdict.checks_to_stop()).then_some(output),
            state: &mut state,
            from_zeros: round.start == 0 && arrays.initial.is_none(),
            keeps_state,
        })?;
        for (sums, done) in sums.into_iter().zip(round.checkpoints()) {
            verdict.judge(sums, done, &schedule);
        }
        if verdict.has_stopped() {
            break;
        }
    }

    gpu.touch_output();
    let results = state.chunks(iterate_len).zip(arrays.last.iter().map(Option::as_ref));
    for (result, array) in results.chain([(&spare[..], in_place.then_some(&arrays.output))]) {
        // SAFETY: the inputs are no longer borrowed, and each output is borrowed alone.
        array.inspect(|array| cpu::copy(result, unsafe { array.as_mut_slice() }));
    }
    Ok(schedule.report(&verdict))
}

/// One round's way through the device.
struct Trip<'a> {
    round: Round,
    input: &'a [f32],
    output: Option<&'a mut [f32]>,
    state: &'a mut [f32],
    from_zeros: bool,
    keeps_state: bool,
}

/// The device's side. The host fills `incoming` and drains `outgoing` while the rest is in use.
struct Conveyor<'a> {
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
    fn new(gpu: &'a Gpu, job: &'a Job, plan: &'a Plan) -> Result<Self> {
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
    fn run(&mut self, trip: &mut Trip) -> Result<Vec<Sums>> {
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

impl Slab {
    /// The owned planes, counted from the slab's first.
    fn owned_within(&self) -> Range<usize> {
        self.owned.start - self.held.start..self.owned.end - self.held.start
    }
}

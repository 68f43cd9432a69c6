//! The stop rule's memory on the device, for passes that follow each other.

use std::cell::Cell;
use std::ptr;

use crate::cuda::{Buffer, Gpu, Grid};
use crate::error::Result;
use crate::stencil::Round;
use crate::stencil::abi::{Checks, Judgement, PassSums, Verdict, stencil_judge};

/// A pass fills one set of sums, judges those of the pass before, and clears those of the next.
const SETS: usize = 3;
pub const BYTES_PER_IMAGE: usize = SETS * size_of::<PassSums>() + 2 * size_of::<Verdict>();

impl Checks {
    pub const NONE: Self = Self {
        sums: ptr::null_mut(),
        count: 0,
        pending: ptr::null(),
        pending_count: 0,
        done: 0,
        threshold: 0.0,
        new_verdicts: ptr::null_mut(),
        spare: ptr::null_mut(),
    };
}

pub struct StopRule<'a> {
    gpu: &'a Gpu,
    images: usize,
    threshold: f64,
    /// The sets of sums, and then two sets of verdicts, which passes read and write in turn.
    memory: Buffer<'a, u8>,
    passes: Cell<usize>,
    /// The latest pass's checks, and the iterations done at its end.
    pending: Cell<(usize, usize)>,
}

impl<'a> StopRule<'a> {
    pub fn new(gpu: &'a Gpu, images: usize, threshold: f64) -> Result<Self> {
        let memory = gpu.alloc_zeroed(images * BYTES_PER_IMAGE)?;
        Ok(Self { gpu, images, threshold, memory, passes: Cell::new(0), pending: Cell::default() })
    }

    /// Those that the latest pass or judgement has left.
    pub fn verdicts(&self) -> *mut Verdict {
        let first = self.memory.ptr().cast::<PassSums>().wrapping_add(SETS * self.images);
        first.cast::<Verdict>().wrapping_add(self.passes.get() % 2 * self.images)
    }

    /// For each launch of the next pass: the verdicts that it starts from, and its checks.
    pub fn next_pass(&self, round: Option<&Round>) -> (*const Verdict, Checks) {
        let (verdicts, number) = (self.verdicts(), self.passes.get());
        let set = |turn| {
            self.memory.ptr().cast::<PassSums>().wrapping_add((number + turn) % SETS * self.images)
        };
        let (count, end) = round.map_or((0, 0), |round| (round.checks, round.end));
        let (pending_count, done) = self.pending.replace((count, end));
        self.passes.set(number + 1);
        let checks = Checks {
            sums: set(1),
            count: count as i32,
            pending: set(0),
            pending_count: pending_count as i32,
            done: done as i32,
            threshold: self.threshold,
            new_verdicts: self.verdicts(),
            spare: set(2),
        };
        (verdicts, checks)
    }

    /// Judges a round whose sums were gathered elsewhere.
    pub fn judge(&self, round: &Round, sums: *const PassSums) -> Result<()> {
        self.pending.set((round.checks, round.end));
        let (verdicts, checks) = self.next_pass(None);
        self.launch(Judgement { verdicts, checks: Checks { pending: sums, ..checks } })
    }

    /// Waits for the verdicts on all passes so far.
    pub fn fetch(&self) -> Result<Vec<Verdict>> {
        let (verdicts, checks) = self.next_pass(None);
        self.launch(Judgement { verdicts, checks })?;
        // SAFETY: the verdicts lie within the buffer.
        unsafe { self.gpu.fetch(self.verdicts(), self.images) }
    }

    fn launch(&self, judgement: Judgement) -> Result<()> {
        self.gpu.launch(stencil_judge, Grid::new(self.images, 32), &judgement)
    }
}

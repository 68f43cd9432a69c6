//! Cuts the iterations into rounds, and decides when to stop.

use bytemuck::{Pod, Zeroable};

use super::abi::{CHECK_EVERY, HITS_TO_STOP, Sums, Verdict};

/// How one image's run ended.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Report {
    pub iterations: i64,
    pub change: f32,
    pub stopped: i32,
}

/// The iterations that are still to do.
#[derive(Clone, Copy)]
pub struct Schedule {
    done: usize,
    end: usize,
    momentum: Momentum,
    /// The tolerance squared, with its sign: a negative one is checked but never met.
    pub threshold: f64,
}

/// Iterations that a back end does in one go.
#[derive(Clone, Copy)]
pub struct Round {
    pub start: usize,
    pub end: usize,
    /// The last iteration is checked, and each fifth before it; or, if this is 0, none.
    pub checks: usize,
    pub momentum: Momentum,
}

/// Endless: the weight of each iteration's extrapolation.
#[derive(Clone, Copy)]
pub struct Momentum(f64);

impl Iterator for Momentum {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        let before = self.0;
        self.0 = 0.5 + (0.25 + before * before).sqrt();
        Some(((before - 1.0) / self.0) as f32)
    }
}

impl Momentum {
    fn after(mut self, iterations: usize) -> Self {
        self.by_ref().take(iterations).for_each(drop);
        self
    }
}

impl Schedule {
    pub fn new(iterations: usize, done_earlier: usize, tolerance: f32) -> Self {
        let threshold = f64::from(tolerance) * f64::from(tolerance.abs());
        Self { done: 0, end: iterations, momentum: Momentum(1.0).after(done_earlier), threshold }
    }

    pub fn iterations(&self) -> usize {
        self.end
    }

    pub fn is_checked(&self) -> bool {
        self.threshold != 0.0
    }

    /// Up to `longest` iterations, which is at least `CHECK_EVERY`. A check compares two successive
    /// images, so it ends a round and never begins one, the very first aside.
    pub fn next_round(&mut self, longest: usize) -> Option<Round> {
        let (start, limit) = (self.done, self.end.min(self.done + longest));
        if start == limit {
            return None;
        }
        let last_check = limit - (limit - 1) % CHECK_EVERY;
        let (end, checks) = if self.is_checked() && last_check > start {
            (last_check, (last_check - start).div_ceil(CHECK_EVERY))
        } else {
            (limit, 0)
        };
        let round = Round { start, end, checks, momentum: self.momentum };
        (self.done, self.momentum) = (end, self.momentum.after(end - start));
        Some(round)
    }

    pub fn rounds(mut self, longest: usize) -> impl Iterator<Item = Round> {
        std::iter::from_fn(move || self.next_round(longest))
    }

    /// The iterations of one round, to be cut finer.
    pub fn within(&self, round: &Round) -> Self {
        Self { done: round.start, end: round.end, momentum: round.momentum, ..*self }
    }

    pub fn report(&self, verdict: &Verdict) -> Report {
        let stopped = verdict.has_stopped();
        let iterations = if stopped { verdict.stopped_after } else { self.end as i64 };
        Report { iterations, change: verdict.change, stopped: stopped.into() }
    }
}

impl Round {
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    /// How many iterations are done at each of the checks.
    pub fn checkpoints(&self) -> impl Iterator<Item = usize> {
        (0..self.checks).rev().map(|back| self.end - back * CHECK_EVERY)
    }
}

impl Verdict {
    pub fn has_stopped(&self) -> bool {
        self.stopped_after != 0
    }

    /// The fewest checks that can end the run.
    pub fn checks_to_stop(&self) -> usize {
        HITS_TO_STOP - self.hits as usize
    }

    /// Takes in the check made once `done` iterations were, unless the run had ended before.
    pub fn judge(&mut self, sums: Sums, done: usize, schedule: &Schedule) {
        if self.has_stopped() {
            return;
        }
        self.change = (sums.change / sums.norm()).sqrt() as f32;
        self.hits += u32::from(sums.is_hit(schedule.threshold));
        if self.checks_to_stop() == 0 {
            self.stopped_after = done as i64;
        }
    }
}

impl Sums {
    fn norm(&self) -> f64 {
        if self.image == 0.0 { 1.0 } else { self.image }
    }

    /// `hits_so_far` in `tv.cuh` must agree to the bit.
    fn is_hit(&self, threshold: f64) -> bool {
        self.change < threshold * self.norm()
    }
}

impl std::ops::AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.change += other.change;
        self.image += other.image;
    }
}

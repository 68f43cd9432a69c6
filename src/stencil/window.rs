//! The sliding window, which lets an image of any depth pass through little memory (time skewing).
//!
//! An iteration needs only the planes next to its own, so each can follow a few planes behind the
//! one before. At each step the window takes in a slab of input, moves every iteration on by as many
//! planes, and gives out a slab of the result. It holds only the planes between those two.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Of the whole image.
    pub planes: usize,
    pub slab: usize,
    /// How many planes the result is behind the input.
    pub lag: usize,
}

impl Window {
    /// A window that does everything in one step.
    pub fn whole(planes: usize, lag: usize) -> Self {
        Self { planes, slab: planes + lag, lag }
    }

    pub fn steps(&self) -> usize {
        (self.planes + self.lag).div_ceil(self.slab)
    }

    /// Where a step begins and ends for what is `lag` planes behind the input, also outside the image.
    pub fn bounds(&self, step: usize, lag: usize) -> [isize; 2] {
        [step, step + 1].map(|step| (step * self.slab) as isize - lag as isize)
    }

    /// The planes of the image between those.
    pub fn slab_at(&self, step: usize, lag: usize) -> Range<usize> {
        let [start, end] = self.bounds(step, lag).map(|it| it.clamp(0, self.planes as isize));
        start as usize..end as usize
    }
}

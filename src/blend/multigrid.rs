//! The converging solver's outline: conjugate gradients, preconditioned by one multigrid V-cycle.
//!
//! The unknown is the result minus the source. It is harmonic inside the mask, and equals the
//! destination minus the source at fixed pixels. The three channels are solved side by side.
//!
//! Every level is a network of conductances: between neighbouring cells, and from a cell to ground
//! (its *leak*), which stands for the fixed pixels next to it. That describes any mask at any scale.
//! A coarser level joins cells two by two. Its links are the fine ones in parallel, at twice the
//! length. Its leaks are the fine ones in parallel, in series with the longer way to the new centre.
//!
//! The smoother is one red-black Gauss-Seidel sweep from zero on the way down, and the reverse sweep
//! on the way up, so the cycle is symmetric. The first is cheaper to repeat than to store: going down
//! writes only the coarser residual, and going up only the level's own correction.
//!
//! Arrays cover the region's whole box, but cells with nothing to solve stay zero in all of them, so
//! the passes skip the empty parts.

use std::iter;

use super::abi::MARGIN;
use super::regions::Region;
use crate::error::{Error, Kind, Result};
use crate::progress::Progress;

/// Progress is counted as if every solve took this many iterations.
const USUAL_ITERATIONS: u64 = 10;
const MAX_ITERATIONS: u64 = 200;
/// Single precision resolves a grey level no finer.
const LEAST_TOLERANCE: f32 = 1e-5;

/// The size of one level, rounded up to whole blocks of two by two.
#[derive(Clone, Copy)]
pub struct Level {
    pub width: usize,
    pub height: usize,
}

impl Level {
    /// From the region's own pixels down to a single cell.
    pub fn all(region: &Region) -> Vec<Self> {
        let halve =
            |&size: &[usize; 2]| (size != [1, 1]).then(|| size.map(|side| side.div_ceil(2)));
        iter::successors(Some([region.rect.width, region.rect.height]), halve)
            .map(|size| size.map(|side| side.next_multiple_of(2)))
            .map(|[width, height]| Self { width, height })
            .collect()
    }

    pub fn pitch(&self) -> usize {
        self.width + 2 * MARGIN
    }

    /// The cells of an array, margins included.
    pub fn cells(&self) -> usize {
        self.pitch() * (self.height + 2 * MARGIN)
    }
}

/// A back end's passes over one region's levels.
pub trait Passes {
    /// The first level from which [`Passes::solve_coarsest`] does the rest of the cycle.
    fn coarsest(&self) -> usize;

    /// Smooths a level's residual, and hands what is left of it to the next.
    fn descend(&mut self, level: usize) -> Result<()>;

    fn solve_coarsest(&mut self) -> Result<()>;

    /// Makes a level's correction from its residual and the next level's correction.
    fn ascend(&mut self, level: usize) -> Result<()>;

    /// The largest correction on the finest level, which estimates the solution's error.
    fn error(&mut self) -> Result<f32>;

    /// Turns the search direction towards that correction, and moves to the minimum along it.
    fn step(&mut self) -> Result<()>;
}

pub fn work(region: &Region) -> u64 {
    USUAL_ITERATIONS * region.rect.area() as u64
}

pub fn solve(
    passes: &mut impl Passes,
    region: &Region,
    tolerance: f32,
    progress: &Progress,
) -> Result<()> {
    let mut uncounted = work(region);
    for _ in 0..MAX_ITERATIONS {
        let finer = 0..passes.coarsest();
        finer.clone().try_for_each(|level| passes.descend(level))?;
        passes.solve_coarsest()?;
        finer.rev().try_for_each(|level| passes.ascend(level))?;
        if passes.error()? <= tolerance.max(LEAST_TOLERANCE) {
            return progress.advance(uncounted);
        }
        passes.step()?;
        let done = uncounted.min(region.rect.area() as u64);
        uncounted -= done;
        progress.advance(done)?;
    }
    let message = format!("the blend did not converge in {MAX_ITERATIONS} iterations");
    Err(Error::new(Kind::NotConverged, message))
}

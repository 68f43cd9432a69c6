//! The converging solver's outline: conjugate gradients, preconditioned by one multigrid V-cycle.
//!
//! The unknown is the result minus the source. It is harmonic inside the mask, and equals the
//! destination minus the source at fixed pixels. Mixed gradients add a term where the destination's
//! difference is the stronger. The three channels are solved side by side.
//!
//! Every level is a network of conductances: between neighbouring points, and from a point to ground
//! (its *leak*), which stands for the fixed pixels next to it. That describes any mask at any scale.
//! A coarser level joins points two by two. Its links are the fine ones in parallel, at twice the
//! length. Its leaks are the fine ones in parallel, in series with the longer way to the new centre.
//!
//! The smoother is one red-black Gauss-Seidel sweep from zero on the way down, and the reverse sweep
//! on the way up, so the cycle is symmetric. The first is cheaper to repeat than to store: going down
//! writes only the coarser residual, and going up only the level's own correction.
//!
//! Each level stores only the cells that lie over the mask. Points with nothing to solve stay zero in
//! all arrays.

use super::regions::Region;
use crate::error::{Error, Kind, Result};
use crate::progress::Progress;

/// Progress is counted as if every solve took this many iterations.
const USUAL_ITERATIONS: u64 = 10;
const MAX_ITERATIONS: u64 = 200;
/// Single precision resolves a grey level no finer.
const LEAST_TOLERANCE: f32 = 1e-5;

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
    USUAL_ITERATIONS * region.layout.covered_area() as u64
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
        let done = uncounted.min(work(region) / USUAL_ITERATIONS);
        uncounted -= done;
        progress.advance(done)?;
    }
    let message = format!("the blend did not converge in {MAX_ITERATIONS} iterations");
    Err(Error::new(Kind::NotConverged, message))
}

//! The order in which a round visits the rows.
//!
//! A row's image needs the lead of the rows before it, and its dual the image of the rows after it.
//! Any order that respects that works in place, and gives the same bits. So a wavefront moves along
//! the planes with each iteration one plane behind the last, and a plane gets all of a round's
//! iterations while it is in the cache.
//!
//! Each thread takes a band of planes, which narrows by one at either end with each iteration. Then
//! the threads fill the wedges that this leaves between the bands. No work is done twice.

use std::ops::Range;

use fearless_simd::Simd;

use super::rows::Rows;
use super::state::{State, fields};
use crate::cpu::{self, FloatMode};
use crate::error::Result;
use crate::tv::Job;
use crate::tv::abi::{CHECK_EVERY, Sums};
use crate::tv::schedule::Round;
use crate::tv::view::View;

/// What a wavefront may keep in a core's own cache.
const CACHE_BYTES: usize = 640 << 10;
const MAX_ROUND: usize = 20;

/// Planes, whose two ends move by their slopes with each iteration.
struct Region {
    start: (usize, isize),
    end: (usize, isize),
}

/// As many bands as leave the wedges apart.
pub fn most_bands(view: &View, iterations: usize) -> usize {
    (view.along.len / (2 * iterations + 2)).max(1)
}

pub fn longest_round(view: &View, bands: usize) -> usize {
    let cached_planes = CACHE_BYTES / (row_bytes(view) * view.down.len);
    let fits_bands = if bands == 1 { MAX_ROUND } else { (view.along.len / bands - 2) / 2 };
    cached_planes.saturating_sub(2).min(fits_bands).clamp(CHECK_EVERY, MAX_ROUND)
}

/// Does a round with at most one check, and returns that check's sums.
pub fn run(job: &Job, state: &mut State, round: &Round, bands: usize) -> Result<Option<Sums>> {
    let planes = state.view.along.len;
    assert!(bands <= most_bands(&state.view, round.len()) && round.checks <= 1);
    let momenta: Vec<f32> = round.momentum.take(round.len()).collect();
    // By plane, and added in order, so that the total does not depend on the bands.
    let mut sums = cpu::zeroed::<Sums>(round.checks * planes)?;
    let sweep =
        Sweep { job, state, momenta, sums: (round.checks > 0).then_some(sums.as_mut_ptr()) };

    let bands = cpu::split_evenly(planes, bands);
    let narrowing = bands.clone().map(|band| Region {
        start: (band.start, (band.start > 0).into()),
        end: (band.end, -isize::from(band.end < planes)),
    });
    let wedges = bands.skip(1).map(|band| Region { start: (band.start, -1), end: (band.start, 1) });
    cpu::try_for_each(narrowing, |region| sweep.cover(&region))?;
    cpu::try_for_each(wedges, |region| sweep.cover(&region))?;

    Ok(sums.into_iter().reduce(|mut total, plane| {
        total += plane;
        total
    }))
}

impl Region {
    /// The planes that get an iteration's image, and those that get its dual.
    #[inline(always)]
    fn planes(&self, iteration: usize) -> [Range<usize>; 2] {
        let moved =
            |(at, slope): (usize, isize)| at.wrapping_add_signed(slope * iteration as isize);
        // The dual needs the next plane's image, so an end that falls is one plane lower for it.
        let lowered = |end: (usize, isize)| moved(end) - usize::from(end.1 < 0);
        [moved(self.start)..moved(self.end), lowered(self.start)..lowered(self.end)]
    }
}

struct Sweep<'a> {
    job: &'a Job<'a>,
    state: &'a State,
    momenta: Vec<f32>,
    /// One for each plane, if the last iteration is checked.
    sums: Option<*mut Sums>,
}

// SAFETY: a plane's sums are written only by the thread that makes its last image.
unsafe impl Sync for Sweep<'_> {}

impl Sweep<'_> {
    fn cover(&self, region: &Region) -> Result<()> {
        let _mode = FloatMode::flush_denormals();
        match self.state.view.rank {
            2 => with_simd!(simd => self.cover_with::<_, 2>(simd, region)),
            _ => with_simd!(simd => self.cover_with::<_, 3>(simd, region)),
        }
    }

    /// Planes too large for the cache go in blocks of rows, which slide up as the planes slide back.
    #[inline(always)]
    fn cover_with<S: Simd, const RANK: usize>(&self, simd: S, region: &Region) -> Result<()> {
        let rows = Rows::<S, RANK>::new(simd, self.job, self.state);
        let (view, iterations) = (&self.state.view, self.momenta.len());
        let block = (CACHE_BYTES / (row_bytes(view) * (iterations + 2))).max(CHECK_EVERY);
        let fronts = region.start.0..region.planes(iterations - 1)[0].end + iterations;
        for top in (0..view.down.len).step_by(block) {
            let slid = |by: usize| {
                let is_last = top + block >= view.down.len;
                let bottom = if is_last { view.down.len } else { (top + block).saturating_sub(by) };
                top.saturating_sub(by)..bottom
            };
            for front in fronts.clone() {
                let mut rows_done = 0;
                for (iteration, &momentum) in self.momenta.iter().enumerate() {
                    let [imaged, stepped] = region.planes(iteration);
                    let z = front.wrapping_sub(iteration);
                    let sums = self.sums.filter(|_| iteration == iterations - 1);
                    // SAFETY: the regions that run together keep to the order described above, and
                    // hold only planes of the image.
                    unsafe {
                        for y in slid(iteration).filter(|_| imaged.contains(&z)) {
                            match sums {
                                Some(sums) => *sums.add(z) += rows.update_image::<true>(y, z),
                                None => _ = rows.update_image::<false>(y, z),
                            }
                            rows_done += 1;
                        }
                        let z = z.wrapping_sub(1);
                        for y in slid(iteration + 1).filter(|_| stepped.contains(&z)) {
                            rows.update_dual(y, z, momentum);
                        }
                    }
                }
                self.job.progress.advance(rows_done * view.across.len as u64)?;
            }
        }
        Ok(())
    }
}

fn row_bytes(view: &View) -> usize {
    view.across.len * fields(view) * size_of::<f32>()
}

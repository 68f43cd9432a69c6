//! The order in which a round visits the rows: temporal blocking, in place.
//!
//! A stage depends on the one before it only within a few pixels. Any order that respects that gives
//! the same bits. So a wavefront moves along the planes with each stage just behind the last, and a
//! plane gets all of a round's iterations while it is in the cache.

use std::ops::Range;
use std::slice;

use fearless_simd::Simd;

use super::bands::{self, End, Update, bands_for, lag, spread};
use super::prefetch::Prefetcher;
use super::state::{IMAGE, State, row_floats};
use super::sums::compare;
use crate::cpu::{self, FloatMode};
use crate::error::Result;
use crate::stencil::abi::{CHECK_EVERY, Sums};
use crate::stencil::{Job, Round, Stencil, View};

/// What a wavefront may keep in a core's own cache.
const CACHE_BYTES: usize = 640 << 10;
/// A stage reads the plane after its own, so one would be too late.
const PREFETCH_FRONTS: usize = 2;
pub const MAX_ROUND: usize = 20;

/// As many iterations as keep whole planes in the cache.
pub(super) fn cached_round(stencil: &Stencil, view: &View) -> usize {
    let planes = cached_rows(row_floats(stencil, view, false)) / view.down.len;
    (planes.saturating_sub(2) / lag(stencil)).clamp(CHECK_EVERY, MAX_ROUND)
}

/// As many iterations as save trips to memory, and leave room for the bands.
pub(super) fn longest_round(
    stencil: &Stencil,
    view: &View,
    planes: usize,
    threads: usize,
) -> usize {
    // A block of rows shares its lag's worth with the next. That is cheapest when it is as high.
    let in_blocks = cached_rows(row_floats(stencil, view, false)).isqrt() / lag(stencil);
    let lens = [planes, view.down.len];
    let cut = lens.into_iter().zip(bands_for(lens, threads)).filter(|&(_, bands)| bands > 1);
    let fitting = cut.map(|(len, bands)| (len / bands).saturating_sub(2) / spread(stencil));
    let fits_bands = fitting.min().unwrap_or(MAX_ROUND);
    cached_round(stencil, view).max(in_blocks).min(fits_bands).clamp(CHECK_EVERY, MAX_ROUND)
}

fn cached_rows(row_floats: usize) -> usize {
    CACHE_BYTES / (row_floats * size_of::<f32>())
}

/// Does a round of at most one check on the planes within `bounds`, which fall back with each
/// stage. Adds the check's sums to `total`.
pub(super) fn run(
    job: &Job,
    state: &mut State,
    round: &Round,
    bounds: [isize; 2],
    threads: usize,
    total: &mut Sums,
) -> Result<()> {
    assert!(round.checks <= 1 && round.len() <= MAX_ROUND);
    let (view, updates) = (state.view, Update::all(job.stencil, round.len()));
    let last_image = updates.iter().rfind(|update| update.makes_image).expect("a stage makes it");
    let checked = last_image.between(bounds.map(End::Falls), view.along.len);
    // By row, and added in order, so that the total does not depend on the bands or the slabs.
    let mut sums = cpu::zeroed::<Sums>(round.checks * checked.len() * view.down.len)?;
    let first_sums = sums.as_mut_ptr().wrapping_sub(checked.start * view.down.len);

    let sums_of_rows = (round.checks > 0).then_some(SumsOfRows(first_sums));
    for regions in bands::phases(job.stencil, &view, round.len(), bounds, threads) {
        cpu::try_for_each(regions, |[planes, rows]| {
            let (updates, sums) = (&updates, sums_of_rows.as_ref());
            let _mode = FloatMode::flush_denormals();
            job.method.advance_on_cpu(&Region { state, round, job, updates, planes, rows, sums })
        })?;
    }
    for plane in sums.chunks(view.down.len) {
        let mut of_plane = Sums::default();
        plane.iter().for_each(|&row| of_plane += row);
        *total += of_plane;
    }
    Ok(())
}

/// As if it had one for each row of the image.
struct SumsOfRows(*mut Sums);

// SAFETY: a row's sums are written only by the thread that makes its last image.
unsafe impl Sync for SumsOfRows {}

/// The part of a round that one thread does in one go.
pub struct Region<'a> {
    pub state: &'a State,
    pub round: &'a Round,
    job: &'a Job<'a>,
    updates: &'a [Update],
    planes: [End; 2],
    rows: [End; 2],
    sums: Option<&'a SumsOfRows>,
}

impl Region<'_> {
    /// Calls `update_row(stage, iteration, y, z)` for each row, with iterations counted from the
    /// round's first. Meanwhile no other thread writes what that stage reads, or uses what it writes.
    #[inline(always)]
    pub fn visit<S: Simd>(
        &self,
        simd: S,
        mut update_row: impl FnMut(usize, usize, usize, usize),
    ) -> Result<()> {
        self.visit_ranges(
            simd,
            #[inline(always)]
            |stage, iteration, rows, z, prefetcher| {
                for y in rows {
                    prefetcher.step();
                    update_row(stage, iteration, y, z);
                }
            },
        )
    }

    /// As `visit`, with several rows of a plane at a time. The prefetcher needs a step for each.
    #[inline(always)]
    pub(super) fn visit_ranges<S: Simd>(
        &self,
        simd: S,
        mut update_rows: impl FnMut(usize, usize, Range<usize>, usize, &mut Prefetcher),
    ) -> Result<()> {
        let (view, last_iteration) = (&self.state.view, self.round.len() - 1);
        let (reports, slots) = (self.job.stencil.reports, self.state.slots);
        let mut image_before = cpu::zeroed::<f32>(self.sums.map_or(0, |_| view.across.len))?;
        let covered = |ends, len| -> Vec<_> {
            self.updates.iter().map(|update| update.between(ends, len)).collect()
        };
        let (planes, rows) =
            (covered(self.planes, view.along.len), covered(self.rows, view.down.len));
        // Positions plus the stage's lag: there, each stage is level with those that it follows.
        let skewed = |ranges: &[Range<usize>]| {
            let ranges = ranges.iter().zip(self.updates).filter(|(it, _)| !it.is_empty());
            let ranges =
                ranges.map(|(it, by)| it.start + by.ahead as usize..it.end + by.ahead as usize);
            ranges.reduce(|all, it| all.start.min(it.start)..all.end.max(it.end)).unwrap_or(0..0)
        };
        let (fronts, all_rows) = (skewed(&planes), skewed(&rows));

        // Planes too large for the cache go in blocks of rows.
        let lag = lag(self.job.stencil) * self.round.len();
        let height = (cached_rows(self.state.row_floats) / (lag + 2)).max(CHECK_EVERY);
        let blocks = all_rows.len().saturating_sub(lag).div_ceil(height).max(1);
        let mut prefetcher = Prefetcher::new(self.state);
        for block in cpu::split_evenly(all_rows.len(), blocks) {
            let in_block = |(update, rows): (&Update, &Range<usize>)| {
                let unskewed =
                    |at: usize| (all_rows.start + at).saturating_sub(update.ahead as usize);
                unskewed(block.start).max(rows.start)..unskewed(block.end).min(rows.end)
            };
            let rows: Vec<_> = self.updates.iter().zip(&rows).map(in_block).collect();
            let steps = rows.iter().map(Range::len).sum();
            for front in fronts.clone() {
                // In 2D, rows follow one another in memory, and the processor fetches them itself.
                if view.rank == 3 {
                    prefetcher
                        .plan(self.first_used(front + PREFETCH_FRONTS, &planes, &rows), steps);
                }
                let mut rows_done = 0;
                for (update, (planes, rows)) in self.updates.iter().zip(planes.iter().zip(&rows)) {
                    let z = front.wrapping_sub(update.ahead as usize);
                    if !planes.contains(&z) {
                        continue;
                    }
                    let is_last_image = update.makes_image && update.iteration == last_iteration;
                    rows_done += usize::from(update.makes_image) * rows.len();
                    let sums = self.sums.filter(|_| is_last_image);
                    let mut y = rows.start;
                    while y < rows.end {
                        // Rows that are checked go one at a time.
                        let end = if sums.is_some() { y + 1 } else { rows.end };
                        let slot = |slot| {
                            let start = self.state.row(y, z).wrapping_add(slot * self.state.pitch);
                            // SAFETY: this thread alone makes the row's image, and not while it looks.
                            unsafe { slice::from_raw_parts(start, view.across.len) }
                        };
                        if sums.is_some() && !reports {
                            image_before.copy_from_slice(slot(IMAGE));
                        }
                        update_rows(update.stage, update.iteration, y..end, z, &mut prefetcher);
                        if let Some(SumsOfRows(all)) = sums {
                            let of_row = all.wrapping_add(z * view.down.len + y);
                            let before = if reports { slot(slots.before) } else { &image_before };
                            // SAFETY: `run` made room for the rows of this update.
                            unsafe { *of_row = compare(simd, before, slot(slots.after)) };
                        }
                        y = end;
                    }
                }
                self.job.progress.advance((rows_done * view.across.len) as u64)?;
            }
        }
        Ok(())
    }

    /// The rows that a block meets for the first time at a front, given what each update covers.
    fn first_used(
        &self,
        front: usize,
        planes: &[Range<usize>],
        rows: &[Range<usize>],
    ) -> impl Iterator<Item = *const f32> {
        self.updates.iter().enumerate().flat_map(move |(index, update)| {
            let (z, own) = (front.wrapping_sub(update.ahead as usize), &rows[index]);
            // An update also reads the row before its first.
            let start = own.start.saturating_sub(1);
            let end = match index.checked_sub(1) {
                _ if own.is_empty() || !planes[index].contains(&z) => start,
                Some(before) if planes[before].contains(&z) && !rows[before].is_empty() => {
                    rows[before].start.saturating_sub(1)
                }
                _ => own.end,
            };
            (start..end).map(move |y| self.state.row(y, z).cast_const())
        })
    }
}

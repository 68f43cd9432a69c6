//! Moves a method's [`Site`] along the rows of the state.

use std::ops::Range;
use std::slice;

use fearless_simd::{Simd, mask32x16, prelude::*, u32x16};

use super::prefetch::Prefetcher;
use super::{LANES, MAX_ROUND, Region, Site, State};
use crate::error::Result;
use crate::stencil::Pointwise;

/// A narrower row does not pay for a second loop.
const WIDE_ROW: usize = 12 * LANES;

impl Region<'_> {
    pub fn update_sites<M: Pointwise>(&self, method: &M) -> Result<()> {
        let stages: [UpdateRows<M>; 3] = match self.state.view.rank {
            2 => [update_rows::<M, 2, 0>, update_rows::<M, 2, 1>, update_rows::<M, 2, 2>],
            _ => [update_rows::<M, 3, 0>, update_rows::<M, 3, 1>, update_rows::<M, 3, 2>],
        };
        let (factors, slots) = (self.round.factors::<MAX_ROUND>(), self.state.slots);
        self.visit_rows(&|stage, iteration, rows, z, prefetcher| {
            let reports = iteration + 1 == self.round.len() && slots.before != slots.after;
            let reports = reports.then_some([slots.before, slots.after]);
            // SAFETY: `visit_ranges` promises that, for each of the rows.
            let first = unsafe { Row::new(self.state, rows.start, z) };
            let work = Work { first, count: rows.len(), factor: factors[iteration], reports };
            stages[stage](method, &work, prefetcher)
        })
    }

    /// Compiled once for all methods.
    fn visit_rows(&self, update_rows: &VisitRows) -> Result<()> {
        with_simd!(simd => self.visit_ranges(simd, update_rows))
    }
}

/// A stage of one iteration, on some rows of a plane.
#[derive(Clone, Copy)]
struct Work<'a> {
    first: Row<'a>,
    count: usize,
    factor: f32,
    reports: Option<[usize; 2]>,
}

type VisitRows<'a> = dyn Fn(usize, usize, Range<usize>, usize, &mut Prefetcher) + 'a;
type UpdateRows<M> = fn(&M, &Work, &mut Prefetcher);

fn update_rows<M: Pointwise, const RANK: usize, const STAGE: usize>(
    method: &M,
    work: &Work,
    prefetcher: &mut Prefetcher,
) {
    with_simd!(simd => update_rows_with::<_, M, RANK, STAGE>(simd, *method, *work, prefetcher));
}

#[inline(always)]
fn update_rows_with<S: Simd, M: Pointwise, const RANK: usize, const STAGE: usize>(
    simd: S,
    method: M,
    Work { first, count, factor, reports }: Work,
    prefetcher: &mut Prefetcher,
) {
    let (plane, rows) = (Plane::of(first), first.y..first.y + if RANK == 2 { 1 } else { count });
    // Most sites touch no edge. In a loop of their own, they are compiled without its tests.
    let inner = plane.inner_rows::<RANK>(&rows);
    for y in inner.clone() {
        if RANK == 3 {
            prefetcher.step();
        }
        for x in (LANES..plane.last_vector()).step_by(LANES) {
            method.update::<S, RANK, STAGE>(&Site {
                factor,
                reports,
                ..plane.inner_site(simd, x, y)
            });
        }
    }
    for y in rows {
        if RANK == 3 && !inner.contains(&y) {
            prefetcher.step();
        }
        plane.for_each_site(
            simd,
            y,
            1,
            if inner.contains(&y) { plane.last_vector() } else { LANES },
            #[inline(always)]
            |site| method.update::<S, RANK, STAGE>(&Site { factor, reports, ..*site }),
        );
    }
}

/// What the rows of a plane have in common. As a copy, it need not be read again after each store.
#[derive(Clone, Copy)]
struct Plane {
    /// Its first row, and those of the planes behind and ahead.
    start: *mut f32,
    neighbours: [*mut f32; 2],
    is_at_edge: [bool; 2],
    last_y: usize,
    width: usize,
    row_floats: usize,
    pitch: usize,
    guide: usize,
}

impl Plane {
    #[inline(always)]
    fn of(Row { state, z, .. }: Row) -> Self {
        let (view, last_z) = (&state.view, state.view.along.len - 1);
        Self {
            start: state.row(0, z),
            neighbours: [state.row(0, z.saturating_sub(1)), state.row(0, last_z.min(z + 1))],
            is_at_edge: [z == 0, z == last_z],
            last_y: view.down.len - 1,
            width: view.across.len,
            row_floats: state.row_floats,
            pitch: state.pitch,
            guide: state.slots.guide,
        }
    }

    /// The column at which a row's last vector starts.
    #[inline(always)]
    fn last_vector(self) -> usize {
        (self.width - 1) / LANES * LANES
    }

    /// Those of some rows that are wide, and meet an edge only at their ends.
    #[inline(always)]
    fn inner_rows<const RANK: usize>(self, rows: &Range<usize>) -> Range<usize> {
        match RANK {
            _ if self.width < WIDE_ROW || self.is_at_edge != [false; 2] => 0..0,
            2 => rows.clone(),
            _ => rows.start.max(1)..rows.end.min(self.last_y),
        }
    }

    /// A site in an inner row, but not its first or last. The row must be lent to this thread.
    #[inline(always)]
    fn inner_site<S: Simd, const RANK: usize>(self, simd: S, x: usize, y: usize) -> Site<S, RANK> {
        let Self { start, row_floats, pitch, guide, .. } = self;
        let row = start.wrapping_add(y * row_floats);
        let mut rows = [[row.wrapping_sub(1), row.wrapping_add(1)]; RANK];
        rows[1] = [row.wrapping_sub(row_floats), row.wrapping_add(row_floats)];
        rows[RANK - 1] = self.neighbours.map(|plane| plane.wrapping_add(y * row_floats));
        Site {
            simd,
            factor: 0.0,
            guide,
            is_inside: mask32x16::splat(simd, true),
            reports: None,
            own: row.wrapping_add(x),
            neighbours: at_column(rows, x),
            mirrors: at_column(rows, x),
            edges: [[mask32x16::splat(simd, false); 2]; RANK],
            pitch,
        }
    }

    /// Visits a site every `step` columns. Row `y` must be lent to this thread, as a `Row` is.
    #[inline(always)]
    fn for_each_site<S: Simd, const RANK: usize>(
        self,
        simd: S,
        y: usize,
        channels: usize,
        step: usize,
        mut visit: impl FnMut(&Site<S, RANK>),
    ) {
        let Self {
            start,
            neighbours: [behind, ahead],
            is_at_edge,
            last_y,
            width,
            row_floats,
            pitch,
            guide,
        } = self;
        let row_of = |plane: *mut f32, y: usize| plane.wrapping_add(y * row_floats);
        let (row, len) = (row_of(start, y), width as u32);
        let mut rows = [[row.wrapping_sub(channels), row.wrapping_add(channels)]; RANK];
        rows[1] = [row_of(start, y.saturating_sub(1)), row_of(start, last_y.min(y + 1))];
        rows[RANK - 1] = [row_of(behind, y), row_of(ahead, y)];
        let mut mirror_rows = rows;
        mirror_rows[1] = mirror(rows[1], [y == 0, y == last_y]);
        mirror_rows[RANK - 1] = mirror(rows[RANK - 1], is_at_edge);
        let mut edges =
            [[mask32x16::splat(simd, y == 0), mask32x16::splat(simd, y == last_y)]; RANK];
        edges[RANK - 1] =
            [mask32x16::splat(simd, is_at_edge[0]), mask32x16::splat(simd, is_at_edge[1])];
        let mut columns = u32x16::from_fn(simd, |lane| lane as u32);
        for x in (0..width).step_by(step) {
            edges[0] = [columns.simd_lt(channels as u32), columns.simd_ge(len - channels as u32)];
            let (neighbours, mirrors) = (at_column(rows, x), at_column(mirror_rows, x));
            let (own, is_inside) = (row.wrapping_add(x), columns.simd_lt(len));
            let (factor, reports) = (0.0, None);
            visit(&Site {
                simd,
                factor,
                guide,
                is_inside,
                reports,
                own,
                neighbours,
                mirrors,
                edges,
                pitch,
            });
            columns += step as u32;
        }
    }
}

/// Puts the row on the other side in the place of one that is missing.
#[inline(always)]
fn mirror([behind, ahead]: [*mut f32; 2], is_at_edge: [bool; 2]) -> [*mut f32; 2] {
    [if is_at_edge[0] { ahead } else { behind }, if is_at_edge[1] { behind } else { ahead }]
}

#[inline(always)]
fn at_column<const RANK: usize>(rows: [[*mut f32; 2]; RANK], x: usize) -> [[*const f32; 2]; RANK] {
    rows.map(|pair| pair.map(|row| row.wrapping_add(x).cast_const()))
}

/// A row of the state, lent to one thread for one stage.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub state: &'a State,
    y: usize,
    z: usize,
}

impl<'a> Row<'a> {
    /// # Safety
    /// The state holds the row and its neighbours. While the value lives, no other thread writes
    /// what is read through it, or uses what is written.
    #[inline(always)]
    pub unsafe fn new(state: &'a State, y: usize, z: usize) -> Self {
        Self { state, y, z }
    }

    /// With `channels` values side by side for each pixel, a value's neighbours across are that far off.
    #[inline(always)]
    pub fn for_each_site<S: Simd, const RANK: usize>(
        self,
        simd: S,
        channels: usize,
        visit: impl FnMut(&Site<S, RANK>),
    ) {
        Plane::of(self).for_each_site(simd, self.y, channels, LANES, visit);
    }

    /// Lends the values of one slot.
    #[inline(always)]
    pub fn change(self, slot: usize, change: impl FnOnce(&mut [f32])) {
        let start = self.state.row(self.y, self.z).wrapping_add(slot * self.state.pitch);
        // SAFETY: see `new`. Sites hold no references.
        change(unsafe { slice::from_raw_parts_mut(start, self.state.view.across.len) });
    }
}

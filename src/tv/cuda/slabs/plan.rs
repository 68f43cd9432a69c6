//! How thick the slabs are, and where each lies.

use std::ops::Range;

use crate::tv::abi::{CHECK_EVERY, HITS_TO_STOP};
use crate::tv::cuda::largest;
use crate::tv::cuda::solver::Solver;
use crate::tv::cuda::tiling::pieces;
use crate::tv::view::View;
use crate::tv::{Job, Shape};

/// The halo takes a quarter of a slab at each end: with less, the state would travel more often.
const PLANES_PER_HALO_PLANE: usize = 4;

pub struct Plan {
    /// Of the whole image, in memory order, so that a slab is contiguous.
    pub view: View,
    pub thickness: usize,
    pub halo: usize,
}

pub struct Slab {
    pub held: Range<usize>,
    pub owned: Range<usize>,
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
        largest(thinnest, view.along.len, |it| plan(it).bytes() <= limit).map(plan)
    }

    fn bytes(&self) -> usize {
        let planes = self.fields() * (self.thickness + self.most_owned()) + 2 * self.thickness;
        (planes * self.plane() + Solver::floats(&self.slab_view(), 1)) * size_of::<f32>()
    }

    /// The image, then the lead and the dual for each axis.
    pub fn fields(&self) -> usize {
        1 + 2 * self.view.rank
    }

    pub fn plane(&self) -> usize {
        self.view.along.stride
    }

    pub fn most_owned(&self) -> usize {
        self.thickness - self.halo
    }

    pub fn slab_view(&self) -> View {
        let mut view = self.view;
        view.along.len = self.thickness;
        view
    }

    pub fn slab(&self, index: usize) -> Option<Slab> {
        let planes = self.view.along.len;
        let last = pieces(planes, self.thickness, self.halo) - 1;
        let start = index * (self.thickness - 2 * self.halo);
        let end = planes.min(start + self.thickness);
        let owned_start = if index == 0 { 0 } else { start + self.halo };
        let owned_end = if index == last { end } else { end - self.halo };
        (index <= last).then_some(Slab { held: start..end, owned: owned_start..owned_end })
    }
}

impl Slab {
    /// The owned planes, counted from the slab's first.
    pub fn owned_within(&self) -> Range<usize> {
        self.owned.start - self.held.start..self.owned.end - self.held.start
    }
}

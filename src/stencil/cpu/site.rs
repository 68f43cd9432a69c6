//! Lets a method state its stages for one vector of pixels, with no addresses and no edge cases.
//! `kernels/stencil/site.cuh` is the same for the GPU.

use fearless_simd::{Simd, f32x16, mask32x16, prelude::*};

pub type Vector<S> = f32x16<S>;

/// Some pixels of a row, and what lies round them. Slots are numbered as in `State`.
pub struct Site<S: Simd, const RANK: usize> {
    pub simd: S,
    /// The iteration's, from the method's `Sequence`.
    pub factor: f32,
    /// The guide's slot.
    pub guide: usize,
    /// The other lanes are padding.
    pub is_inside: mask32x16<S>,
    /// The slots of what it reports, unless no check or result can come of this iteration.
    pub(super) reports: Option<[usize; 2]>,
    pub(super) own: *mut f32,
    /// By axis: behind, then ahead. Where there is none, these point at something harmless.
    pub(super) neighbours: [[*const f32; 2]; RANK],
    /// The same with a mirror at the edges, which saves choosing by lane. Not for the first axis.
    pub(super) mirrors: [[*const f32; 2]; RANK],
    /// The same way: the lanes that have no neighbour.
    pub(super) edges: [[mask32x16<S>; 2]; RANK],
    pub(super) pitch: usize,
}

impl<S: Simd, const RANK: usize> Site<S, RANK> {
    #[inline(always)]
    pub fn splat(&self, value: f32) -> Vector<S> {
        Vector::splat(self.simd, value)
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Vector<S> {
        self.load(self.own, slot)
    }

    /// Unlike on the GPU, this takes effect at once.
    #[inline(always)]
    pub fn set(&self, slot: usize, values: Vector<S>) {
        // SAFETY: slots are padded to whole vectors, and `Row::new` rules out races.
        values.store_array(unsafe { &mut *self.own.add(slot * self.pitch).cast() });
    }

    /// What the stop rule compares, for a stencil that `reports`.
    #[inline(always)]
    pub fn report(&self, before: Vector<S>, after: Vector<S>) {
        if let Some(slots) = self.reports {
            self.set(slots[0], before);
            self.set(slots[1], after);
        }
    }

    #[inline(always)]
    pub fn is_at_an_edge(&self, axis: usize) -> mask32x16<S> {
        self.edges[axis][0] | self.edges[axis][1]
    }

    #[inline(always)]
    pub fn behind_or(&self, past_edge: Vector<S>, slot: usize, axis: usize) -> Vector<S> {
        self.edges[axis][0].select(past_edge, self.load(self.neighbours[axis][0], slot))
    }

    #[inline(always)]
    pub fn ahead_or(&self, past_edge: Vector<S>, slot: usize, axis: usize) -> Vector<S> {
        self.edges[axis][1].select(past_edge, self.load(self.neighbours[axis][1], slot))
    }

    /// Behind, then ahead. Past an edge lies the pixel one in from that edge.
    #[inline(always)]
    pub fn mirrored(&self, slot: usize, axis: usize) -> [Vector<S>; 2] {
        if axis > 0 {
            let [behind, ahead] = self.mirrors[axis];
            return [self.load(behind, slot), self.load(ahead, slot)];
        }
        let behind = self.behind_or(self.get(slot), slot, axis);
        let ahead = self.ahead_or(behind, slot, axis);
        [self.edges[axis][0].select(ahead, behind), ahead]
    }

    /// 0 at the far edge.
    #[inline(always)]
    pub fn forward(&self, slot: usize, axis: usize) -> Vector<S> {
        self.ahead_or(self.get(slot), slot, axis) - self.get(slot)
    }

    /// With 0 before the near edge.
    #[inline(always)]
    pub fn backward(&self, slot: usize, axis: usize) -> Vector<S> {
        self.get(slot) - self.behind_or(self.splat(0.0), slot, axis)
    }

    /// With 0 at the far edge too: minus the adjoint of `forward`.
    #[inline(always)]
    pub fn backward_closed(&self, slot: usize, axis: usize) -> Vector<S> {
        let zero = self.splat(0.0);
        self.edges[axis][1].select(zero, self.get(slot)) - self.behind_or(zero, slot, axis)
    }

    #[inline(always)]
    pub fn backward_mirrored(&self, slot: usize, axis: usize) -> Vector<S> {
        self.get(slot) - self.mirrored(slot, axis)[0]
    }

    /// Of all mirrored neighbours.
    #[inline(always)]
    pub fn sum_around(&self, slot: usize) -> Vector<S> {
        let mut sum = self.splat(-0.0);
        for axis in 0..RANK {
            let [behind, ahead] = self.mirrored(slot, axis);
            sum += behind + ahead;
        }
        sum
    }

    #[inline(always)]
    pub fn second(&self, slot: usize, axis: usize) -> Vector<S> {
        let [behind, ahead] = self.mirrored(slot, axis);
        self.get(slot).mul_add(-2.0, behind + ahead)
    }

    /// The central difference on one axis of that on another, both over two pixels. It is 0 at their
    /// edges, as with a mirror.
    #[inline(always)]
    pub fn mixed(&self, slot: usize, inner: usize, outer: usize) -> Vector<S> {
        let mut differences = [self.splat(0.0); 2];
        for (difference, row) in differences.iter_mut().zip(self.neighbours[outer]) {
            let offset = row.addr().wrapping_sub(self.own.addr());
            let [behind, ahead] = self.neighbours[inner];
            *difference = self.load(ahead.wrapping_byte_add(offset), slot)
                - self.load(behind.wrapping_byte_add(offset), slot);
        }
        let is_at_an_edge = self.is_at_an_edge(inner) | self.is_at_an_edge(outer);
        is_at_an_edge.select(self.splat(0.0), differences[1] - differences[0])
    }

    #[inline(always)]
    fn load(&self, row: *const f32, slot: usize) -> Vector<S> {
        // SAFETY: as in `set`. A row has a vector to spare on either side, and a neighbour that is
        // further off, among channels, lies in the slot before or after.
        Vector::load_array_ref(self.simd, unsafe { &*row.add(slot * self.pitch).cast() })
    }
}

/// Adds up an expression over the axes. A closure would miss the choice of instruction set.
macro_rules! sum_over_axes {
    ($at:ident, $axis:ident => $term:expr) => {{
        // Adding to -0 changes no bits, so the compiler leaves that first addition out.
        let mut sum = $at.splat(-0.0);
        for $axis in 0..RANK {
            sum += $term;
        }
        sum
    }};
}
pub(crate) use sum_over_axes;

//! The two stages of an iteration, on one row.

use fearless_simd::{Simd, f32x16, prelude::*};

use super::Fgp;
use crate::error::Result;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, INPUT, LANES, MAX_ROUND, Region, State};

/// Its components, and then those of the dual.
const LEAD: usize = FIRST_FIELD;

pub fn advance(fgp: &Fgp, region: &Region) -> Result<()> {
    match (region.state.view.rank, region.state.view.is_reordered()) {
        (2, false) => {
            with_simd!(simd => Rows::<_, 2, false>::new(simd, fgp, region.state).cover(region))
        }
        (2, true) => {
            with_simd!(simd => Rows::<_, 2, true>::new(simd, fgp, region.state).cover(region))
        }
        (_, false) => {
            with_simd!(simd => Rows::<_, 3, false>::new(simd, fgp, region.state).cover(region))
        }
        (_, true) => {
            with_simd!(simd => Rows::<_, 3, true>::new(simd, fgp, region.state).cover(region))
        }
    }
}

struct Rows<'a, S: Simd, const RANK: usize, const REORDERED: bool> {
    simd: S,
    fgp: &'a Fgp,
    state: &'a State,
    /// The rate across, in a row's last vector: 0 from the far edge on.
    last_rate: f32x16<S>,
}

impl<'a, S: Simd, const RANK: usize, const REORDERED: bool> Rows<'a, S, RANK, REORDERED> {
    #[inline(always)]
    fn new(simd: S, fgp: &'a Fgp, state: &'a State) -> Self {
        let edge = (state.view.across.len - 1) % LANES;
        let last_rate = f32x16::from_fn(simd, |lane| if lane < edge { fgp.rate } else { 0.0 });
        Self { simd, fgp, state, last_rate }
    }

    #[inline(always)]
    fn cover(&self, region: &Region) -> Result<()> {
        let weights: [f32; MAX_ROUND] = region.round.factors();
        region.visit(
            self.simd,
            // SAFETY: `visit` gives rows that exist, and keeps other threads from what a stage uses.
            #[inline(always)]
            |stage, iteration, y, z| unsafe {
                match stage {
                    0 => self.update_image(y, z),
                    _ => self.update_dual(y, z, weights[iteration]),
                }
            },
        )
    }

    /// The axis that comes at `place` in sums.
    #[inline(always)]
    fn axis_at(&self, place: usize) -> usize {
        if REORDERED { self.state.view.order[place] } else { place }
    }

    /// Makes the image from the lead.
    ///
    /// # Safety
    /// The row exists. No other thread uses its image, or writes its lead or that of the rows
    /// before it.
    #[inline(always)]
    unsafe fn update_image(&self, y: usize, z: usize) {
        let (state, pitch) = (self.state, self.state.pitch);
        let row = state.row(y, z);
        let mut behind = [row.wrapping_sub(1); RANK];
        behind[1] = if y > 0 { state.row(y - 1, z) } else { state.zeros() };
        behind[RANK - 1] = if z > 0 { state.row(y, z - 1) } else { state.zeros() };
        let (zero, weight) = (self.splat(0.0), self.splat(-self.fgp.lambda));
        let nonnegative = self.fgp.nonnegative;
        for x in (0..state.view.across.len).step_by(LANES) {
            // SAFETY: fields are padded to whole vectors, and our caller rules out races.
            unsafe {
                // Adding to -0 changes no bits, so the compiler leaves that first addition out.
                let mut divergence = self.splat(-0.0);
                for place in 0..RANK {
                    let axis = self.axis_at(place);
                    let lead = (LEAD + axis) * pitch + x;
                    divergence += self.load(row.add(lead)) - self.load(behind[axis].add(lead));
                }
                let image = divergence.mul_add(weight, self.load(row.add(INPUT * pitch + x)));
                let image =
                    if nonnegative { image.simd_lt(zero).select(zero, image) } else { image };
                Self::store(image, row.add(IMAGE * pitch + x));
            }
        }
    }

    /// Steps along the image's gradient, projects, and extrapolates.
    ///
    /// # Safety
    /// The row exists. No other thread uses its lead or dual, or writes its image or that of the
    /// rows after it.
    #[inline(always)]
    unsafe fn update_dual(&self, y: usize, z: usize, momentum: f32) {
        let (state, pitch, view) = (self.state, self.state.pitch, &self.state.view);
        let row = state.row(y, z);
        // At the far edge a row is its own neighbour, which makes the gradient 0.
        let mut ahead = [row.wrapping_add(1); RANK];
        ahead[1] = state.row((y + 1).min(view.down.len - 1), z);
        ahead[RANK - 1] = state.row(y, (z + 1).min(view.along.len - 1));
        let (rate, momentum) = (self.splat(self.fgp.rate), self.splat(momentum));
        let (last, anisotropic) = ((view.across.len - 1) / LANES * LANES, self.fgp.anisotropic);
        for (columns, rate_across) in [(0..last, rate), (last..last + 1, self.last_rate)] {
            for x in columns.step_by(LANES) {
                // SAFETY: fields are padded to whole vectors, and our caller rules out races. Past its
                // padding, the image is followed by the input, which nobody writes.
                unsafe {
                    let image = self.load(row.add(IMAGE * pitch + x));
                    let mut next = [image; RANK];
                    for axis in 0..RANK {
                        let gradient = image - self.load(ahead[axis].add(IMAGE * pitch + x));
                        let lead = self.load(row.add((LEAD + axis) * pitch + x));
                        next[axis] =
                            gradient.mul_add(if axis == 0 { rate_across } else { rate }, lead);
                    }
                    self.project(&mut next, anisotropic);
                    for (axis, next) in next.into_iter().enumerate() {
                        let lead = row.add((LEAD + axis) * pitch + x);
                        let dual = lead.add(RANK * pitch);
                        Self::store((next - self.load(dual)).mul_add(momentum, next), lead);
                        Self::store(next, dual);
                    }
                }
            }
        }
    }

    /// Onto the unit ball, or the unit cube if anisotropic.
    #[inline(always)]
    fn project(&self, vector: &mut [f32x16<S>; RANK], anisotropic: bool) {
        let one = self.splat(1.0);
        if anisotropic {
            for part in vector {
                *part = part.max(-one).min(one);
            }
            return;
        }
        let mut square = vector[self.axis_at(0)] * vector[self.axis_at(0)];
        for place in 1..RANK {
            let part = vector[self.axis_at(place)];
            square = part.mul_add(part, square);
        }
        let scale = one / square.max(one).sqrt();
        for part in vector {
            *part *= scale;
        }
    }

    #[inline(always)]
    fn splat(&self, value: f32) -> f32x16<S> {
        f32x16::splat(self.simd, value)
    }

    /// # Safety
    /// A vector's worth of floats may be read at `from`.
    #[inline(always)]
    unsafe fn load(&self, from: *const f32) -> f32x16<S> {
        // SAFETY: passed on to our caller.
        f32x16::load_array_ref(self.simd, unsafe { &*from.cast() })
    }

    /// # Safety
    /// A vector's worth of floats may be written at `to`.
    #[inline(always)]
    unsafe fn store(vector: f32x16<S>, to: *mut f32) {
        // SAFETY: passed on to our caller.
        vector.store_array(unsafe { &mut *to.cast() });
    }
}

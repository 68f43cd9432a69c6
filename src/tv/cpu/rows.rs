//! The two halves of an iteration, on one row.

use std::array;

use fearless_simd::{Simd, f32x16, prelude::*};

use super::state::{IMAGE, INPUT, LANES, LEAD, State};
use crate::tv::Job;
use crate::tv::abi::Sums;

pub struct Rows<'a, S: Simd, const RANK: usize> {
    simd: S,
    job: &'a Job<'a>,
    state: &'a State,
    /// The rate across, in a row's last vector: 0 from the far edge on.
    last_rate: f32x16<S>,
}

impl<'a, S: Simd, const RANK: usize> Rows<'a, S, RANK> {
    #[inline(always)]
    pub fn new(simd: S, job: &'a Job, state: &'a State) -> Self {
        let edge = (state.view.across.len - 1) % LANES;
        let last_rate = f32x16::from_fn(simd, |lane| if lane < edge { job.rate } else { 0.0 });
        Self { simd, job, state, last_rate }
    }

    /// Makes the image from the lead. The sums are 0 unless `MEASURE`.
    ///
    /// # Safety
    /// The row exists. No other thread uses its image, or writes its lead or that of the rows
    /// before it.
    #[inline(always)]
    pub unsafe fn update_image<const MEASURE: bool>(&self, y: usize, z: usize) -> Sums {
        let (state, pitch) = (self.state, self.state.pitch);
        let row = state.row(y, z);
        let behind: [_; RANK] = array::from_fn(|axis| match axis {
            0 => row.wrapping_sub(1),
            _ if axis == RANK - 1 && z > 0 => state.row(y, z - 1),
            _ if axis < RANK - 1 && y > 0 => state.row(y - 1, z),
            _ => state.zeros(),
        });
        let (zero, weight) = (self.splat(0.0), self.splat(-self.job.lambda));
        let nonnegative = self.job.nonnegative;
        let (mut change, mut norm) = (zero, zero);
        for x in (0..state.view.across.len).step_by(LANES) {
            // SAFETY: fields are padded to whole vectors, and our caller rules out races.
            unsafe {
                // Adding to -0 changes no bits, so the compiler leaves that first addition out.
                let mut divergence = self.splat(-0.0);
                for (axis, behind) in behind.into_iter().enumerate() {
                    let lead = (LEAD + axis) * pitch + x;
                    divergence += self.load(row.add(lead)) - self.load(behind.add(lead));
                }
                let image = divergence.mul_add(weight, self.load(row.add(INPUT * pitch + x)));
                let image =
                    if nonnegative { image.simd_lt(zero).select(zero, image) } else { image };
                if MEASURE {
                    let step = image - self.load(row.add(IMAGE * pitch + x));
                    (change, norm) = (step.mul_add(step, change), image.mul_add(image, norm));
                }
                Self::store(image, row.add(IMAGE * pitch + x));
            }
        }
        Sums { change: change.reduce_sum().into(), image: norm.reduce_sum().into() }
    }

    /// Steps along the image's gradient, projects, and extrapolates.
    ///
    /// # Safety
    /// The row exists. No other thread uses its lead or dual, or writes its image or that of the
    /// rows after it.
    #[inline(always)]
    pub unsafe fn update_dual(&self, y: usize, z: usize, momentum: f32) {
        let (state, pitch, view) = (self.state, self.state.pitch, &self.state.view);
        let row = state.row(y, z);
        // At the far edge a row is its own neighbour, which makes the gradient 0.
        let ahead: [_; RANK] = array::from_fn(|axis| match axis {
            0 => row.wrapping_add(1),
            _ if axis == RANK - 1 => state.row(y, (z + 1).min(view.along.len - 1)),
            _ => state.row((y + 1).min(view.down.len - 1), z),
        });
        let (rate, momentum) = (self.splat(self.job.rate), self.splat(momentum));
        let (last, anisotropic) = ((view.across.len - 1) / LANES * LANES, self.job.anisotropic);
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
        let mut square = vector[0] * vector[0];
        for part in &vector[1..] {
            square = part.mul_add(*part, square);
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

//! Directional total variation (Ehrhardt and Betcke, 2016): FGP, in which `steer` takes from a vector
//! its part along the gradient of a reference image. So an edge that the reference has too is cheap.
//!
//! ```text
//! image = input - lambda * divergence(lead)
//! next  = project(lead - rate * steer(gradient(image)))
//! lead  = steer(next + momentum * (next - dual));  dual = next
//! ```
//!
//! The reference is the guide, and is black past its far edges.

mod abi;

pub use abi::Directional;

use fearless_simd::{Simd, prelude::*};

use super::terms::{Ball, MOMENTUM, at_least, dual_rate, floor_for, reciprocal, require_weights};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, INPUT, Site, Vector, sum_over_axes};
use crate::stencil::{Field, Pointwise, Sequence, Stage, Stencil};

static STENCIL: Stencil = Stencil {
    is_guided: true,
    ..Stencil::pointwise(
        &[Field::Vector; 2],
        abi::REACH,
        &[Stage::BEHIND.making_image(), Stage::AHEAD],
        [abi::PASS_2D, abi::PASS_3D],
    )
};
// The image is not carried, so a check needs the iteration before it in its own pass.
const _: () = assert!(abi::PASS_2D > 1 && abi::PASS_3D > 1);
const LEAD: usize = FIRST_FIELD;
/// Beside lambda, a smaller eta is taken to be negligible, and not to tell the reference's unit.
const LEAST_UNIT: f32 = 1e-6;

#[inline(always)]
fn steer<S: Simd, const RANK: usize>(
    vector: &mut [Vector<S>; RANK],
    normal: &[Vector<S>; RANK],
    per_square: Vector<S>,
) {
    let mut along = vector[0] * normal[0];
    for axis in 1..RANK {
        along = vector[axis].mul_add(normal[axis], along);
    }
    for axis in 0..RANK {
        vector[axis] = normal[axis].mul_add(-along * per_square, vector[axis]);
    }
}

impl Directional {
    pub fn new(
        lambda: f32,
        eta: f32,
        anisotropic: bool,
        nonnegative: bool,
        rank: usize,
    ) -> Result<Self> {
        require_weights(&[("lambda", lambda), ("eta", eta)])?;
        let per_unit = reciprocal(eta.max(LEAST_UNIT * lambda));
        Ok(Self {
            lambda,
            rate: dual_rate(if rank == 2 { 8.0 } else { 26.0 }, lambda),
            floor: floor_for(nonnegative),
            ball: Ball::new(1.0, anisotropic),
            per_unit,
            eta_squared: (eta * per_unit).powi(2).max(1e-20),
        })
    }
}

impl Pointwise for Directional {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn sequence(&self) -> Sequence {
        MOMENTUM
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::dtv
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        if STAGE == 0 {
            let divergence = sum_over_axes!(at, axis => at.backward(LEAD + axis, axis));
            at.set(
                IMAGE,
                at_least(at.splat(self.floor), divergence.mul_add(-self.lambda, at.get(INPUT))),
            );
        } else if STAGE == 1 {
            let (zero, guide, dual) = (at.splat(0.0), at.guide, LEAD + RANK);
            let (mut normal, mut next, mut square) =
                ([zero; RANK], [zero; RANK], at.splat(self.eta_squared));
            for axis in 0..RANK {
                normal[axis] = (at.ahead_or(zero, guide, axis) - at.get(guide)) * self.per_unit;
                square = normal[axis].mul_add(normal[axis], square);
                next[axis] = at.forward(IMAGE, axis) * -self.rate;
            }
            let per_square = 1.0 / square;
            steer(&mut next, &normal, per_square);
            for (axis, part) in next.iter_mut().enumerate() {
                *part += at.get(LEAD + axis);
            }
            self.ball.project(at.simd, &mut next, RANK);
            let mut lead = next;
            for (axis, part) in lead.iter_mut().enumerate() {
                *part = (*part - at.get(dual + axis)).mul_add(at.factor, *part);
            }
            steer(&mut lead, &normal, per_square);
            for axis in 0..RANK {
                at.set(LEAD + axis, lead[axis]);
                at.set(dual + axis, next[axis]);
            }
        }
    }
}

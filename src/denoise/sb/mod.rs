//! Total variation by split Bregman iteration (Goldstein and Osher, 2009). Each iteration is
//!
//! ```text
//! sum     = gradient(image) + bregman, or 0 in the first iteration
//! bregman = project(sum), onto a radius of lambda / 2
//! source  = input + 2 * divergence(2 * bregman - sum)
//! image   = (source + 2 * Σ neighbours) / (1 + 4 * axes), twice
//! ```
//!
//! with mirrored edges. The stop rule sees the second of those Jacobi sweeps alone.
//!
//! A volume waits for memory on the CPU, so there the state is kept small. It has `sum` and the
//! projection's scale for `bregman`, and `source` takes the image's place between the sweeps.

mod abi;

pub use abi::SplitBregman;

use fearless_simd::{Simd, prelude::*};

use super::terms::{Ball, require_weights};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, INPUT, Site, Vector, sum_over_axes};
use crate::stencil::{Field, Pointwise, Sequence, Stage, Stencil};

static STENCIL: Stencil = Stencil {
    scratch: &[Field::Scalar; 2],
    reports: true,
    ..Stencil::pointwise(
        &[Field::Image, Field::Vector],
        abi::REACH,
        &[Stage::AROUND, Stage::AROUND, Stage::AROUND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};
const SUM: usize = FIRST_FIELD;

#[inline(always)]
fn sweep<S: Simd, const RANK: usize>(neighbours: Vector<S>, source: Vector<S>) -> Vector<S> {
    neighbours.mul_add(2.0, source) * (1.0 / (1 + 4 * RANK) as f32)
}

impl SplitBregman {
    pub fn new(lambda: f32, anisotropic: bool) -> Result<Self> {
        require_weights(&[("lambda", lambda)])?;
        Ok(Self { ball: Ball::new(lambda / 2.0, anisotropic) })
    }

    /// A component of `2 * bregman - sum`.
    #[inline(always)]
    fn gap<S: Simd>(&self, sum: Vector<S>, scale: Vector<S>) -> Vector<S> {
        self.ball.project_part(sum, scale).mul_add(2.0, -sum)
    }
}

impl Pointwise for SplitBregman {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn sequence(&self) -> Sequence {
        Sequence { next: |_| 1.0, ..Sequence::constant(0.0) }
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::sb
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        let [scale, swept] = [SUM + RANK, SUM + RANK + 1];
        if STAGE == 0 {
            let mut sum = [at.get(IMAGE); RANK];
            for (axis, part) in sum.iter_mut().enumerate() {
                let bregman = self.ball.project_part(at.get(SUM + axis), at.get(scale));
                *part = (at.mirrored(IMAGE, axis)[1] - *part).mul_add(at.factor, bregman);
            }
            // Here, because the next stage overwrites the image.
            at.set(swept, at.sum_around(IMAGE));
            at.set(scale, self.ball.scale(at.simd, &sum, RANK));
            for (axis, part) in sum.into_iter().enumerate() {
                at.set(SUM + axis, part);
            }
        } else if STAGE == 1 {
            let divergence = sum_over_axes!(at, axis => {
                let behind = self.gap(at.mirrored(SUM + axis, axis)[0], at.mirrored(scale, axis)[0]);
                self.gap(at.get(SUM + axis), at.get(scale)) - behind
            });
            let source = divergence.mul_add(2.0, at.get(INPUT));
            at.set(swept, sweep::<S, RANK>(at.get(swept), source));
            at.set(IMAGE, source);
        } else {
            let image = sweep::<S, RANK>(at.sum_around(swept), at.get(IMAGE));
            at.set(IMAGE, image);
            at.report(at.get(swept), image);
        }
    }
}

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
    scratch: &[Field::Vector, Field::Scalar, Field::Scalar],
    reports: true,
    ..Stencil::pointwise(
        &[Field::Image, Field::Vector],
        abi::REACH,
        &[Stage::AROUND, Stage::AROUND, Stage::AROUND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};

#[inline(always)]
fn sweep<S: Simd, const RANK: usize>(
    at: &Site<S, RANK>,
    image: usize,
    source: Vector<S>,
) -> Vector<S> {
    at.sum_around(image).mul_add(2.0, source) * (1.0 / (1 + 4 * RANK) as f32)
}

impl SplitBregman {
    pub fn new(lambda: f32, anisotropic: bool) -> Result<Self> {
        require_weights(&[("lambda", lambda)])?;
        Ok(Self { ball: Ball::new(lambda / 2.0, anisotropic) })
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
        let [bregman, gap, source] = [FIRST_FIELD, FIRST_FIELD + RANK, FIRST_FIELD + 2 * RANK];
        let swept = source + 1;
        if STAGE == 0 {
            let mut sum = [at.get(IMAGE); RANK];
            for (axis, part) in sum.iter_mut().enumerate() {
                *part = (at.mirrored(IMAGE, axis)[1] - *part)
                    .mul_add(at.factor, at.get(bregman + axis));
            }
            let mut projected = sum;
            self.ball.project(at.simd, &mut projected, RANK);
            for axis in 0..RANK {
                at.set(bregman + axis, projected[axis]);
                at.set(gap + axis, projected[axis].mul_add(2.0, -sum[axis]));
            }
        } else if STAGE == 1 {
            let divergence = sum_over_axes!(at, axis => at.backward_mirrored(gap + axis, axis));
            let value = divergence.mul_add(2.0, at.get(INPUT));
            at.set(swept, sweep(at, IMAGE, value));
            at.set(source, value);
        } else {
            let image = sweep(at, swept, at.get(source));
            at.set(IMAGE, image);
            at.report(at.get(swept), image);
        }
    }
}

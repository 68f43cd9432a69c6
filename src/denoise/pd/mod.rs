//! Total variation by the primal-dual method (Chambolle and Pock, 2011), with a primal step of
//! lambda / 10. Each iteration is
//!
//! ```text
//! dual  = project(dual + dual_step * gradient(image))
//! old   = max(image, floor)
//! new   = old + (lambda * divergence(dual) + input - old) / 11
//! image = 2 * new - old
//! ```
//!
//! The stop rule compares `new` with `old`, and a run that it ends gives `new`.

mod abi;

pub use abi::PrimalDual;

use fearless_simd::{Simd, prelude::*};

use super::terms::{Ball, at_least, dual_rate, floor_for, require_positive, require_weights};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::{CHECK_EVERY, March};
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, INPUT, Site, sum_over_axes};
use crate::stencil::{Field, Pointwise, Sequence, Stage, Stencil};

/// The mirror makes the last plane's dual look behind.
const STAGES: [Stage; 3] = [
    Stage::AROUND,
    Stage::AROUND.making_image(),
    Stage { behind: 0, ahead: 0, makes_image: false },
];
const PLAIN: Stencil = Stencil {
    reports: true,
    ..Stencil::pointwise(
        &[Field::Image, Field::Vector],
        abi::REACH,
        STAGES.split_at(2).0,
        [abi::PASS_2D, abi::PASS_3D],
    )
};
const RESETTING: Stencil = Stencil { stages: &STAGES, scratch: &[Field::Scalar], ..PLAIN };
const DUAL: usize = FIRST_FIELD;

#[derive(Clone, Copy)]
pub struct Parameters {
    pub lambda: f32,
    pub lipschitz: f32,
    pub anisotropic: bool,
    pub nonnegative: bool,
    /// Each fifth iteration leaves `new - old` in the dual's x component.
    pub checks_reset_dual: bool,
}

impl PrimalDual {
    pub fn new(parameters: Parameters) -> Result<Self> {
        let Parameters { lambda, lipschitz, anisotropic, nonnegative, checks_reset_dual } =
            parameters;
        require_weights(&[("lambda", lambda)])?;
        require_positive("lipschitz", lipschitz)?;
        let (dual_step, ball) =
            (dual_rate(0.1 * f64::from(lipschitz), lambda), Ball::new(1.0, anisotropic));
        Ok(Self { lambda, dual_step, floor: floor_for(nonnegative), ball, checks_reset_dual })
    }
}

impl Pointwise for PrimalDual {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        if self.checks_reset_dual { &RESETTING } else { &PLAIN }
    }

    fn sequence(&self) -> Sequence {
        let factor = |since_check, _| f64::from(since_check == 0.0);
        let checks = Sequence { term: 0.0, next: |term| (term + 1.0) % CHECK_EVERY as f64, factor };
        if self.checks_reset_dual { checks } else { Sequence::constant(0.0) }
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::pd
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        let image = at.get(IMAGE);
        if STAGE == 0 {
            let mut dual = [image; RANK];
            for (axis, part) in dual.iter_mut().enumerate() {
                *part = (at.mirrored(IMAGE, axis)[1] - image)
                    .mul_add(self.dual_step, at.get(DUAL + axis));
            }
            self.ball.project(at.simd, &mut dual, RANK);
            for (axis, part) in dual.into_iter().enumerate() {
                at.set(DUAL + axis, part);
            }
        } else if STAGE == 1 {
            let divergence = sum_over_axes!(at, axis => at.backward(DUAL + axis, axis));
            let old = at_least(at.splat(self.floor), image);
            let change = divergence.mul_add(self.lambda, at.get(INPUT) - old) * abi::RELAXATION;
            at.set(IMAGE, change.mul_add(2.0, old));
            at.report(old, old + change);
            if at.factor != 0.0 {
                at.set(DUAL + RANK, change);
            }
        } else if at.factor != 0.0 {
            at.set(DUAL, at.get(DUAL + RANK));
        }
    }
}

//! ROF's flow together with the fourth-order one of Lysaker, Lundervold and Tai (2003):
//!
//! ```text
//! bend   = sign(second difference of the image), on each axis
//! image += time_step * (lambda_rof * divergence(normal) - lambda_llt * Σ second(bend) + input - image)
//! ```

mod abi;

pub use abi::Llt;

use fearless_simd::{Simd, prelude::*};

use super::terms::{require_weights, set_normal, step_image};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, Site, sum_over_axes};
use crate::stencil::{Field, Pointwise, Stage, Stencil};

static STENCIL: Stencil = Stencil {
    scratch: &[Field::Vector; 2],
    ..Stencil::pointwise(
        &[Field::Image],
        abi::REACH,
        &[Stage::AROUND, Stage::AROUND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};

impl Llt {
    pub fn new(lambda_rof: f32, lambda_llt: f32, time_step: f32) -> Result<Self> {
        require_weights(&[
            ("lambda", lambda_rof),
            ("lambda_llt", lambda_llt),
            ("time_step", time_step),
        ])?;
        Ok(Self { lambda_rof, lambda_llt, time_step })
    }
}

impl Pointwise for Llt {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::llt
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        let (normal, bend) = (FIRST_FIELD, FIRST_FIELD + RANK);
        if STAGE == 0 {
            set_normal(at, normal, abi::FLOOR);
            for axis in 0..RANK {
                let second = at.second(IMAGE, axis);
                at.set(bend + axis, second / (second.abs() + abi::FLOOR));
            }
        } else if STAGE == 1 {
            let curvature = sum_over_axes!(at, axis => at.backward_mirrored(normal + axis, axis));
            let fourth = sum_over_axes!(at, axis => at.second(bend + axis, axis));
            let flow = curvature.mul_add(self.lambda_rof, fourth * -self.lambda_llt);
            step_image(at, self.time_step, at.splat(1.0), flow);
        }
    }
}

//! Total variation by gradient descent (Rudin, Osher and Fatemi, 1992). Each iteration is
//!
//! ```text
//! normal = gradient(image) / |gradient(image)|
//! image += time_step * (lambda * weight * divergence(normal) + input - image)
//! ```
//!
//! with mirrored edges. The weights are the guide, or else 1.

mod abi;

pub use abi::Rof;

use fearless_simd::Simd;

use super::terms::{require_weights, set_normal, step_image};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, Site, sum_over_axes};
use crate::stencil::{Field, Pointwise, Stage, Stencil};

/// The mirror makes the first plane reach one further.
const PLAIN: Stencil = Stencil {
    scratch: &[Field::Vector],
    ..Stencil::pointwise(
        &[Field::Image],
        abi::REACH + 1,
        &[Stage::AROUND, Stage::AROUND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};
const WEIGHTED: Stencil = Stencil { is_guided: true, ..PLAIN };
const NORMAL: usize = FIRST_FIELD;

impl Rof {
    pub fn new(lambda: f32, time_step: f32, is_weighted: bool) -> Result<Self> {
        require_weights(&[("lambda", lambda), ("time_step", time_step)])?;
        Ok(Self { lambda, time_step, is_weighted })
    }
}

impl Pointwise for Rof {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        if self.is_weighted { &WEIGHTED } else { &PLAIN }
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        if self.is_weighted { abi::rof_weighted } else { abi::rof }
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        if STAGE == 0 {
            set_normal(at, NORMAL, abi::FLOOR);
        } else if STAGE == 1 {
            let weight = if self.is_weighted { at.get(at.guide) } else { at.splat(1.0) };
            let curvature = sum_over_axes!(at, axis => at.backward_mirrored(NORMAL + axis, axis));
            step_image(at, self.time_step, weight * self.lambda, curvature);
        }
    }
}

//! Nonlinear diffusion (Perona and Malik, 1990), held back by the input. Each iteration is
//!
//! ```text
//! image += time_step * (lambda * Σ flux(neighbour - image) + input - image)
//! ```
//!
//! over the two neighbours on each axis. The penalty decides how the flux falls off at an edge.

mod abi;

pub use abi::Diffusion;

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::{Simd, prelude::*};

use super::terms::{reciprocal, require_weights, step_image};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, Site, Vector, sum_over_axes};
use crate::stencil::{Field, Pointwise, Stage, Stencil};

use abi::Falloff;

static STENCIL: Stencil = Stencil {
    scratch: &[Field::Vector],
    ..Stencil::pointwise(
        &[Field::Image],
        abi::REACH,
        &[Stage::AHEAD, Stage::BEHIND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};
const FLUX: usize = FIRST_FIELD;

#[derive(Clone, Copy)]
pub enum Penalty {
    Huber,
    PeronaMalik,
    Tukey,
    TruncatedLinear,
    TruncatedHuber,
}

impl Diffusion {
    /// With a `sigma` of 0, diffusion is linear whatever the penalty.
    pub fn new(penalty: Penalty, lambda: f32, sigma: f32, time_step: f32) -> Result<Self> {
        require_weights(&[("lambda", lambda), ("sigma", sigma), ("time_step", time_step)])?;
        let (edge, never) = (sigma * FRAC_1_SQRT_2, f32::INFINITY);
        let linear = Self {
            falloff: Falloff::Clipped,
            lambda,
            time_step,
            per_edge: 1.0,
            most: never,
            cutoff: never,
        };
        let huber = Self { per_edge: reciprocal(edge), most: 1.0, ..linear };
        Ok(match penalty {
            _ if sigma == 0.0 => linear,
            Penalty::Huber => huber,
            Penalty::PeronaMalik => Self { falloff: Falloff::PeronaMalik, ..huber },
            Penalty::Tukey => Self { falloff: Falloff::Tukey, ..huber },
            Penalty::TruncatedLinear => Self { cutoff: edge, ..linear },
            Penalty::TruncatedHuber => Self { cutoff: 2.0 * edge, ..huber },
        })
    }

    #[inline(always)]
    fn flux<S: Simd>(&self, zero: Vector<S>, difference: Vector<S>) -> Vector<S> {
        let ratio = difference * self.per_edge;
        let weight = ratio.mul_add(-ratio, 1.0).max(zero);
        match self.falloff {
            Falloff::Clipped => difference
                .abs()
                .simd_gt(self.cutoff)
                .select(zero, ratio.max(-self.most).min(self.most)),
            Falloff::PeronaMalik => difference / ratio.mul_add(ratio, 1.0),
            Falloff::Tukey => difference * weight * weight,
        }
    }
}

impl Pointwise for Diffusion {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        match self.falloff {
            Falloff::Clipped => abi::ndf_clipped,
            Falloff::PeronaMalik => abi::ndf_perona_malik,
            Falloff::Tukey => abi::ndf_tukey,
        }
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        if STAGE == 0 {
            for axis in 0..RANK {
                at.set(FLUX + axis, self.flux(at.splat(0.0), at.forward(IMAGE, axis)));
            }
        } else if STAGE == 1 {
            // At an edge, the mirror makes the one neighbour count twice.
            let inflow = sum_over_axes!(at, axis => {
                let once = at.backward(FLUX + axis, axis);
                at.is_at_an_edge(axis).select(once + once, once)
            });
            step_image(at, self.time_step, at.splat(self.lambda), inflow);
        }
    }
}

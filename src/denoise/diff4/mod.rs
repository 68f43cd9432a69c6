//! Anisotropic fourth-order diffusion (Hajiaboli, 2011). With the image's second derivatives
//! `along` and `across` its gradient, each iteration is
//!
//! ```text
//! c      = 1 / (1 + |gradient|² / sigma²)
//! image += time_step * (-lambda * laplacian(c² * along + c * across) + input - image)
//! ```

mod abi;

pub use abi::FourthOrder;

use fearless_simd::{Simd, prelude::*};

use super::terms::{reciprocal, require_weights, step_image};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, Site, Vector};
use crate::stencil::{Field, Pointwise, Stage, Stencil};

static STENCIL: Stencil = Stencil {
    scratch: &[Field::Scalar],
    ..Stencil::pointwise(
        &[Field::Image],
        abi::REACH,
        &[Stage::AROUND, Stage::AROUND.making_image()],
        [abi::PASS_2D, abi::PASS_3D],
    )
};
const WEIGHTED: usize = FIRST_FIELD;

impl FourthOrder {
    pub fn new(lambda: f32, sigma: f32, time_step: f32) -> Result<Self> {
        require_weights(&[("lambda", lambda), ("sigma", sigma), ("time_step", time_step)])?;
        let per_sigma_squared = reciprocal(f64::from(sigma).powi(2));
        Ok(Self { lambda: if sigma > 0.0 { lambda } else { 0.0 }, time_step, per_sigma_squared })
    }

    #[inline(always)]
    fn weighted_laplacian<S: Simd, const RANK: usize>(&self, at: &Site<S, RANK>) -> Vector<S> {
        let zero = at.splat(-0.0);
        let (mut square, mut laplacian, mut along, mut slopes) = (zero, zero, zero, [zero; RANK]);
        for axis in 0..RANK {
            let ([behind, ahead], bend) = (at.mirrored(IMAGE, axis), at.second(IMAGE, axis));
            let slope = (ahead - behind) * 0.5;
            let mut row = slope * bend;
            for (other, slope) in slopes[..axis].iter().enumerate() {
                row = slope.mul_add(at.mixed(IMAGE, other, axis) * 0.5, row);
            }
            (square, along) = (slope.mul_add(slope, square), slope.mul_add(row, along));
            (laplacian, slopes[axis]) = (laplacian + bend, slope);
        }
        let across = square.mul_add(laplacian, -along);
        let conductance = 1.0 / square.mul_add(self.per_sigma_squared, 1.0);
        conductance * conductance.mul_add(along, across) / square.max(abi::FLOOR)
    }
}

impl Pointwise for FourthOrder {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::diff4
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        if STAGE == 0 {
            at.set(WEIGHTED, self.weighted_laplacian(at));
        } else if STAGE == 1 {
            let laplacian = at.get(WEIGHTED).mul_add(-2.0 * RANK as f32, at.sum_around(WEIGHTED));
            step_image(at, self.time_step, at.splat(-self.lambda), laplacian);
        }
    }
}

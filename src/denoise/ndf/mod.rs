//! Nonlinear diffusion (Perona and Malik, 1990), held back by the input. Each iteration is
//!
//! ```text
//! image += time_step * (lambda * Σ flux(neighbour - image) + input - image)
//! ```
//!
//! over the two neighbours on each axis. The penalty decides how the flux falls off at an edge.

mod abi;

pub use abi::Penalty;

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::{Simd, prelude::*};

use crate::error::Result;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, INPUT, Pointwise, Region, Site, Vector};
use crate::stencil::cuda::Launch;
use crate::stencil::{Field, Method, Passes, Stage, Stencil};
pub use abi::Diffusion;
use abi::DiffusionPass;

static STENCIL: Stencil = Stencil {
    fields: &[Field::Image],
    reach: 1,
    transposes: false,
    // The next image waits in a scratch field until the neighbours have read the old one.
    stages: &[
        Stage { behind: 1, ahead: 1, makes_image: false },
        Stage { behind: 1, ahead: 1, makes_image: true },
    ],
    scratch_fields: 1,
    passes: Passes::MARCH,
};
const NEXT: usize = FIRST_FIELD;

impl Diffusion {
    /// With a `sigma` of 0, diffusion is linear whatever the penalty.
    pub fn new(
        penalty: Penalty,
        lambda: f32,
        sigma: f32,
        time_step: f32,
        iterations: usize,
    ) -> Result<Self> {
        for (name, value) in [("lambda", lambda), ("sigma", sigma), ("time_step", time_step)] {
            require!(
                value >= 0.0 && value.is_finite(),
                "{name} is {value}, but must be finite and not negative"
            );
        }
        if iterations == 0 {
            let penalty = Penalty::TruncatedLinear;
            return Ok(Self {
                penalty,
                lambda: 0.0,
                time_step: 0.0,
                edge: 0.0,
                per_edge: 0.0,
                only_copies: true,
            });
        }
        let (penalty, edge) =
            (if sigma == 0.0 { Penalty::Linear } else { penalty }, sigma * FRAC_1_SQRT_2);
        Ok(Self {
            penalty,
            lambda,
            time_step,
            edge,
            per_edge: edge.recip().min(f32::MAX),
            only_copies: false,
        })
    }

    #[inline(always)]
    fn flux<S: Simd>(&self, simd: S, difference: Vector<S>) -> Vector<S> {
        let (ratio, zero) = (difference * self.per_edge, Vector::splat(simd, 0.0));
        let (clipped, size) = (ratio.max(-1.0).min(1.0), difference.abs());
        let weight = (1.0 - ratio * ratio).max(zero);
        match self.penalty {
            Penalty::Linear => difference,
            Penalty::Huber => clipped,
            Penalty::PeronaMalik => difference / ratio.mul_add(ratio, 1.0),
            Penalty::Tukey => difference * weight * weight,
            Penalty::TruncatedLinear => size.simd_le(self.edge).select(difference, zero),
            Penalty::TruncatedHuber => size.simd_le(2.0 * self.edge).select(clipped, zero),
        }
    }
}

impl Pointwise for Diffusion {
    #[inline(always)]
    fn update<S: Simd, const RANK: usize>(&self, stage: usize, at: &Site<S, RANK>) {
        if stage == 1 {
            return at.set(IMAGE, at.get(NEXT));
        }
        let (value, mut inflow) = (at.get(IMAGE), Vector::splat(at.simd, 0.0));
        for axis in 0..RANK {
            let [behind, ahead] = at.neighbours(IMAGE, axis);
            inflow += self.flux(at.simd, behind - value) + self.flux(at.simd, ahead - value);
        }
        let force = inflow.mul_add(self.lambda, at.get(INPUT) - value);
        at.set(NEXT, force.mul_add(self.time_step, value));
    }
}

impl Method for Diffusion {
    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn only_copies(&self) -> bool {
        self.only_copies
    }

    fn advance_on_cpu(&self, region: &Region) -> Result<()> {
        region.update_sites(self)
    }

    fn advance_on_gpu(&self, launch: &Launch) -> Result<()> {
        launch.march(abi::ndf_march, |pass| DiffusionPass { pass, method: *self })
    }
}

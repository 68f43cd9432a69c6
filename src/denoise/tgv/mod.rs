//! Total generalised variation of second order (Bredies, Kunisch and Pock, 2010), by primal-dual
//! steps. Beside the image it finds a slope, a vector for each pixel. Each iteration is
//!
//! ```text
//! dual   = project(dual + step * (gradient(image) - slope)), onto a radius of alpha1
//! matrix = project(matrix + step * symmetric gradient(slope)), onto a radius of alpha0
//! image += image_step * (lambda * divergence(dual) + input - image)
//! slope += 2 * step * (dual + divergence(matrix))
//! ```
//!
//! Image and slope are the extrapolated ones: the plain ones are not kept.

mod abi;

pub use abi::Tgv;

use fearless_simd::{Simd, prelude::*};

use super::terms::{Ball, require_positive, require_weights, step_image};
use crate::cuda::Kernel;
use crate::error::Result;
use crate::stencil::abi::March;
use crate::stencil::cpu::{FIRST_FIELD, IMAGE, Site, sum_over_axes};
use crate::stencil::{Field, Pointwise, Stage, Stencil};

static STENCIL: Stencil = Stencil::pointwise(
    &[Field::Image, Field::Vector, Field::Vector, Field::Vector, Field::Pairs],
    abi::REACH,
    &[Stage::AHEAD, Stage::BEHIND.making_image()],
    [abi::PASS_2D, abi::PASS_3D],
);
const SLOPE: usize = FIRST_FIELD;

/// Of a symmetric matrix, whose diagonal comes first.
#[inline(always)]
fn entry(rank: usize, row: usize, column: usize) -> usize {
    if row == column { row } else { rank + row + column - 1 }
}

impl Tgv {
    pub fn new(lambda: f32, alpha1: f32, alpha0: f32, lipschitz: f32) -> Result<Self> {
        require_weights(&[("lambda", lambda), ("alpha1", alpha1), ("alpha0", alpha0)])?;
        require_positive("lipschitz", lipschitz)?;
        let step = lipschitz.sqrt().recip();
        let (first_order, second_order) = (Ball::new(alpha1, false), Ball::new(alpha0, false));
        Ok(Self {
            lambda,
            step,
            image_step: 2.0 * step / (lambda + step),
            first_order,
            second_order,
        })
    }
}

impl Pointwise for Tgv {
    const REACH: usize = abi::REACH;
    const PREFETCH_3D: usize = abi::PREFETCH_3D;

    fn stencil(&self) -> &'static Stencil {
        &STENCIL
    }

    fn kernels(&self) -> &'static [Kernel<March<Self>>] {
        abi::tgv
    }

    #[inline(always)]
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &Site<S, RANK>) {
        let (dual, matrix) = (SLOPE + RANK, SLOPE + 2 * RANK);
        if STAGE == 0 {
            let (mut vector, mut entries) = ([at.splat(0.0); RANK], [at.splat(0.0); 6]);
            let entries = &mut entries[..RANK * (RANK + 1) / 2];
            for row in 0..RANK {
                vector[row] = (at.forward(IMAGE, row) - at.get(SLOPE + row))
                    .mul_add(self.step, at.get(dual + row));
                entries[row] =
                    at.forward(SLOPE + row, row).mul_add(self.step, at.get(matrix + row));
                for column in 0..row {
                    let shear = at.forward(SLOPE + row, column) + at.forward(SLOPE + column, row);
                    let index = entry(RANK, row, column);
                    entries[index] = shear.mul_add(self.step / 2.0, at.get(matrix + index));
                }
            }
            self.first_order.project(at.simd, &mut vector, RANK);
            self.second_order.project(at.simd, entries, RANK);
            for (index, part) in vector.into_iter().enumerate() {
                at.set(dual + index, part);
            }
            for (index, part) in entries.iter().enumerate() {
                at.set(matrix + index, *part);
            }
        } else if STAGE == 1 {
            let divergence = sum_over_axes!(at, axis => at.backward_closed(dual + axis, axis));
            step_image(at, self.image_step, at.splat(self.lambda), divergence);
            for row in 0..RANK {
                let of_row = sum_over_axes!(at, axis => at.backward_closed(matrix + entry(RANK, row, axis), axis));
                at.set(
                    SLOPE + row,
                    (at.get(dual + row) + of_row).mul_add(2.0 * self.step, at.get(SLOPE + row)),
                );
            }
        }
    }
}

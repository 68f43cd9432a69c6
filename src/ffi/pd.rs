//! Total variation by the primal-dual method.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::fgp::Fgp;
use crate::denoise::pd::{Parameters, PrimalDual};
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_pd_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the total variation, in the image's own units. Default: 0.04.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 100.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// As in `recore_tv_options`. Default: 0.
    pub anisotropic: i32,
    /// Not 0: each iteration starts from an image clamped at 0. The result can still dip below.
    /// Default: 0.
    pub nonnegative: i32,
    /// Not 0: each check of the tolerance overwrites the dual's x component with the image's
    /// change, as CCPi's GPU library does. Default: 0.
    pub checks_reset_dual: i32,
    /// The dual step is 10 / (lipschitz * lambda). It converges from 4 * axes up. Default: 12.
    pub lipschitz: f32,
}

impl Default for recore_pd_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 100,
            anisotropic: 0,
            nonnegative: 0,
            checks_reset_dual: 0,
            lipschitz: 12.0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_pd_options {
    const FIRST_SIZE: usize = 88;
}

impl Denoiser for recore_pd_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        let nonnegative = self.nonnegative != 0;
        let method = PrimalDual::new(Parameters {
            lambda: self.lambda,
            lipschitz: self.lipschitz,
            anisotropic: self.anisotropic != 0,
            nonnegative,
            checks_reset_dual: self.checks_reset_dual != 0 && self.tolerance != 0.0,
        })?;
        Ok(if self.lambda == 0.0 { Box::new(Fgp::copying(nonnegative)) } else { Box::new(method) })
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_pd_defaults(
    options: *mut recore_pd_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_pd_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Total variation by the primal-dual method (Chambolle and Pock).
/// The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_pd_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_pd_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_pd_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_pd_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_pd_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_pd_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

//! Total generalised variation.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::tgv::Tgv;
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_tgv_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of both terms. Default: 0.04.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 300.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// Times lambda, the weight of the first-order term in the image's own units. Default: 1.
    pub alpha1: f32,
    /// The same for the second-order term. Default: 2.
    pub alpha0: f32,
    /// Each step is 1 / sqrt(lipschitz). Default: 12.
    pub lipschitz: f32,
    /// Not used yet. Leave it 0.
    pub reserved: i32,
}

impl Default for recore_tgv_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 300,
            alpha1: 1.0,
            alpha0: 2.0,
            lipschitz: 12.0,
            reserved: 0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_tgv_options {
    const FIRST_SIZE: usize = 88;
}

impl Denoiser for recore_tgv_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        Ok(Box::new(Tgv::new(self.lambda, self.alpha1, self.alpha0, self.lipschitz)?))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tgv_defaults(
    options: *mut recore_tgv_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tgv_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Total generalised variation (Bredies, Kunisch and Pock), which keeps ramps as well as edges.
/// The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tgv_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_tgv_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tgv_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tgv_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_tgv_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tgv_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

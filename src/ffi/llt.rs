//! LLT-ROF.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::llt::Llt;
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_llt_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the total variation, in the image's own units. Default: 0.03.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 600.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// The weight of the second differences. Default: 0.01.
    pub lambda_llt: f32,
    /// As in `recore_rof_options`. Default: 0.005.
    pub time_step: f32,
}

impl Default for recore_llt_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.03,
            iterations: 600,
            lambda_llt: 0.01,
            time_step: 0.005,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_llt_options {
    const FIRST_SIZE: usize = 80;
}

impl Denoiser for recore_llt_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        Ok(Box::new(Llt::new(self.lambda, self.lambda_llt, self.time_step)?))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_llt_defaults(
    options: *mut recore_llt_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_llt_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Total variation with a second-order term (Lysaker, Lundervold and Tai), by explicit steps.
/// The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_llt_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_llt_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_llt_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_llt_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_llt_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_llt_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

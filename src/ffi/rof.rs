//! Total variation by gradient descent.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::rof::Rof;
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_rof_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the total variation, in the image's own units. Default: 0.04.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 300.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// Multiplies lambda, pixel by pixel. It has the input's shape, and like the input it is not
    /// checked. Default: null, for ones.
    pub weights: *const f32,
    /// The run should last for 3 / time_step iterations. Flat parts keep a ripple of about
    /// 4 * lambda * time_step. Default: 0.01.
    pub time_step: f32,
    /// Not used yet. Leave it 0.
    pub reserved: i32,
}

impl Default for recore_rof_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 300,
            weights: std::ptr::null(),
            time_step: 0.01,
            reserved: 0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_rof_options {
    const FIRST_SIZE: usize = 88;
}

impl Denoiser for recore_rof_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        Ok(Box::new(Rof::new(self.lambda, self.time_step, !self.weights.is_null())?))
    }

    fn guide(&self) -> Option<(&'static str, *const f32)> {
        (!self.weights.is_null()).then_some(("weights", self.weights))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_rof_defaults(
    options: *mut recore_rof_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_rof_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Total variation by explicit steps (Rudin, Osher and Fatemi).
/// The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_rof_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_rof_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_rof_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_rof_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_rof_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_rof_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

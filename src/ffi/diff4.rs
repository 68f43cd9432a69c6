//! Fourth-order diffusion.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::diff4::FourthOrder;
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_diff4_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the flow. Default: 0.8.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 200.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// The size of a gradient that counts as an edge. With 0 nothing flows. Default: 0.05.
    pub sigma: f32,
    /// The run is stable up to 2 / (1 + 16 * axes^2 * lambda). Default: 0.01.
    pub time_step: f32,
}

impl Default for recore_diff4_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.8,
            iterations: 200,
            sigma: 0.05,
            time_step: 0.01,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_diff4_options {
    const FIRST_SIZE: usize = 80;
}

impl Denoiser for recore_diff4_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        Ok(Box::new(FourthOrder::new(self.lambda, self.sigma, self.time_step)?))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_diff4_defaults(
    options: *mut recore_diff4_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_diff4_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Anisotropic fourth-order diffusion (Hajiaboli), by explicit steps.
/// The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_diff4_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_diff4_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_diff4_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_diff4_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_diff4_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_diff4_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

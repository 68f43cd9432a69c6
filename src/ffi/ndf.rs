//! Nonlinear diffusion.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::ndf::{Diffusion, Penalty};
use crate::error::Result;
use crate::stencil::Method;

/// The flux between two pixels that differ by d. With r = d * sqrt(2) / sigma, it is:
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum recore_ndf_penalty {
    /// r, clamped to the range from -1 to 1.
    RECORE_NDF_HUBER = 1,
    /// d / (1 + r^2).
    RECORE_NDF_PERONA_MALIK = 2,
    /// d * (1 - r^2)^2, or 0 if |r| > 1.
    RECORE_NDF_TUKEY = 3,
    /// d, or 0 if |r| > 1.
    RECORE_NDF_TRUNCATED_LINEAR = 4,
    /// Huber's, or 0 if |r| > 2.
    RECORE_NDF_TRUNCATED_HUBER = 5,
}

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_ndf_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the flux. Default: 0.04.
    pub lambda: f32,
    /// These four are as in `recore_tv_options`, but the default of `iterations` is 100.
    pub tolerance: f32,
    pub iterations: i64,
    pub batch: i64,
    pub device_memory_limit: i64,
    /// A `recore_ndf_penalty`. Default: `RECORE_NDF_HUBER`.
    pub penalty: i64,
    /// The size of a difference that counts as an edge. With 0 the flux is d, whatever the penalty.
    /// Default: 0.02.
    pub sigma: f32,
    /// The run is stable up to 2 / (1 + 4 * axes * lambda * slope), where the flux's slope is
    /// sqrt(2) / sigma for Huber's two penalties and 1 for the others. Default: 0.04.
    pub time_step: f32,
}

impl Default for recore_ndf_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 100,
            penalty: recore_ndf_penalty::RECORE_NDF_HUBER as i64,
            sigma: 0.02,
            time_step: 0.04,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_ndf_options {
    const FIRST_SIZE: usize = 88;
}

impl Denoiser for recore_ndf_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, _: usize, _: usize) -> Result<Box<dyn Method>> {
        let penalty = match self.penalty {
            1 => Penalty::Huber,
            2 => Penalty::PeronaMalik,
            3 => Penalty::Tukey,
            4 => Penalty::TruncatedLinear,
            5 => Penalty::TruncatedHuber,
            other => return Err(invalid!("penalty is {other}, but must be from 1 to 5")),
        };
        Ok(Box::new(Diffusion::new(penalty, self.lambda, self.sigma, self.time_step)?))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_ndf_defaults(
    options: *mut recore_ndf_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_ndf_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Nonlinear diffusion. Each iteration adds time_step * (lambda * inflow + input - output) to the
/// output. The arguments are those of `recore_tv_denoise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_ndf_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_ndf_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_ndf_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_ndf_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_ndf_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_ndf_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

//! Directional total variation.

use super::common::{recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{Common, Denoiser, Pixels, denoise, recore_planes, recore_report};
use crate::denoise::dtv::Directional;
use crate::denoise::fgp::Fgp;
use crate::error::Result;
use crate::stencil::Method;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_dtv_options {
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
    /// An image of the same scene, with the input's shape and batch. It must be given.
    pub reference: *const f32,
    /// The size of a gradient that counts as an edge in the reference. Default: 0.05.
    pub eta: f32,
    /// As in `recore_tv_options`. Default: 0.
    pub anisotropic: i32,
    /// As in `recore_tv_options`. Default: 0.
    pub nonnegative: i32,
    /// Not used yet. Leave it 0.
    pub reserved: i32,
}

impl Default for recore_dtv_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 100,
            reference: std::ptr::null(),
            eta: 0.05,
            anisotropic: 0,
            nonnegative: 0,
            reserved: 0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_dtv_options {
    const FIRST_SIZE: usize = 96;
}

impl Denoiser for recore_dtv_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, rank: usize, iterations: usize) -> Result<Box<dyn Method>> {
        let (anisotropic, nonnegative) = (self.anisotropic != 0, self.nonnegative != 0);
        let method = Directional::new(self.lambda, self.eta, anisotropic, nonnegative, rank)?;
        let is_idle = self.lambda == 0.0 || iterations == 0;
        Ok(if is_idle { Box::new(Fgp::copying(nonnegative)) } else { Box::new(method) })
    }

    fn guide(&self) -> Option<(&'static str, *const f32)> {
        Some(("reference", self.reference))
    }
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_dtv_defaults(
    options: *mut recore_dtv_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_dtv_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Directional total variation (Ehrhardt and Betcke), which spares the edges of a reference.
/// The arguments are those of `recore_tv_denoise`. `options` may not be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_dtv_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_dtv_options,
    reports: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_dtv_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_dtv_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_dtv_options,
    report: *mut recore_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_dtv_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

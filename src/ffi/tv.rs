//! Total-variation denoising.

use std::ptr;

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
pub use super::stencil::recore_tv_report;
use super::stencil::{Common, Denoiser, Pixels, denoise, optional, recore_planes};
use crate::array::{Input, Output};
use crate::denoise::fgp::{DUAL, Fgp, LEAD, Parameters};
use crate::error::Result;
use crate::stencil::{Arrays, Method};

/// A dual field has a component for each axis: an image's x components, then its y, then in 3D its
/// z, and then the next image's. So it holds 2 or 3 floats for each pixel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_tv_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the total variation, in the image's own units. 0 copies the input.
    /// Default: 0.04, which suits a little noise on values from 0 to 1.
    pub lambda: f32,
    /// Every fifth iteration compares the image's relative change with this, and the fourth time
    /// that it is smaller ends that image's run. The call then waits for the GPU. Default: 0, never.
    pub tolerance: f32,
    /// The most iterations to do. Default: 100.
    pub iterations: i64,
    /// How many independent images follow each other in every array. Default: 1.
    pub batch: i64,
    /// Not 0: sum the absolute differences along each axis, not the gradient's length. Default: 0.
    pub anisotropic: i32,
    /// Not 0: keep the result from going below 0. Default: 0.
    pub nonnegative: i32,
    /// A 3D step is 1 / (step_divisor * lambda). 12 converges sooner, and is what CCPi uses from
    /// its release 23; before that it used 26. Default: 12.
    pub step_divisor: i64,
    /// The most device memory to allocate, in bytes. Host data that needs more is streamed, with
    /// the same result. Default: 0, for all that is free.
    pub device_memory_limit: i64,
    /// A warm start: the `final_dual` of a run on a similar image. Default: null, for zeros.
    pub initial_dual: *const f32,
    /// To resume a run exactly, its `final_lead` too. Default: null, for `initial_dual`.
    pub initial_lead: *const f32,
    /// To resume a run exactly, how many iterations it has had. Default: 0.
    pub iterations_done: i64,
    /// Gets the dual field. It may be `initial_dual`. Default: null.
    pub final_dual: *mut f32,
    /// Gets the dual field as carried ahead by momentum. It may be `initial_lead`. Default: null.
    pub final_lead: *mut f32,
}

impl Default for recore_tv_options {
    fn default() -> Self {
        with_common_defaults! {
            lambda: 0.04,
            iterations: 100,
            anisotropic: 0,
            nonnegative: 0,
            step_divisor: 12,
            initial_dual: ptr::null(),
            initial_lead: ptr::null(),
            iterations_done: 0,
            final_dual: ptr::null_mut(),
            final_lead: ptr::null_mut(),
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_tv_options {
    const FIRST_SIZE: usize = 128;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tv_defaults(
    options: *mut recore_tv_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tv_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Minimises |output - input|² / 2 + lambda * TV(output). Depth 1 is 2D. `output` may be `input`.
/// `reports` gets an entry for each image, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tv_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_tv_options,
    reports: *mut recore_tv_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Arrays { input, output }, [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tv_denoise", || unsafe { denoise(pixels, sides, options, reports) })
}

/// The same, to the bit, on one image that is read and written plane by plane.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tv_denoise_planes(
    planes: *const recore_planes,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_tv_options,
    report: *mut recore_tv_report,
) -> recore_status {
    let (pixels, sides) = (Pixels::Planes(planes), [width, height, depth]);
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tv_denoise_planes", || unsafe { denoise(pixels, sides, options, report) })
}

impl Denoiser for recore_tv_options {
    fn common(&self) -> Common {
        common!(self)
    }

    fn method(&self, rank: usize, iterations: usize) -> Result<Box<dyn Method>> {
        let parameters = Parameters {
            lambda: self.lambda,
            anisotropic: self.anisotropic != 0,
            nonnegative: self.nonnegative != 0,
            step_divisor: self.step_divisor,
            iterations_done: at_least(0, "iterations_done", self.iterations_done)?,
        };
        Ok(Box::new(Fgp::new(parameters, rank, iterations)?))
    }

    unsafe fn add_arrays(&self, arrays: &mut Arrays, batch: usize) -> Result<()> {
        let extents = [arrays.shape.pixels(), batch, arrays.shape.rank()];
        // SAFETY: passed on to our caller.
        let read = |name, field| optional(field, || unsafe { Input::new(name, field, &extents) });
        match (read("initial_dual", self.initial_dual)?, read("initial_lead", self.initial_lead)?) {
            (Some(dual), lead) => arrays.initial = vec![lead.unwrap_or(dual), dual],
            (None, Some(_)) => return Err(invalid!("initial_lead needs initial_dual too")),
            (None, None) => {}
        }
        for (field, name, start) in
            [(LEAD, "final_lead", self.final_lead), (DUAL, "final_dual", self.final_dual)]
        {
            // SAFETY: as above.
            let array = optional(start, || unsafe { Output::new(name, start, &extents) })?;
            arrays.last.extend(array.map(|array| (field, array)));
        }
        Ok(())
    }
}

//! The energy of total-variation denoising.

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::optional;
use crate::array::{Input, Output};
use crate::energy::Job;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_tv_energy_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The weight of the variation. Default: 0.04.
    pub lambda: f32,
    /// Must be 0.
    pub reserved: i32,
}

impl Default for recore_tv_energy_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            lambda: 0.04,
            reserved: 0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_tv_energy_options {
    const FIRST_SIZE: usize = 48;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tv_energy_defaults(
    options: *mut recore_tv_energy_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tv_energy_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Works out what isotropic TV denoising minimises: 2 * lambda * TV(image) + |image - original|^2.
///
/// `original` may be null, for the first term alone. An image has a `depth` of 1.
///
/// It runs on the CPU alone. Device arrays go through copies, for which the call waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tv_energy(
    image: *const f32,
    original: *const f32,
    width: i64,
    height: i64,
    depth: i64,
    options: *const recore_tv_energy_options,
    energy: *mut f64,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tv_energy", || unsafe {
        let options = options::read(options)?;
        options::check_reserved(options.reserved)?;
        let sides = [
            at_least(1, "width", width)?,
            at_least(1, "height", height)?,
            at_least(1, "depth", depth)?,
        ];
        let image = Input::new("image", image, &sides)?;
        let original = optional(original, || Input::new("original", original, &sides))?;
        let energy = Output::new("energy", energy, &[1])?;
        let (job, placement) =
            (Job { sides, lambda: options.lambda }, options.placement.checked()?);
        placement.check_store(&energy)?;
        let sum = job.run(&image, original.as_ref(), &placement, &options.progress.checked())?;
        placement.store(&[sum], &energy)
    })
}

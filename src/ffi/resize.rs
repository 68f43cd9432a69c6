//! Resizing.

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use crate::array::{Input, Output};
use crate::resize::Job;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_resize_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
}

impl Default for recore_resize_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_resize_options {
    const FIRST_SIZE: usize = 40;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_resize_defaults(
    options: *mut recore_resize_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_resize_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Resizes an image by bilinear interpolation, without smoothing it first.
///
/// Along each axis, new pixel i lies at i * (side - 1) / new side. So even an image that keeps its
/// size is stretched a little. `output` may overlap `input`.
///
/// It runs on the CPU alone. Device arrays go through copies, for which the call waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_resize(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    new_width: i64,
    new_height: i64,
    options: *const recore_resize_options,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_resize", || unsafe {
        let options = options::read(options)?;
        let job = Job {
            sides: [at_least(1, "width", width)?, at_least(1, "height", height)?],
            new_sides: [
                at_least(1, "new_width", new_width)?,
                at_least(1, "new_height", new_height)?,
            ],
        };
        job.run(
            &Input::new("input", input, &job.sides)?,
            &Output::new("output", output, &job.new_sides)?,
            &options.placement.checked()?,
            &options.progress.checked(),
        )
    })
}

//! The whole SRAD job.

use std::ops::Range;

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use crate::array::{Input, Output};
use crate::error::Result;
use crate::srad::{Job, Region};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_srad_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The first column of the region of interest, in which each iteration measures the speckle.
    /// Best is an area that would be even without it. Default: 0.
    pub region_x: i64,
    /// The region's first row. Default: 0.
    pub region_y: i64,
    /// Default: 0, for all columns from `region_x` on.
    pub region_width: i64,
    /// Default: 0, for all rows from `region_y` on.
    pub region_height: i64,
    /// Default: 100.
    pub iterations: i64,
    /// The time step, from 0 to 1. Default: 0.5.
    pub lambda: f32,
    /// For log-compressed images: filters `exp(pixel / log_scale)`, and maps the result back.
    /// Rodinia uses 255. No pixel may exceed 32 times this. Default: 0, for no mapping.
    pub log_scale: f32,
}

impl Default for recore_srad_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            region_x: 0,
            region_y: 0,
            region_width: 0,
            region_height: 0,
            iterations: 100,
            lambda: 0.5,
            log_scale: 0.0,
        }
    }
}

// SAFETY: `repr(C)`, `size` comes first, the fields leave no gaps, and any bits are valid for each.
unsafe impl Options for recore_srad_options {
    const FIRST_SIZE: usize = 88;
}

/// Fills `options` with the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_srad_defaults(
    options: *mut recore_srad_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_srad_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Removes speckle from an image by speckle-reducing anisotropic diffusion.
///
/// Pixels must be finite and not negative. A fill value, over 2^24 times every other value, must lie
/// more than `iterations` pixels from the region. To check that, a call on device memory waits for
/// the stream before it queues the iterations. `output` may overlap `input`, and is untouched if the
/// job is cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_srad(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    options: *const recore_srad_options,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_srad", || unsafe {
        let options = options::read(options)?;
        let (width, height) = (at_least(1, "width", width)?, at_least(1, "height", height)?);
        let job = Job {
            width,
            height,
            region: Region {
                columns: span("x", options.region_x, "width", options.region_width, width)?,
                rows: span("y", options.region_y, "height", options.region_height, height)?,
            },
            iterations: at_least(0, "iterations", options.iterations)?,
            lambda: options.lambda,
            log_scale: options.log_scale,
        };
        job.run(
            &Input::new("input", input, &[width, height])?,
            &Output::new("output", output, &[width, height])?,
            &options.placement.checked()?,
            &options.progress.checked(),
        )
    })
}

/// The region along one axis of the image.
fn span(axis: &str, start: i64, side: &str, length: i64, extent: usize) -> Result<Range<usize>> {
    let end = if length == 0 { extent as i64 } else { start.saturating_add(length) };
    require!(
        0 <= start && start < end && end as usize <= extent,
        "the region is outside the image: region_{axis} is {start} and region_{side} is {length}, \
         but {side} is {extent}"
    );
    Ok(start as usize..end as usize)
}

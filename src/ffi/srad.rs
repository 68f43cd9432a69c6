//! The whole SRAD job.

use std::ops::Range;

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use crate::array::{Input, Output};
use crate::error::Result;
use crate::srad::{Job, Region, SpeckleScale};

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
    /// A byte for each pixel. Where it is 0, the pixel may hold anything, takes no part and is
    /// copied to the output. The mask's edge acts as the image's edge. Default: null, for all.
    pub mask: *const u8,
    /// Unless null, gets the first iteration's variance / mean². Near 0, nothing was smoothed.
    pub speckle: *mut f32,
    /// If not 0, the job finds its own region, in an even part that is not black. Default: 0.
    pub auto_region: i32,
    /// If not 0, pixels are 10 log10 of the intensity, from -300 to 300 or minus infinity, and so
    /// is the result. Default: 0.
    pub decibels: i32,
    /// A radar intensity's equivalent number of looks, from 0.01 to 1e6, which then sets the speckle
    /// instead of a region. Default: 0, for unknown.
    pub looks: f32,
    /// Must be 0.
    pub reserved: i32,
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
            mask: std::ptr::null(),
            speckle: std::ptr::null_mut(),
            auto_region: 0,
            decibels: 0,
            looks: 0.0,
            reserved: 0,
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
/// Pixels in the mask must be finite and, unless they are decibels, not negative.
/// A fill value, over 2^24 times every other value, must lie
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
            decibels: options.decibels != 0,
            speckle: speckle_scale(&options)?,
            is_masked: !options.mask.is_null(),
        };
        let mask = job.is_masked.then(|| Input::new("mask", options.mask, &[width, height]));
        options::check_reserved(options.reserved)?;
        let placement = options.placement.checked()?;
        let speckle = (!options.speckle.is_null())
            .then(|| Output::new("speckle", options.speckle, &[]))
            .transpose()?;
        speckle.iter().try_for_each(|speckle| placement.check_store(speckle))?;
        let q0sqr = job.run(
            &Input::new("input", input, &[width, height])?,
            mask.transpose()?.as_ref(),
            &Output::new("output", output, &[width, height])?,
            &placement,
            &options.progress.checked(),
        )?;
        speckle.map_or(Ok(()), |speckle| placement.store(&[q0sqr], &speckle))
    })
}

fn speckle_scale(options: &recore_srad_options) -> Result<SpeckleScale> {
    let &recore_srad_options { region_x, region_y, region_width, region_height, looks, .. } =
        options;
    let has_region = [region_x, region_y, region_width, region_height] != [0; 4];
    match (has_region, options.auto_region != 0, looks != 0.0) {
        (_, false, false) => Ok(SpeckleScale::Region),
        (false, true, false) => Ok(SpeckleScale::EvenPart),
        (false, false, true) if (0.01..=1e6).contains(&looks) => Ok(SpeckleScale::Looks(looks)),
        (false, false, true) => Err(invalid!("looks is {looks}, but must be from 0.01 to 1e6")),
        _ => Err(invalid!("only one of a region, auto_region and looks can set the speckle")),
    }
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

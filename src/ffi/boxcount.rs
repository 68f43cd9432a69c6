//! Box counting and the fractal dimension.

use bytemuck::{Pod, Zeroable};

use super::common::{at_least, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use crate::array::{Input, Output};
use crate::backend::Placement;
use crate::boxcount::{self, Fit, Settings, Shape, Sides};
use crate::error::Result;

/// Box sides are powers of two that fit an `int64_t`, so there are no more levels than this.
pub const RECORE_BOX_MAX_LEVELS: i32 = 63;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_box_options {
    /// Set by `recore_box_defaults`.
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The most device memory that the job may take, in bytes. A host grid passes through the GPU in
    /// slabs that keep to it. Default: 0, for no limit.
    pub device_memory_limit: i64,
}

impl Default for recore_box_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            device_memory_limit: 0,
        }
    }
}

// SAFETY: it is `repr(C)`, starts with its size, and has only integers and pointers, without padding.
unsafe impl Options for recore_box_options {
    const FIRST_SIZE: usize = 48;
}

/// The least-squares line ln(count) = intercept + dimension * ln(1 / side).
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct recore_fractal_fit {
    pub dimension: f64,
    pub intercept: f64,
    /// From 0 to 1, which it is when all points lie on the line.
    pub r_squared: f64,
    /// That of `dimension`.
    pub standard_error: f64,
    /// The smallest box side that was fitted.
    pub min_side: i64,
    /// The largest box side that was fitted.
    pub max_side: i64,
}

/// Fills `options` with the defaults. Pass `sizeof *options` as `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_box_defaults(
    options: *mut recore_box_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules in recore.h.
    guard("recore_box_defaults", || unsafe { options::write_defaults(options, size) })
}

/// How many box sides 1, 2, 4, ... it takes until one box covers a grid: 11 for 1000 x 600.
/// `shape` and `rank` are as for `recore_box_count`. If they are refused, the result is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_box_levels(shape: *const i64, rank: i32) -> i32 {
    let mut levels = 0;
    guard("recore_box_levels", || {
        // SAFETY: the caller keeps the rules in recore.h.
        levels = Shape::new(&unsafe { extents(shape, rank) }?).levels() as i32;
        Ok(())
    });
    levels
}

/// Sets `counts[i]`, for each `i` below `levels`, to the number of boxes of side 2^i that hold a
/// byte other than 0. Boxes start at the origin, and a partial box at a far edge counts.
///
/// `shape` is in host memory and holds `rank` extents, 2 to 4 of them, the width first. `levels` is
/// any number from 1 to `RECORE_BOX_MAX_LEVELS`; `recore_box_levels` gives the usual one.
/// The call waits for its result, also on device memory.
///
/// Where a grid is cut at multiples of 2^i, the `counts[i]` of its parts add up to its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_box_count(
    grid: *const u8,
    shape: *const i64,
    rank: i32,
    counts: *mut i64,
    levels: i32,
    options: *const recore_box_options,
) -> recore_status {
    guard("recore_box_count", || {
        // SAFETY: the caller keeps the rules in recore.h.
        let ((grid, shape), output, settings) = unsafe {
            let output = Output::new("counts", counts, &[checked_levels(levels)?])?;
            (checked_grid(grid, shape, rank)?, output, settings(options)?)
        };
        let mut counts = boxcount::count(&grid, shape, &settings)?;
        // Every larger box covers the grid too.
        counts.resize(output.len(), counts[counts.len() - 1]);
        settings.placement.store(bytemuck::cast_slice(&counts), &output)
    })
}

/// Counts boxes as `recore_box_count` does, and fits the counts as `recore_fit_box_counts` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_fractal_dimension(
    grid: *const u8,
    shape: *const i64,
    rank: i32,
    min_side: i64,
    max_side: i64,
    fit: *mut recore_fractal_fit,
    options: *const recore_box_options,
) -> recore_status {
    guard("recore_fractal_dimension", || {
        // SAFETY: the caller keeps the rules in recore.h.
        let ((grid, shape), output, settings) = unsafe {
            (checked_grid(grid, shape, rank)?, Output::new("fit", fit, &[])?, settings(options)?)
        };
        let levels = sides(min_side, max_side)?.among(shape.levels())?;
        let fit = Fit::new(&boxcount::count(&grid, shape, &settings)?, levels)?;
        settings.placement.store(&[fit.into()], &output)
    })
}

/// Fits a line to `counts`, which is in host memory and has the sides 1, 2, 4, ... of
/// `recore_box_count`. Only the sides from `min_side` to `max_side` take part.
///
/// 0 gives either its default. That of `min_side` is 1. That of `max_side` leaves out the last three
/// of `levels`, where few and partial boxes bend the line, as far as three sides remain.
/// Fewer than three sides, and the counts of an empty grid, are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_fit_box_counts(
    counts: *const i64,
    levels: i32,
    min_side: i64,
    max_side: i64,
    fit: *mut recore_fractal_fit,
) -> recore_status {
    guard("recore_fit_box_counts", || {
        // SAFETY: the caller keeps the rules in recore.h.
        let (counts, output) = unsafe {
            (sizes("counts", counts, checked_levels(levels)?, 0)?, Output::new("fit", fit, &[])?)
        };
        let counts: Vec<u64> = counts.into_iter().map(|count| count as u64).collect();
        let fit = Fit::new(&counts, sides(min_side, max_side)?.among(counts.len())?)?;
        Placement::default().store(&[fit.into()], &output)
    })
}

impl From<Fit> for recore_fractal_fit {
    fn from(Fit { dimension, intercept, r_squared, standard_error, levels }: Fit) -> Self {
        let (min_side, max_side) = (1 << levels.start(), 1 << levels.end());
        Self { dimension, intercept, r_squared, standard_error, min_side, max_side }
    }
}

/// # Safety
/// `options` is as the rules in recore.h say.
unsafe fn settings(options: *const recore_box_options) -> Result<Settings> {
    // SAFETY: passed on to our caller.
    unsafe {
        let options = options::read(options)?;
        let limit = at_least(0, "device_memory_limit", options.device_memory_limit)?;
        Ok(Settings {
            placement: options.placement.checked()?,
            progress: options.progress.checked(),
            device_memory_limit: (limit > 0).then_some(limit),
        })
    }
}

/// # Safety
/// Unless null, `shape` points to `rank` extents, and `grid` to as many bytes as their product.
unsafe fn checked_grid(
    grid: *const u8,
    shape: *const i64,
    rank: i32,
) -> Result<(Input<u8>, Shape)> {
    // SAFETY: passed on to our caller.
    unsafe {
        let extents = extents(shape, rank)?;
        Ok((Input::new("grid", grid, &extents)?, Shape::new(&extents)))
    }
}

/// # Safety
/// Unless null, `shape` points to `rank` extents.
unsafe fn extents(shape: *const i64, rank: i32) -> Result<Vec<usize>> {
    require!((2..=4).contains(&rank), "rank is {rank}, but must be 2, 3 or 4");
    // SAFETY: passed on to our caller.
    unsafe { sizes("shape", shape, rank as usize, 1) }
}

/// A short array of the caller's, none of whose values may be below `least`.
///
/// # Safety
/// Unless null, `start` points to `len` values.
unsafe fn sizes(
    name: &'static str,
    start: *const i64,
    len: usize,
    least: usize,
) -> Result<Vec<usize>> {
    // SAFETY: passed on to our caller.
    let array = unsafe { Input::new(name, start, &[len]) }?;
    require!(array.place.host_can_reach(), "{name} is device memory, but must be on the host");
    // SAFETY: nothing is written while the slice lives.
    let values = unsafe { array.as_slice() };
    values.iter().map(|&value| at_least(least, &format!("a value in {name}"), value)).collect()
}

fn checked_levels(levels: i32) -> Result<usize> {
    require!(
        (1..=RECORE_BOX_MAX_LEVELS).contains(&levels),
        "levels is {levels}, but must be from 1 to {RECORE_BOX_MAX_LEVELS}"
    );
    Ok(levels as usize)
}

fn sides(min_side: i64, max_side: i64) -> Result<Sides> {
    let (min, max) = (at_least(0, "min_side", min_side)?, at_least(0, "max_side", max_side)?);
    Ok(Sides { min: min.max(1), max: (max > 0).then_some(max) })
}

//! Patch selection, and non-local total variation on the neighbours that it finds.

use super::common::{at_least, iteration_count, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use crate::array::{Input, Output};
use crate::error::Result;
use crate::nonlocal::{Graph, Tables, patch, tv};

/// The defaults suit a little noise on an image with values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_patch_select_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// How far along each axis a neighbour may lie, up to 511. Default: 7.
    pub search_radius: i64,
    /// How far along each axis a patch reaches from its middle, up to 63. Default: 2.
    pub patch_radius: i64,
    /// A weight is exp(-distance / h^2). The distance of two patches is a sum of squared
    /// differences under a bell of height 1, so it grows with their size. Default: 0.18.
    pub h: f32,
    /// Patches no further apart than this are left out, and so is the pixel itself. Default: 1e-12.
    pub least_distance: f32,
}

impl Default for recore_patch_select_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            search_radius: 7,
            patch_radius: 2,
            h: 0.18,
            least_distance: 1e-12,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_patch_select_options {
    const FIRST_SIZE: usize = 64;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_patch_select_defaults(
    options: *mut recore_patch_select_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_patch_select_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Finds for each pixel the neighbours whose patches are most like its own, best first.
///
/// `x`, `y`, `z` and `weights` each get `neighbours` planes of the input's shape. Places left over
/// get zeros in all four. A patch with a NaN is like no other. `z` is null for an image, whose depth
/// is 1. No side may exceed 65536. The tables may overlap `input`, but not each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_patch_select(
    input: *const f32,
    x: *mut u16,
    y: *mut u16,
    z: *mut u16,
    weights: *mut f32,
    width: i64,
    height: i64,
    depth: i64,
    neighbours: i64,
    options: *const recore_patch_select_options,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_patch_select", || unsafe {
        let options = options::read(options)?;
        let (graph, extents) = graph([width, height, depth], neighbours, !z.is_null())?;
        let job = patch::Job {
            graph,
            is_volume: !z.is_null(),
            search_radius: at_least(0, "search_radius", options.search_radius)?,
            patch_radius: at_least(0, "patch_radius", options.patch_radius)?,
            h: options.h,
            least_distance: options.least_distance,
        };
        let tables = Tables {
            axes: axes([x, y, z], !z.is_null(), |name, axis| Output::new(name, axis, &extents))?,
            weights: Output::new("weights", weights, &extents)?,
        };
        job.run(
            &Input::new("input", input, &graph.sides)?,
            &tables,
            &options.placement.checked()?,
            &options.progress.checked(),
        )
    })
}

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_nltv_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// Default: 3.
    pub iterations: i64,
    /// The weight of the variation. Default: 0.04.
    pub lambda: f32,
    /// Must be 0.
    pub reserved: i32,
}

impl Default for recore_nltv_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            iterations: 3,
            lambda: 0.04,
            reserved: 0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_nltv_options {
    const FIRST_SIZE: usize = 56;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_nltv_defaults(
    options: *mut recore_nltv_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_nltv_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Denoises by total variation over the neighbours that `recore_patch_select` has found.
///
/// Each iteration updates the pixels in the order of memory. A coordinate outside the image is
/// refused, and so is a weight that is negative or not finite. `z` may be null if `depth` is 1.
/// `output` may overlap any other array, and is untouched if the job is cancelled.
///
/// It runs on the CPU alone. Device arrays go through copies, for which the call waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_nltv_denoise(
    input: *const f32,
    output: *mut f32,
    x: *const u16,
    y: *const u16,
    z: *const u16,
    weights: *const f32,
    width: i64,
    height: i64,
    depth: i64,
    neighbours: i64,
    options: *const recore_nltv_options,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_nltv_denoise", || unsafe {
        let options = options::read(options)?;
        options::check_reserved(options.reserved)?;
        let (graph, extents) = graph([width, height, depth], neighbours, !z.is_null())?;
        let iterations = iteration_count(options.iterations)?;
        let tables = Tables {
            axes: axes([x, y, z], !z.is_null(), |name, axis| Input::new(name, axis, &extents))?,
            weights: Input::new("weights", weights, &extents)?,
        };
        tv::Job { graph, iterations, lambda: options.lambda }.run(
            &Input::new("input", input, &graph.sides)?,
            &Output::new("output", output, &graph.sides)?,
            &tables,
            &options.placement.checked()?,
            &options.progress.checked(),
        )
    })
}

/// With the extents of its tables.
fn graph(sides: [i64; 3], neighbours: i64, has_z: bool) -> Result<(Graph, [usize; 4])> {
    let (width, height) = (at_least(1, "width", sides[0])?, at_least(1, "height", sides[1])?);
    let (depth, neighbours) =
        (at_least(1, "depth", sides[2])?, at_least(1, "neighbours", neighbours)?);
    Ok((Graph::new([width, height, depth], neighbours, has_z)?, [width, height, depth, neighbours]))
}

fn axes<Pointer, Array>(
    pointers: [Pointer; 3],
    has_z: bool,
    checked: impl Fn(&'static str, Pointer) -> Result<Array>,
) -> Result<Vec<Array>> {
    let named = ["x", "y", "z"].into_iter().zip(pointers).take(if has_z { 3 } else { 2 });
    named.map(|(name, pointer)| checked(name, pointer)).collect()
}

//! What the host and the kernels share.

use bytemuck::{Pod, Zeroable};

/// The stop rule looks at every fifth iteration, and ends the run at its fourth hit.
pub const CHECK_EVERY: usize = 5;
pub const HITS_TO_STOP: usize = 4;
/// The most checks that the GPU makes before the host looks at them.
pub const CHECKS_PER_LOOK: usize = 64;

/// Squared norms, of an iteration's change to the image and of the new image.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Sums {
    pub change: f64,
    pub image: f64,
}

/// The stop rule's memory of one image.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Verdict {
    /// A number of iterations, or 0 while the run goes on.
    pub stopped_after: i64,
    pub change: f32,
    pub hits: u32,
}

/// 2D: a block takes a strip this wide, and each of its warps does `CHECK_EVERY` iterations.
pub const STRIP_WIDTH: usize = 128;
pub const STRIP_WARPS: usize = 3;
pub const STRIP_ITERATIONS: usize = STRIP_WARPS * CHECK_EVERY;
pub const STRIP_HALO: usize = 16;
pub const STRIPS_PER_MULTIPROCESSOR: usize = 4;
/// A 2D image that is too small for that goes in patches of a strip, which stay in registers.
pub const PATCH_WARPS: usize = 16;
pub const PATCH_ROWS_PER_WARP: usize = 4;
pub const PATCH_SHARED_BYTES_PER_WARP: usize = 4 * STRIP_WIDTH * (3 * PATCH_ROWS_PER_WARP + 7);

/// 3D: a block takes a tile one warp wide, and does `CHECK_EVERY` iterations.
pub const TILE_WIDTH: usize = 32;
pub const TILE_WARPS: usize = 8;
pub const TILE_ROWS_PER_WARP: usize = 5;
pub const TILE_SHARED_BYTES_PER_WARP: usize =
    TILE_WIDTH * (56 * TILE_ROWS_PER_WARP + 8 * CHECK_EVERY);

/// An axis of the image, and its stride in the caller's arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extent {
    pub len: i64,
    pub stride: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Planes {
    pub start: i64,
    pub end: i64,
}

/// The images of a launch. Their state lies plane by plane: in 2D as a row for each of lead x and y
/// and dual x and y; in 3D as a `float4` for each voxel and then a `float2` for each, in that order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Batch {
    pub across: Extent,
    pub down: Extent,
    pub along: Extent,
    /// Pixels in a plane of state, padded to a multiple of 4.
    pub area: i64,
    /// Floats from one image's state to the next's.
    pub state_stride: i64,
    /// Unless null, only the images whose verdict has this `stopped_after` take part.
    pub verdicts: *const Verdict,
    pub stopped_after: i64,
}

/// The new lead is `dual + momentum * (dual - old dual)`, or `push * dual + drag * old dual`. The
/// second form uses the old dual up at once, which frees its registers. Its weights add up to exactly 1.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Weights {
    pub momentum: f32,
    pub push: f32,
    pub drag: f32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pass {
    pub batch: Batch,
    pub input: *const f32,
    /// Gets the last image if `is_last`, or in 3D if this pass's check may end the run.
    pub output: *mut f32,
    /// Null stands for zeros.
    pub from: *const f32,
    /// Null if nobody needs the new state.
    pub to: *mut f32,
    /// `sums_per_image` for each image, a check each. The pass adds its own after the earlier ones.
    pub sums: *mut Sums,
    /// Of the stop rule: see `Sums::is_hit`.
    pub threshold: f64,
    pub planes: Planes,
    pub counted: Planes,
    /// Blocks go across, down, along in segments of `segment` planes, and then to the next image.
    pub tiles_across: u32,
    pub tiles_down: u32,
    pub segments: u32,
    pub segment: i32,
    pub iterations: i32,
    pub checks: i32,
    /// Checks that the verdicts do not know of yet.
    pub earlier_checks: i32,
    pub sums_per_image: i32,
    pub is_last: i32,
    pub lambda: f32,
    pub rate: f32,
    /// For each stage of the pipeline. A short pass leaves out the first stages.
    pub weights: [Weights; STRIP_ITERATIONS],
}

/// A copy of one iterate between the state and the caller's layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Transfer {
    pub batch: Batch,
    pub state: *mut f32,
    /// Holds `planes` alone.
    pub fields: *mut f32,
    /// Where the field of each of the state's axes starts in `fields`.
    pub offsets: [i64; 3],
    pub planes: Planes,
    /// Where the whole image ends, which for a slab may be beyond the batch.
    pub image_planes: i64,
    pub blocks_per_image: u32,
    pub rank: i32,
    /// 0 for the lead, 1 for the dual.
    pub iterate: i32,
}

// The suffixes are the bits anisotropic and nonnegative.
kernels! {
    file tv_2d_patches;
    fn tv_patches[_00 _01 _10 _11](Pass);
}

kernels! {
    file tv_2d_strips;
    fn tv_strips[_00 _01 _10 _11](Pass);
    fn tv_strips_checked[_00 _01 _10 _11](Pass);
    fn tv_strips_general[_00 _01 _10 _11](Pass);
}

kernels! {
    file tv_3d;
    fn tv_3d[_00 _01 _10 _11](Pass);
    fn tv_3d_general[_00 _01 _10 _11](Pass);
}

kernels! {
    file tv_transfer;
    fn tv_import(Transfer);
    fn tv_export(Transfer);
}

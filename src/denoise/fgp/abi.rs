//! What FGP shares with its kernels.

use crate::stencil::abi::{Pass, STRIP_WIDTH};

/// The stages of a pipeline that one warp holds, an iteration each.
pub const WARP_STAGES: usize = 5;

/// 2D: each of a strip's warps does `WARP_STAGES` iterations.
pub const STRIP_WARPS: usize = 3;
pub const STRIP_ITERATIONS: usize = STRIP_WARPS * WARP_STAGES;
pub const STRIP_HALO: usize = 16;
pub const STRIP_SHARED_BYTES_PER_WARP: usize = 4 * STRIP_WIDTH * 28;
/// A 2D image that is too small for that goes in patches of a strip, which stay in registers.
pub const PATCH_WARPS: usize = 16;
pub const PATCH_ROWS_PER_WARP: usize = 4;
pub const PATCH_SHARED_BYTES_PER_WARP: usize =
    4 * STRIP_WIDTH * (3 * PATCH_ROWS_PER_WARP + 7) + 32 * 12 * STRIP_WARPS;

/// 3D: a block takes a tile one warp wide, and does `WARP_STAGES` iterations.
pub const TILE_WIDTH: usize = 32;
pub const TILE_WARPS: usize = 8;
pub const TILE_ROWS_PER_WARP: usize = 5;
pub const TILE_SHARED_BYTES_PER_WARP: usize =
    TILE_WIDTH * (56 * TILE_ROWS_PER_WARP + 8 * WARP_STAGES);

/// The new lead is `dual + momentum * (dual - old dual)`, or `push * dual + drag * old dual`. The
/// second form uses the old dual up at once, which frees its registers. Its weights add up to exactly 1.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Weights {
    pub momentum: f32,
    pub push: f32,
    pub drag: f32,
}

/// The state of a 2D plane is a row for each of lead x and y and dual x and y. That of a 3D plane is
/// a `float4` for each voxel and then a `float2` for each, with the components in the same order.
#[repr(C)]
pub struct FgpPass {
    pub pass: Pass,
    pub lambda: f32,
    pub rate: f32,
    /// See `View::order`. Only the `streamed` and `reordered` kernels mind it.
    pub order: [i32; 3],
    /// For each stage of the pipeline. A short pass leaves out the first stages.
    pub weights: [Weights; STRIP_ITERATIONS],
}

// The suffixes are the bits anisotropic and nonnegative.
kernels! {
    file fgp_2d_patches;
    fn fgp_patches[_00 _01 _10 _11](FgpPass);
}

kernels! {
    file fgp_2d_strips;
    fn fgp_strips[_00 _01 _10 _11](FgpPass);
    fn fgp_strips_checked[_00 _01 _10 _11](FgpPass);
    fn fgp_strips_general[_00 _01 _10 _11](FgpPass);
    fn fgp_strips_streamed[_00 _01 _10 _11](FgpPass);
}

kernels! {
    file fgp_3d;
    fn fgp_tiles[_00 _01 _10 _11](FgpPass);
    fn fgp_tiles_checked[_00 _01 _10 _11](FgpPass);
    fn fgp_tiles_general[_00 _01 _10 _11](FgpPass);
    fn fgp_tiles_reordered[_00 _01 _10 _11](FgpPass);
}

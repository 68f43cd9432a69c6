//! What PDHG shares with its kernels.

use crate::stencil::abi::{Pass, STRIP_WIDTH, Scaling};

/// 2D: each of a strip's warps does `WARP_STAGES` iterations.
pub const WARP_STAGES: usize = 5;
pub const STRIP_WARPS: usize = 3;
pub const STRIP_ITERATIONS: usize = STRIP_WARPS * WARP_STAGES;
pub const STRIP_STATE_BYTES: usize = 4 * STRIP_WIDTH * 12 * STRIP_WARPS;
/// For the input, and as much again for the guide in a general kernel.
pub const STRIP_RING_BYTES: usize = 4 * STRIP_WIDTH * 29;

/// 3D: a block takes a tile one warp wide, and does `WARP_STAGES` iterations.
pub const TILE_WIDTH: usize = 32;
pub const TILE_WARPS: usize = 8;
pub const TILE_ROWS_PER_WARP: usize = 8;
/// For the input, and as much again for the guide in a general kernel.
pub const TILE_RING_BYTES_PER_WARP: usize = 4 * TILE_WIDTH * TILE_ROWS_PER_WARP * (WARP_STAGES + 1);
pub const TILE_STATE_BYTES_PER_WARP: usize =
    4 * TILE_WIDTH * (TILE_ROWS_PER_WARP * (4 + WARP_STAGES) + WARP_STAGES);

/// The other kernels go pixel by pixel. A thread has one where there may be channels, and else several.
pub const PIXEL_THREADS: usize = 128;
pub const PIXELS_PER_THREAD: usize = 4;

/// An iteration's step sizes. The dual's has the factor of each axis in it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Steps {
    pub image: f32,
    pub dual: [f32; 3],
}

/// What all the images of a run have in common.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Model {
    /// What a difference along each axis counts for: the finest spacing over its own.
    pub links: [f32; 3],
    /// 0, or minus infinity.
    pub floor: f32,
    /// Values side by side, which share their edges.
    pub channels: i32,
    pub anisotropic: bool,
}

/// The state of a 2D plane is a row each for the image and the dual's x and y. That of a 3D plane is
/// a `float4` for each voxel, in the same order.
#[repr(C)]
pub struct PdhgPass {
    pub pass: Pass,
    pub scalings: *const Scaling,
    pub model: Model,
    /// Whether the image in the state is still in the caller's units.
    pub is_warm_start: bool,
    pub steps: [Steps; STRIP_ITERATIONS],
}

kernels! {
    file pdhg_2d;
    fn pdhg_strips[_plain _shifted _general](PdhgPass);
}

kernels! {
    file pdhg_3d;
    fn pdhg_tiles[_plain _shifted _general](PdhgPass);
}

kernels! {
    file pdhg_pixels;
    fn pdhg_once[_2d _3d](PdhgPass);
    fn pdhg_evaluate[_2d _3d](PdhgPass);
    fn pdhg_evaluate_general[_2d _3d](PdhgPass);
    fn pdhg_finish[_2d _3d](PdhgPass);
}

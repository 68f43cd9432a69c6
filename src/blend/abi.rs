//! What the kernels and the Rust code must agree on.

/// The mask is surveyed in square cells of this side.
pub const CELL: usize = 16;

/// Each pixel has one term a channel for the Jacobi steps. Inside, it is the source's Laplacian,
/// within 1020 of zero. At a fixed pixel it is this much plus the destination's value.
pub const FIXED: i16 = 2048;

/// The cells of zeros round each multigrid level, which spare its stencils all tests for an edge.
pub const MARGIN: usize = 2;

/// A block of most kernels takes patches of this many points, a thread to each.
pub const PATCH_WIDTH: usize = 32;
pub const PATCH_HEIGHT: usize = 8;

/// The two sizes of Jacobi tile, halo included. A halo is as wide as a launch has steps, and a
/// multiple of four, as threads store four columns at once.
pub const LARGE_TILE_WIDTH: usize = 128;
pub const LARGE_TILE_HEIGHT: usize = 64;
/// On an H100, 8 and 12 are up to 7% slower, and so are tiles twice as high.
pub const LARGE_TILE_HALO: usize = 16;
pub const SMALL_TILE_WIDTH: usize = 64;
pub const SMALL_TILE_HEIGHT: usize = 80;
/// Small regions are bound by launches: 5% faster than 16.
pub const SMALL_TILE_HALO: usize = 20;
pub const TILE_THREADS: u32 = 256;

/// One block does all multigrid levels of up to this many cells. The most come of a strip two wide.
pub const COARSE_CELLS: usize = 4096;
pub const COARSE_LEVELS: usize = 13;
pub const COARSE_THREADS: u32 = 512;

/// A colour or a stencil, which kernels see as a `float4`.
/// cbindgen:ignore
#[allow(non_camel_case_types)]
pub type float4 = [f32; 4];

/// A rectangle of an image.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Window {
    pub start: *mut u8,
    /// In bytes.
    pub pitch: usize,
}

/// What a job's arrays hold for one rectangle of the destination.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scene {
    pub source: Window,
    /// Starts at null if there is none.
    pub mask: Window,
    /// Holds the destination at first, and the result at last.
    pub canvas: Window,
    pub width: i32,
    pub height: i32,
    pub channels: i32,
    /// See `Region::open_sides`.
    pub open_sides: [bool; 4],
}

#[repr(C)]
pub struct Survey {
    pub scene: Scene,
    pub cells: *mut u8,
}

#[repr(C)]
pub struct Transfer {
    pub from: Window,
    pub to: Window,
    pub width: i32,
    pub height: i32,
    pub channels: i32,
}

/// Three planes of each kind, one after the other. They start `halo` pixels above and left of the
/// scene, and reach as far as its tiles do.
#[repr(C)]
pub struct Jacobi {
    pub scene: Scene,
    pub terms: *mut i16,
    pub values: *mut f32,
    pub next: *mut f32,
    pub plane_width: i32,
    pub plane_height: i32,
    /// The numbers of the tiles to work on, counted row by row. Null for all.
    pub tiles: *const u32,
    pub tiles_across: u32,
    pub halo: i32,
    /// No more than `halo`.
    pub steps: i32,
}

/// One multigrid level. The pointers are to its first cell inside the margin.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Network {
    pub stencils: *mut float4,
    pub residual: *mut float4,
    pub correction: *mut float4,
    pub width: i32,
    pub height: i32,
}

/// A cell of a guide stands for 16 by 16 of those that it guides.
pub const GUIDE_LEVELS: usize = 4;

#[repr(C)]
pub struct Pair {
    pub fine: Network,
    pub coarse: Network,
    /// The level `GUIDE_LEVELS` above `fine`. Passes skip what lies under its empty cells. For a
    /// region that fills most of its box, the stencils are null.
    pub guide: Network,
}

/// `count` levels, and one more whose correction is always zero.
#[repr(C)]
pub struct Coarsest {
    pub levels: [Network; COARSE_LEVELS],
    pub count: i32,
}

/// The numbers that conjugate gradients carry from pass to pass, by channel.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Scalars {
    /// The residual times the correction.
    pub energy: [f32; 3],
    /// How much of the old direction goes into the new.
    pub kept: [f32; 3],
    /// How far to move along it.
    pub length: [f32; 3],
    pub error: f32,
    pub blocks_done: u32,
}

#[repr(C)]
pub struct Solver {
    pub scene: Scene,
    /// The two finest levels.
    pub pair: Pair,
    pub direction: *mut float4,
    pub solution: *mut float4,
    /// One for each block.
    pub partial_sums: *mut float4,
    pub scalars: *mut Scalars,
}

kernels! {
    file blend;
    fn blend_survey(Survey);
    fn blend_transfer(Transfer);
}

kernels! {
    file blend_jacobi;
    fn blend_jacobi_start(Jacobi);
    fn blend_jacobi_small(Jacobi);
    fn blend_jacobi_large(Jacobi);
    fn blend_jacobi_paint(Jacobi);
}

kernels! {
    file blend_multigrid;
    fn blend_equations(Solver);
    fn blend_coarsen(Pair);
    fn blend_descend(Pair);
    fn blend_solve_coarsest(Coarsest);
    fn blend_ascend(Pair);
    fn blend_ascend_finest(Solver);
    fn blend_turn(Solver);
    fn blend_aim(Solver);
    fn blend_move(Solver);
    fn blend_paint_solution(Solver);
}

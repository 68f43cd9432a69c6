//! What Rust and the SRAD kernels share.

use bytemuck::{Pod, Zeroable};

pub const THREADS: u32 = 256;
/// The pixels of a row that one thread takes.
pub const QUAD: u32 = 4;
/// The columns that a warp updates: a quad in each lane but the first and the last.
pub const STRIP_WIDTH: u32 = 120;
/// The rows of a tile. Tall tiles are 6% faster at 8192², and short ones 23% faster at 512².
pub const SHORT_TILE: u32 = 8;
pub const TALL_TILE: u32 = 16;

/// A window of the survey has so many cells along each axis.
pub const CELLS_PER_SIDE: u32 = 4;
/// Decibels lie within this of 0, or are minus infinity.
pub const MAX_DECIBELS: u32 = 300;

/// How pixels become the values that diffuse.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mapping {
    /// If not 0, values are `exp(pixel / log_scale)`.
    pub log_scale: f32,
    /// Otherwise they are `pixel * gain`. As a power of two, the gain changes no rounding.
    pub gain: f32,
    /// No result exceeds the largest pixel.
    pub largest: f32,
    /// The values span more than their squares can, as where a fill value lies among them. Each
    /// coefficient is then found at its own scale, and moments are summed in double precision.
    pub is_wide: bool,
}

/// A rectangle of pixels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Area {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

/// A working image and its region, cut into tiles that are numbered row by row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layout {
    pub width: u32,
    pub height: u32,
    /// Floats from one row to the next: whole quads.
    pub pitch: u32,
    /// Tiles side by side.
    pub strips: u32,
    pub tiles: u32,
    /// `SHORT_TILE` or `TALL_TILE`.
    pub tile_rows: u32,
    pub region: Area,
}

/// What one kernel leaves for the next, and for the host. Starts as zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct State {
    /// The index of the first pixel that is refused, with every bit flipped: 0 if there is none.
    pub first_refused: u64,
    pub refused_pixel: f32,
    /// The bits of the largest pixel.
    pub largest: u32,
    /// The flipped bits of the least pixel that is not black.
    pub least: u32,
    /// Of the region.
    pub mean: f32,
    /// Its variance / mean².
    pub q0sqr: f32,
    pub blocks_done: u32,
    /// The region's pixels that are in the mask, once `srad_mask` has run.
    pub masked_area: u64,
}

/// One pass over the image. The caller's arrays are dense, and working images have the pitch.
#[repr(C)]
pub struct Pass {
    pub from: *const f32,
    pub to: *mut f32,
    pub state: *mut State,
    /// Two for each block.
    pub moments: *mut f64,
    pub layout: Layout,
    pub mapping: Mapping,
    /// See `Job::pixel_limit`.
    pub pixel_limit: f32,
    pub lambda: f32,
    /// If not 0, tiles are taken from the last to the first.
    pub backwards: u32,
    /// If above 0, the masked steps take this speckle scale instead of the region's.
    pub q0sqr: f32,
    /// Null, or dense bytes for `srad_mask`.
    pub mask: *const u8,
}

/// From the caller's pixels to intensities, or back. All arrays are dense.
#[repr(C)]
pub struct Conversion {
    pub pixels: *const f32,
    /// May be null.
    pub mask: *const u8,
    pub intensities: *mut f32,
    pub len: usize,
    pub decibels: bool,
    /// On the way back: no step was taken.
    pub is_unchanged: bool,
}

/// Where the windows of the search for a region lie. Each pair has x first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Survey {
    pub width: usize,
    pub cell: [usize; 2],
    pub step: [usize; 2],
    pub windows: [usize; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct CellSums {
    /// How many pixels are not black.
    pub lit: f64,
    pub sum: f64,
    pub squares: f64,
}

#[repr(C)]
pub struct SurveyPass {
    pub pixels: *const f32,
    /// Window by window, and in each row by row.
    pub sums: *mut CellSums,
    pub survey: Survey,
}

/// Finds a `fill::Peak` in the caller's image.
#[repr(C)]
pub struct PeakSearch {
    pub pixels: *const f32,
    /// Two zeros, which become the flipped index of the first pixel in the area, and the bits of
    /// the runner-up.
    pub found: *mut u64,
    pub layout: Layout,
    pub area: Area,
    pub largest: f32,
}

/// Either of the original's two halves of an iteration.
#[repr(C)]
pub struct Half {
    pub east: *mut f32,
    pub west: *mut f32,
    pub north: *mut f32,
    pub south: *mut f32,
    pub coefficient: *mut f32,
    pub image: *mut f32,
    pub width: usize,
    pub pixels: usize,
    /// `q0sqr` for the first half, `lambda` for the second.
    pub parameter: f32,
}

kernels! {
    file srad;
    fn srad_import(Pass);
    fn srad_find_peak(PeakSearch);
    fn srad_step_short(Pass);
    fn srad_step_tall(Pass);
    fn srad_step_short_wide(Pass);
    fn srad_step_tall_wide(Pass);
    fn srad_export(Pass);
    fn srad_mask(Pass);
    fn srad_step_masked(Pass);
    fn srad_step_masked_wide(Pass);
    fn srad_to_intensities(Conversion);
    fn srad_from_intensities(Conversion);
    fn srad_survey(SurveyPass);
}

kernels! {
    file srad_pair;
    fn srad_find_quads(Half);
    fn srad_find_pixels(Half);
    fn srad_apply_quads(Half);
    fn srad_apply_pixels(Half);
}

//! What Rust and the kernels that select patches share.

pub const PATCH_THREADS: u32 = 128;
/// The neighbours that a thread finds in one scan of its window.
pub const PATCH_SLOTS: u32 = 16;
/// The way from a pixel to a neighbour is packed with x in the highest bits and z in the lowest, so
/// that it grows along the scan. Each step has `STEP_BIAS` added.
pub const STEP_BITS: u32 = 10;
pub const STEP_BIAS: i32 = 512;

/// How pixels are compared.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Likeness {
    pub sides: [i32; 3],
    pub search_radius: i32,
    /// Of a patch. That along z is 0 in an image.
    pub radii: [i32; 3],
    pub least_distance: f32,
    /// A weight is `exp(distance * decay)`.
    pub decay: f32,
}

/// One launch, on the pixels from `start` to `end`.
#[repr(C)]
pub struct Selection {
    pub image: *const f32,
    pub bell: *const f32,
    /// That of z is null for an image.
    pub axes: [*mut u16; 3],
    pub weights: *mut f32,
    pub pixels: i64,
    pub neighbours: i64,
    pub start: i64,
    pub end: i64,
    pub likeness: Likeness,
}

kernels! {
    file patch;
    fn patch_select_any(Selection);
    fn patch_select_flat[_1 _2 _3](Selection);
}

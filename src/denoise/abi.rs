//! What the kernels of several methods share with Rust.

/// The set onto which a dual vector is projected: a ball, or a cube if `per_radius` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Ball {
    pub radius: f32,
    pub per_radius: f32,
}

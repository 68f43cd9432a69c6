//! What nonlinear diffusion shares with its kernels.

use crate::stencil::abi::March;

pub const REACH: usize = 1;
pub const PASS_2D: usize = 4;
pub const PASS_3D: usize = 2;
pub const PREFETCH_3D: usize = 2;

/// How the flux falls off at an edge.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Falloff {
    Clipped,
    PeronaMalik,
    Tukey,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Diffusion {
    pub falloff: Falloff,
    pub lambda: f32,
    pub time_step: f32,
    /// The reciprocal of the difference at which an edge begins.
    pub per_edge: f32,
    /// A clipped flux is at most `most`, and 0 for a difference above `cutoff`.
    pub most: f32,
    pub cutoff: f32,
}

kernels! {
    file ndf;
    fn ndf_clipped[_2d _2d_once _3d _3d_once](March<Diffusion>);
    fn ndf_perona_malik[_2d _2d_once _3d _3d_once](March<Diffusion>);
    fn ndf_tukey[_2d _2d_once _3d _3d_once](March<Diffusion>);
}

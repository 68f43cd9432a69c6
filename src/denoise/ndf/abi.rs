//! What nonlinear diffusion shares with its kernels.

use crate::stencil::abi::Pass;

/// How the flux between two pixels depends on their difference.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Penalty {
    Linear,
    Huber,
    PeronaMalik,
    Tukey,
    TruncatedLinear,
    TruncatedHuber,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Diffusion {
    pub penalty: Penalty,
    pub lambda: f32,
    pub time_step: f32,
    /// The difference at which an edge begins, and its reciprocal.
    pub edge: f32,
    pub per_edge: f32,
    pub only_copies: bool,
}

#[repr(C)]
pub struct DiffusionPass {
    pub pass: Pass,
    pub method: Diffusion,
}

kernels! {
    file ndf;
    fn ndf_march[_2d _3d](DiffusionPass);
}

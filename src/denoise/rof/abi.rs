//! What ROF shares with its kernels.

use crate::stencil::abi::March;

pub const REACH: usize = 1;
pub const PASS_2D: usize = 4;
pub const PASS_3D: usize = 2;
pub const PREFETCH_3D: usize = 2;
/// Added to the gradient's squared length.
pub const FLOOR: f32 = 1e-8;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rof {
    pub lambda: f32,
    pub time_step: f32,
    pub is_weighted: bool,
}

kernels! {
    file rof;
    fn rof[_2d _2d_once _3d _3d_once](March<Rof>);
    fn rof_weighted[_2d _2d_once _3d _3d_once](March<Rof>);
}

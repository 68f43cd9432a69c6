//! What LLT-ROF shares with its kernels.

use crate::stencil::abi::March;

pub const REACH: usize = 2;
pub const PASS_2D: usize = 2;
pub const PASS_3D: usize = 1;
pub const PREFETCH_3D: usize = 2;
/// Added to what is divided by.
pub const FLOOR: f32 = 1e-12;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Llt {
    pub lambda_rof: f32,
    pub lambda_llt: f32,
    pub time_step: f32,
}

kernels! {
    file llt;
    fn llt[_2d _2d_once _3d _3d_once](March<Llt>);
}

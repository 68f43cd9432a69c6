//! What TGV shares with its kernels.

use crate::denoise::abi::Ball;
use crate::stencil::abi::March;

pub const REACH: usize = 1;
pub const PASS_2D: usize = 3;
pub const PASS_3D: usize = 2;
pub const PREFETCH_3D: usize = 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tgv {
    pub lambda: f32,
    pub step: f32,
    pub image_step: f32,
    pub first_order: Ball,
    pub second_order: Ball,
}

kernels! {
    file tgv;
    fn tgv[_2d _2d_once _3d _3d_once](March<Tgv>);
}

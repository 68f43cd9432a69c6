//! What the primal-dual method shares with its kernels.

use crate::denoise::abi::Ball;
use crate::stencil::abi::March;

pub const REACH: usize = 1;
pub const PASS_2D: usize = 5;
pub const PASS_3D: usize = 4;
pub const PREFETCH_3D: usize = 0;
/// How far an iteration moves the image, for a primal step of lambda / 10.
pub const RELAXATION: f32 = 1.0 / 11.0;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PrimalDual {
    pub lambda: f32,
    pub dual_step: f32,
    pub floor: f32,
    pub ball: Ball,
    pub checks_reset_dual: bool,
}

kernels! {
    file pd;
    fn pd[_2d _2d_once _3d _3d_once](March<PrimalDual>);
}

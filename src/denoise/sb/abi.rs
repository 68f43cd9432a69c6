//! What split Bregman shares with its kernels.

use crate::denoise::abi::Ball;
use crate::stencil::abi::March;

pub const REACH: usize = 2;
pub const PASS_2D: usize = 2;
pub const PASS_3D: usize = 2;
pub const PREFETCH_3D: usize = 0;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SplitBregman {
    pub ball: Ball,
}

kernels! {
    file sb;
    fn sb[_2d _2d_once _3d _3d_once](March<SplitBregman>);
}

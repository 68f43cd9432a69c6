//! What directional TV shares with its kernels.

use crate::denoise::abi::Ball;
use crate::stencil::abi::March;

pub const REACH: usize = 1;
pub const PASS_2D: usize = 4;
pub const PASS_3D: usize = 3;
pub const PREFETCH_3D: usize = 0;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Directional {
    pub lambda: f32,
    pub rate: f32,
    pub floor: f32,
    pub ball: Ball,
    /// The reference's gradient and eta are in this unit, so that their squares stay in range.
    pub per_unit: f32,
    pub eta_squared: f32,
}

kernels! {
    file dtv;
    fn dtv[_2d _2d_once _3d _3d_once](March<Directional>);
}

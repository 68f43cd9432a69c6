//! What fourth-order diffusion shares with its kernels.

use crate::stencil::abi::March;

pub const REACH: usize = 2;
pub const PASS_2D: usize = 2;
pub const PASS_3D: usize = 1;
pub const PREFETCH_3D: usize = 2;
/// The least squared gradient that is divided by.
pub const FLOOR: f32 = 1e-7;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FourthOrder {
    pub lambda: f32,
    pub time_step: f32,
    pub per_sigma_squared: f32,
}

kernels! {
    file diff4;
    fn diff4[_2d _2d_once _3d _3d_once](March<FourthOrder>);
}

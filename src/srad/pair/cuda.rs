use crate::array::{Input, Output};
use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};

pub fn find_terms(_: &Gpu, _: &Input<f32>, _: &[Output<f32>; 5], _: usize, _: f32) -> Result<()> {
    Err(Error::new(Kind::NoGpu, "this build has no SRAD kernels"))
}

pub fn apply_terms(_: &Gpu, _: &[Input<f32>; 5], _: &Output<f32>, _: usize, _: f32) -> Result<()> {
    Err(Error::new(Kind::NoGpu, "this build has no SRAD kernels"))
}

use super::Job;
use crate::array::{Input, Output};
use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};
use crate::progress::Progress;

pub fn run(_: &Gpu, _: &Job, _: &Input<f32>, _: &Output<f32>, _: &Progress) -> Result<()> {
    Err(Error::new(Kind::NoGpu, "this build has no SRAD kernels"))
}

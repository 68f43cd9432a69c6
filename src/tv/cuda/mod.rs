//! The GPU back end.

use super::{Arrays, Job, Report};
use crate::cuda::Gpu;
use crate::error::{Error, Kind, Result};

pub fn denoise(_: &Gpu, _: &Job, _: &Arrays, _: Option<usize>, _: &mut [Report]) -> Result<()> {
    Err(Error::new(Kind::NoGpu, "TV has no GPU kernels in this build"))
}

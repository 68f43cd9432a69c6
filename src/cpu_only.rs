//! Jobs that have no GPU back end. Arrays in device memory reach them through copies.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::array::{Input, Output, Span, places};
use crate::backend::{self, Backend, Placement};
use crate::cpu;
use crate::cuda::Gpu;
use crate::error::Result;

/// Gives a job its arrays as slices.
pub struct Host<'a>(&'a Placement);

/// Runs a job that touches `arrays`, once the stream has no more work on them.
pub fn run<R>(
    placement: &Placement,
    arrays: &[&Span],
    job: impl FnOnce(&Host) -> Result<R>,
) -> Result<R> {
    require!(
        placement.backend != Some(Backend::Cuda),
        "backend is RECORE_BACKEND_CUDA, but this job runs on the CPU alone"
    );
    placement.wait_for_writers(arrays)?;
    job(&Host(placement)).inspect(|_| backend::set_last(Backend::Cpu))
}

impl Host<'_> {
    /// # Safety
    /// No overlapping [`Output`] is written while the result lives.
    pub unsafe fn read<'a, T: Pod + Send>(&self, array: &'a Input<T>) -> Result<Cow<'a, [T]>> {
        if array.place.host_can_reach() {
            // SAFETY: passed on to our caller.
            return Ok(Cow::Borrowed(unsafe { array.as_slice() }));
        }
        // SAFETY: the range is the array's own.
        unsafe { self.gpu_of(array)?.fetch(array.as_ptr(), array.len()) }.map(Cow::Owned)
    }

    /// Has `fill` write every element.
    ///
    /// # Safety
    /// No slice of an overlapping array is used from here on.
    pub unsafe fn write<T: Pod + Send>(
        &self,
        array: &Output<T>,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        if array.place.host_can_reach() {
            // SAFETY: passed on to our caller.
            return fill(unsafe { array.as_mut_slice() });
        }
        let mut values = cpu::zeroed(array.len())?;
        fill(&mut values)?;
        self.gpu_of(array)?.store(&values, array)
    }

    fn gpu_of(&self, array: &Span) -> Result<Gpu> {
        Gpu::open(None, self.0.stream, places(&[array]))
    }
}

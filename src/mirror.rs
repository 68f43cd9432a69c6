//! The caller's arrays as kernels see them: in place if they are resident, else through a copy.

use std::slice;

use bytemuck::Pod;

use crate::array::{Input, Output, Span};
use crate::cpu;
use crate::cuda::{Buffer, Gpu, Order, Place};
use crate::error::Result;

/// Below this many bytes, the driver's own staging is as fast as ours.
const STAGED_FROM: usize = 128 << 10;

pub struct Mirror<'gpu, T> {
    start: *mut T,
    copy: Option<Buffer<'gpu, T>>,
}

impl<'gpu, T> Mirror<'gpu, T> {
    /// A device address: for kernels, never to be followed here.
    pub fn ptr(&self) -> *mut T {
        self.start
    }

    pub fn of(copy: Buffer<'gpu, T>) -> Self {
        Self { start: copy.ptr(), copy: Some(copy) }
    }
}

impl Gpu {
    /// For kernels to read.
    pub fn input<T: Pod>(&self, array: &Input<T>) -> Result<Mirror<'_, T>> {
        if array.place.is_resident() {
            return Ok(Mirror { start: array.as_ptr().cast_mut(), copy: None });
        }
        self.copy_in(array)
    }

    /// For kernels to read while they write `output`.
    pub fn input_apart_from<T: Pod>(
        &self,
        array: &Input<T>,
        output: &Span,
    ) -> Result<Mirror<'_, T>> {
        if array.overlaps(output) { self.copy_in(array) } else { self.input(array) }
    }

    /// For kernels to fill, and then for [`Gpu::deliver`].
    pub fn output<T: Pod>(&self, array: &Output<T>) -> Result<Mirror<'_, T>> {
        if array.place.is_resident() {
            self.touch_output();
            return Ok(Mirror { start: array.as_mut_ptr(), copy: None });
        }
        self.alloc(array.len()).map(Mirror::of)
    }

    /// For kernels to change, and then for [`Gpu::deliver`].
    pub fn update<T: Pod>(&self, array: &Output<T>) -> Result<Mirror<'_, T>> {
        if array.place.is_resident() { self.output(array) } else { self.copy_in(array) }
    }

    /// Brings `array` up to date with its mirror.
    pub fn deliver<T: Pod>(&self, mirror: Mirror<'_, T>, array: &Output<T>) -> Result<()> {
        let Some(copy) = mirror.copy else { return Ok(()) };
        if self.is_staged(array) {
            // SAFETY: the copy is as long as the array, of which GPU back ends hold no slice.
            return unsafe {
                // Not `as_mut_slice`: only the download knows whether it gets as far as writing.
                let elements = slice::from_raw_parts_mut(array.as_mut_ptr(), array.len());
                self.download(copy.ptr(), elements, Order::InStream)
            };
        }
        if suits_staging(array) {
            // The next job will stage, and this one only has to wait.
            cpu::start_threads();
        }
        // Any kernel failure shows here, while an input that `array` overlaps is still whole.
        self.wait()?;
        self.touch_output();
        // SAFETY: as above. `Placement::run` waits for the stream before the caller gets the array back.
        unsafe { self.copy(copy.ptr(), array.as_mut_ptr(), array.len()) }
    }

    /// Writes `values` to a device array.
    pub fn store<T: Pod>(&self, values: &[T], array: &Output<T>) -> Result<()> {
        assert_eq!(values.len(), array.len());
        self.must_wait(format_args!("{} is filled from the host", array.name))?;
        self.touch_output();
        // SAFETY: the lengths agree, and `values` outlives the wait.
        unsafe { self.copy(values.as_ptr(), array.as_mut_ptr(), values.len()) }?;
        self.wait()
    }

    fn copy_in<T: Pod>(&self, array: &Input<T>) -> Result<Mirror<'_, T>> {
        let copy = self.alloc(array.len())?;
        // SAFETY: as in `deliver`.
        unsafe {
            if self.is_staged(array) {
                self.upload(array.as_slice(), copy.ptr(), Order::InStream)?;
            } else {
                self.copy(array.as_ptr(), copy.ptr(), array.len())?;
            }
        }
        Ok(Mirror::of(copy))
    }

    fn is_staged<T: Pod>(&self, array: &Input<T>) -> bool {
        suits_staging(array) && self.is_worth_pinning(array.len() * size_of::<T>())
    }
}

fn suits_staging<T: Pod>(array: &Input<T>) -> bool {
    array.place == Place::Pageable && array.len() * size_of::<T>() >= STAGED_FROM
}

//! A caller's array, in any kind of memory.

use std::ptr;

use crate::device;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Pageable,
    Pinned,
    Managed,
    Device,
}

impl Memory {
    pub const ALL: [Self; 4] = [Self::Pageable, Self::Pinned, Self::Managed, Self::Device];
}

pub struct Array<T> {
    memory: Memory,
    start: *mut T,
    len: usize,
}

impl<T: Copy> Array<T> {
    pub fn new(memory: Memory, values: &[T]) -> Self {
        let start = match memory {
            Memory::Pageable => Box::into_raw(Box::<[T]>::from(values)).cast(),
            _ => device::allocate(memory, size_of_val(values).max(1)).cast(),
        };
        let array = Self { memory, start, len: values.len() };
        array.write(values);
        array
    }

    pub fn ptr(&self) -> *mut T {
        self.start
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub fn write(&self, values: &[T]) {
        assert_eq!(values.len(), self.len);
        // SAFETY: both hold `len` elements.
        unsafe { self.copy(values.as_ptr(), self.start) };
    }

    /// The contents, once the default stream has caught up.
    pub fn to_vec(&self) -> Vec<T> {
        let mut values = Vec::with_capacity(self.len);
        // SAFETY: both have room for `len` elements, which the copy initialises.
        unsafe {
            self.copy(self.start, values.as_mut_ptr());
            values.set_len(self.len);
        }
        values
    }

    /// # Safety
    /// Both are good for `len` elements.
    unsafe fn copy(&self, from: *const T, to: *mut T) {
        // SAFETY: passed on to our caller.
        unsafe {
            match self.memory {
                Memory::Pageable => ptr::copy_nonoverlapping(from, to, self.len),
                _ => device::copy(from.cast(), to.cast(), self.len * size_of::<T>()),
            }
        }
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        // SAFETY: each undoes its own branch of `new`.
        unsafe {
            match self.memory {
                Memory::Pageable => {
                    drop(Box::from_raw(ptr::slice_from_raw_parts_mut(self.start, self.len)))
                }
                memory => device::free(memory, self.start.cast()),
            }
        }
    }
}

//! Option structs that can grow. Each starts with its own size, so that a program built against one
//! release runs with any later one.

use std::{ptr, slice};

use crate::array::check_address;
use crate::call;
use crate::error::Result;

/// A size beyond this is an uninitialised field, not a struct from the future.
const MAX_SIZE: usize = 4096;

/// # Safety
/// The type is `repr(C)`, starts with its size as a `usize`, has no padding, and is valid for any bits.
pub unsafe trait Options: Default {
    /// The size that the struct had in the first release with it.
    const FIRST_SIZE: usize;
}

/// The caller's options, with defaults for the fields that its header lacks. Null gives the defaults.
///
/// # Safety
/// `options` is null, or points to as many bytes as its first field says.
pub unsafe fn read<T: Options>(options: *const T) -> Result<T> {
    let mut known = T::default();
    if options.is_null() {
        return Ok(known);
    }
    check_address("options", options)?;
    // SAFETY: our caller vouches for the first field, and through that for the rest.
    let bytes = unsafe {
        let size = options.cast::<usize>().read_unaligned();
        require!(
            is_size_of::<T>(size),
            "the size of options is given as {size}; fill the struct with its defaults function first"
        );
        slice::from_raw_parts(options.cast::<u8>(), size)
    };
    let (shared, newer) = bytes.split_at(bytes.len().min(size_of::<T>()));
    require!(
        newer.iter().all(|&byte| byte == 0),
        "options sets a field that this release does not have"
    );
    // SAFETY: `shared` is no longer than `T`, which is valid for any bits.
    unsafe { ptr::copy_nonoverlapping(shared.as_ptr(), (&raw mut known).cast(), shared.len()) };
    Ok(known)
}

/// A field that only fills a gap is kept at 0, so that a later release may give it a meaning.
pub fn check_reserved(field: i32) -> Result<()> {
    require!(field == 0, "options sets a field that this release does not have");
    Ok(())
}

/// The body of every `recore_*_defaults`.
///
/// # Safety
/// `options` is null or points to `size` writable bytes.
pub unsafe fn write_defaults<T: Options>(options: *mut T, size: usize) -> Result<()> {
    check_writable("options", options, size)?;
    // SAFETY: passed on to our caller.
    unsafe { write(&T::default(), options, size) };
    Ok(())
}

pub fn check_writable<T: Options>(name: &str, start: *mut T, size: usize) -> Result<()> {
    check_address(name, start)?;
    require!(
        is_size_of::<T>(size),
        "the size of {name} is given as {size}, which is not its sizeof"
    );
    Ok(())
}

/// Writes as much of `value` as the caller's struct has room for, and zeros past it.
///
/// # Safety
/// `to` points to `size` writable bytes, and [`check_writable`] has passed both.
pub unsafe fn write<T: Options>(value: &T, to: *mut T, size: usize) {
    call::note_write();
    // SAFETY: each write stays within `size` bytes, which hold at least the first field.
    unsafe {
        to.cast::<u8>().write_bytes(0, size);
        to.cast::<u8>().copy_from(ptr::from_ref(value).cast(), size.min(size_of::<T>()));
        to.cast::<usize>().write_unaligned(size);
    }
}

fn is_size_of<T: Options>(size: usize) -> bool {
    const { assert!(T::FIRST_SIZE <= size_of::<T>()) };
    (T::FIRST_SIZE..=MAX_SIZE).contains(&size)
}

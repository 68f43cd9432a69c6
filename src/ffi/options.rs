//! Option structs that can grow. Each starts with its own size, so that a program built against one
//! release runs with any later one.

use std::{ptr, slice};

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
    // SAFETY: our caller vouches for the first field, and through that for the rest.
    let bytes = unsafe {
        let size = options.cast::<usize>().read_unaligned();
        check_size::<T>(size)?;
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

/// The body of every `recore_*_defaults`.
///
/// # Safety
/// `options` is null or points to `size` writable bytes.
pub unsafe fn write_defaults<T: Options>(options: *mut T, size: usize) -> Result<()> {
    require!(!options.is_null(), "options is null");
    check_size::<T>(size)?;
    let defaults = T::default();
    // SAFETY: each write stays within `size` bytes, which hold at least the first field.
    unsafe {
        options.cast::<u8>().write_bytes(0, size);
        ptr::copy_nonoverlapping(
            (&raw const defaults).cast::<u8>(),
            options.cast(),
            size.min(size_of::<T>()),
        );
        options.cast::<usize>().write_unaligned(size);
    }
    Ok(())
}

fn check_size<T: Options>(size: usize) -> Result<()> {
    const { assert!(T::FIRST_SIZE <= size_of::<T>()) };
    require!(
        (T::FIRST_SIZE..=MAX_SIZE).contains(&size),
        "the size of options is given as {size}; fill the struct with its defaults function first"
    );
    Ok(())
}

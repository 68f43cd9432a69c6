//! Fast Box-Counting, from the University of Granada. Its functions have C++ linkage, so each is
//! exported under its mangled name too.

use std::ffi::{c_int, c_longlong, c_uchar, c_uint};

use crate::array::{Input, Output};
use crate::boxcount::{self, Settings, Shape};
use crate::error::Kind;
use crate::ffi::common::at_least;
use crate::ffi::guard::legacy_guard;

/// cbindgen:ignore
pub type cudaError_t = c_int;

/// Sets `n[i]` to the number of boxes of side `2 << i` that hold a byte other than 0, in a grid `M`
/// of m x m bytes with m = 2^bits_m. Writes `nn` entries, zeros past side m / 2.
/// `TPB` has no effect. Returns 0, 1 (invalid value), 2 (out of memory) or another CUDA error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CudaBC2D(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    let _ = TPB;
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { count("CudaBC2D", 2, M, m, bits_m, nn, n) }
}

/// Sets `n[i]` to the number of boxes of side `2 << i` that hold a byte other than 0, in a grid `M`
/// of m x m x m bytes with m = 2^bits_m. Writes `nn` entries, zeros past side m / 2.
/// `TPB` has no effect. Returns 0, 1 (invalid value), 2 (out of memory) or another CUDA error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CudaBC3D(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    let _ = TPB;
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { count("CudaBC3D", 3, M, m, bits_m, nn, n) }
}

/// Sets `n[i]` to the number of boxes of side `2 << i` that hold a byte other than 0, in a grid `M`
/// of m x m x m x m bytes with m = 2^bits_m. Writes `nn` entries, zeros past side m / 2.
/// `TPB` has no effect. Returns 0, 1 (invalid value), 2 (out of memory) or another CUDA error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CudaBC4D(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    let _ = TPB;
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { count("CudaBC4D", 4, M, m, bits_m, nn, n) }
}

/// cbindgen:ignore
#[unsafe(export_name = "_Z8CudaBC2DPKhxhjiPj")]
pub unsafe extern "C" fn mangled_2d(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    // SAFETY: the same function.
    unsafe { CudaBC2D(M, m, bits_m, TPB, nn, n) }
}

/// cbindgen:ignore
#[unsafe(export_name = "_Z8CudaBC3DPKhxhjiPj")]
pub unsafe extern "C" fn mangled_3d(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    // SAFETY: the same function.
    unsafe { CudaBC3D(M, m, bits_m, TPB, nn, n) }
}

/// cbindgen:ignore
#[unsafe(export_name = "_Z8CudaBC4DPKhxhjiPj")]
pub unsafe extern "C" fn mangled_4d(
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    TPB: c_uint,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    // SAFETY: the same function.
    unsafe { CudaBC4D(M, m, bits_m, TPB, nn, n) }
}

/// # Safety
/// Unless null, `M` points to m^rank bytes and `n` to `nn` entries.
unsafe fn count(
    function: &str,
    rank: usize,
    M: *const c_uchar,
    m: c_longlong,
    bits_m: c_uchar,
    nn: c_int,
    n: *mut c_uint,
) -> cudaError_t {
    let outcome = legacy_guard(function, || {
        let side = at_least(1, "m", m)?;
        require!(
            1_usize.checked_shl(bits_m.into()) == Some(side),
            "m is {m} and bits_m is {bits_m}, but m must be 2 to the power of bits_m"
        );
        let extents = &[side; 4][..rank];
        // SAFETY: passed on to our caller.
        let (grid, output) = unsafe {
            (Input::new("M", M, extents)?, Output::new("n", n, &[at_least(0, "nn", nn)?])?)
        };
        let settings = Settings::default();
        let counts = boxcount::count(&grid, Shape::new(extents), &settings)?;
        let mut entries = crate::cpu::zeroed(output.len())?;
        for (level, entry) in (1..usize::from(bits_m)).zip(&mut entries) {
            let count = counts[level];
            *entry = c_uint::try_from(count).map_err(|_| {
                invalid!("a count of {count} is too large for n; recore_box_count has room for it")
            })?;
        }
        settings.placement.store(&entries, &output)
    });
    outcome.map_or_else(|error| runtime_code(error.kind), |()| 0)
}

/// The runtime numbers its errors as the driver does.
fn runtime_code(kind: Kind) -> cudaError_t {
    match kind {
        Kind::InvalidArgument => 1,
        Kind::OutOfMemory => 2,
        Kind::NoGpu => 100,
        Kind::Cuda(code) => code,
        _ => 999,
    }
}

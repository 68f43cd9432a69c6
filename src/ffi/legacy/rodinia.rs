//! Rodinia's two SRAD kernels, as functions that do the launch.

use std::ffi::c_int;

use crate::array::{Input, Output};
use crate::error::Result;
use crate::ffi::common::at_least;
use crate::ffi::guard::legacy_guard;
use crate::srad::pair;

/// The first half of an iteration. Writes each pixel's differences to its east, west, north and
/// south neighbours, and its diffusion coefficient to `C_cuda`.
///
/// `q0sqr` is variance / mean^2 over the region of interest. Below 0, where rounding can put it on
/// a flat region, it counts as 0. `block_size` has no effect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srad_cuda_1(
    E_C: *mut f32,
    W_C: *mut f32,
    N_C: *mut f32,
    S_C: *mut f32,
    J_cuda: *mut f32,
    C_cuda: *mut f32,
    cols: c_int,
    rows: c_int,
    q0sqr: f32,
    block_size: c_int,
) {
    let _ = block_size;
    // SAFETY: the caller keeps the rules of `srad_cuda.h`.
    let _ = legacy_guard("srad_cuda_1", || unsafe {
        let extents = checked(cols, rows, q0sqr)?;
        let output = |name, start| Output::new(name, start, &extents);
        let terms = [
            output("E_C", E_C)?,
            output("W_C", W_C)?,
            output("N_C", N_C)?,
            output("S_C", S_C)?,
            output("C_cuda", C_cuda)?,
        ];
        pair::find_terms(&Input::new("J_cuda", J_cuda, &extents)?, &terms, extents[0], q0sqr)
    });
}

/// The second half. Moves `J_cuda` on by the time step `lambda`, from what `srad_cuda_1` wrote.
///
/// `q0sqr` must be finite, as there. Neither it nor `block_size` has any effect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srad_cuda_2(
    E_C: *mut f32,
    W_C: *mut f32,
    N_C: *mut f32,
    S_C: *mut f32,
    J_cuda: *mut f32,
    C_cuda: *mut f32,
    cols: c_int,
    rows: c_int,
    lambda: f32,
    q0sqr: f32,
    block_size: c_int,
) {
    let _ = block_size;
    // SAFETY: the caller keeps the rules of `srad_cuda.h`.
    let _ = legacy_guard("srad_cuda_2", || unsafe {
        let extents = checked(cols, rows, q0sqr)?;
        let input = |name, start: *mut f32| Input::new(name, start, &extents);
        let terms = [
            input("E_C", E_C)?,
            input("W_C", W_C)?,
            input("N_C", N_C)?,
            input("S_C", S_C)?,
            input("C_cuda", C_cuda)?,
        ];
        pair::apply_terms(&terms, &Output::new("J_cuda", J_cuda, &extents)?, extents[0], lambda)
    });
}

/// Both halves refuse the same `q0sqr`, so that the second never applies what the first left stale.
fn checked(cols: c_int, rows: c_int, q0sqr: f32) -> Result<[usize; 2]> {
    require!(q0sqr.is_finite(), "q0sqr is {q0sqr}, but must be finite");
    Ok([at_least(1, "cols", cols)?, at_least(1, "rows", rows)?])
}

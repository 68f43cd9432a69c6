//! The forty arithmetic functions of the iLab Neuromorphic Vision Toolkit.

use std::ffi::c_int;

use Operand::{Bounds, Image, Nothing, Ranges, Scalar, Value};

use crate::array::{Input, Output};
use crate::error::Result;
use crate::ffi::common::at_least;
use crate::ffi::guard::legacy_guard;
use crate::math::{self, Extreme, Map, MathOperation as Operation, Total};

/// `ptr[i] += *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceAddScalar(
    ptr: *mut f32,
    offset: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceAddScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Add, ("ptr", ptr), Scalar(offset)) }
}

/// `ptr[i] += val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceAddHostScalar(
    ptr: *mut f32,
    val: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceAddHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Add, ("ptr", ptr), Value(val)) }
}

/// `im1[i] += im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceAddImages(
    im1: *mut f32,
    im2: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceAddImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Add, ("im1", im1), Image("im2", im2)) }
}

/// `res[i] = im1[i] + *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_addScalar(
    im1: *const f32,
    offset: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_addScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Add, ("im1", im1), Scalar(offset), ("res", res)) }
}

/// `res[i] = im1[i] + val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_addHostScalar(
    im1: *const f32,
    val: f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_addHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Add, ("im1", im1), Value(val), ("res", res)) }
}

/// `res[i] = im1[i] + im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_addImages(
    im1: *const f32,
    im2: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_addImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Add, ("im1", im1), Image("im2", im2), ("res", res)) }
}

/// `ptr[i] -= *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceSubtractScalar(
    ptr: *mut f32,
    offset: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceSubtractScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Subtract, ("ptr", ptr), Scalar(offset)) }
}

/// `ptr[i] -= val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceSubtractHostScalar(
    ptr: *mut f32,
    val: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceSubtractHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Subtract, ("ptr", ptr), Value(val)) }
}

/// `im1[i] -= im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceSubtractImages(
    im1: *mut f32,
    im2: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceSubtractImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Subtract, ("im1", im1), Image("im2", im2)) }
}

/// `res[i] = im1[i] - *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_subtractScalar(
    im1: *const f32,
    offset: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_subtractScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Subtract, ("im1", im1), Scalar(offset), ("res", res)) }
}

/// `res[i] = im1[i] - val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_subtractHostScalar(
    im1: *const f32,
    val: f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_subtractHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Subtract, ("im1", im1), Value(val), ("res", res)) }
}

/// `res[i] = im1[i] - im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_subtractImages(
    im1: *const f32,
    im2: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_subtractImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Subtract, ("im1", im1), Image("im2", im2), ("res", res)) }
}

/// `ptr[i] *= *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceMultiplyScalar(
    ptr: *mut f32,
    offset: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceMultiplyScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Multiply, ("ptr", ptr), Scalar(offset)) }
}

/// `ptr[i] *= val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceMultiplyHostScalar(
    ptr: *mut f32,
    val: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceMultiplyHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Multiply, ("ptr", ptr), Value(val)) }
}

/// `im1[i] *= im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceMultiplyImages(
    im1: *mut f32,
    im2: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceMultiplyImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Multiply, ("im1", im1), Image("im2", im2)) }
}

/// `res[i] = im1[i] * *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_multiplyScalar(
    im1: *const f32,
    offset: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_multiplyScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Multiply, ("im1", im1), Scalar(offset), ("res", res)) }
}

/// `res[i] = im1[i] * val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_multiplyHostScalar(
    im1: *const f32,
    val: f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_multiplyHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Multiply, ("im1", im1), Value(val), ("res", res)) }
}

/// `res[i] = im1[i] * im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_multiplyImages(
    im1: *const f32,
    im2: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_multiplyImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Multiply, ("im1", im1), Image("im2", im2), ("res", res)) }
}

/// `ptr[i] /= *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceDivideScalar(
    ptr: *mut f32,
    offset: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceDivideScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Divide, ("ptr", ptr), Scalar(offset)) }
}

/// `ptr[i] /= val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceDivideHostScalar(
    ptr: *mut f32,
    val: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceDivideHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Divide, ("ptr", ptr), Value(val)) }
}

/// `im1[i] /= im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceDivideImages(
    im1: *mut f32,
    im2: *const f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceDivideImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Divide, ("im1", im1), Image("im2", im2)) }
}

/// `res[i] = im1[i] / *offset`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_divideScalar(
    im1: *const f32,
    offset: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_divideScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Divide, ("im1", im1), Scalar(offset), ("res", res)) }
}

/// `res[i] = im1[i] / val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_divideHostScalar(
    im1: *const f32,
    val: f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_divideHostScalar", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Divide, ("im1", im1), Value(val), ("res", res)) }
}

/// `res[i] = im1[i] / im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_divideImages(
    im1: *const f32,
    im2: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_divideImages", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Divide, ("im1", im1), Image("im2", im2), ("res", res)) }
}

/// `res[i] = im1[i] > im2[i] ? im1[i] : im2[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_takeMax(
    im1: *const f32,
    im2: *const f32,
    res: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_takeMax", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Larger, ("im1", im1), Image("im2", im2), ("res", res)) }
}

/// `ptr[i] = fabsf(ptr[i])`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_abs(ptr: *mut f32, tile_len: c_int, sz: c_int) {
    let call = Call { function: "cuda_c_abs", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Absolute, ("ptr", ptr), Nothing) }
}

/// `ptr[i] = ptr[i] < 0 ? 0 : ptr[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceRectify(ptr: *mut f32, tile_len: c_int, sz: c_int) {
    let call = Call { function: "cuda_c_inplaceRectify", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Clamp, ("ptr", ptr), Bounds(0.0, f32::INFINITY)) }
}

/// `ptr[i] = val`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_clear(ptr: *mut f32, val: f32, tile_len: c_int, sz: c_int) {
    let call = Call { function: "cuda_c_clear", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Fill, ("ptr", ptr), Value(val)) }
}

/// `ptr[i] = ptr[i] < cmin ? cmin : ptr[i] > cmax ? cmax : ptr[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceClamp(
    ptr: *mut f32,
    cmin: f32,
    cmax: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceClamp", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Clamp, ("ptr", ptr), Bounds(cmin, cmax)) }
}

/// Maps `*omin` to `nmin` and `*omax` to `nmax`, linearly. If those two are equal, all becomes `nmin`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceNormalize(
    ptr: *mut f32,
    omin: *const f32,
    omax: *const f32,
    nmin: f32,
    nmax: f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_inplaceNormalize", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.in_place(Operation::Normalize, ("ptr", ptr), Ranges([omin, omax], [nmin, nmax])) }
}

/// `res[i] = im[i] * im[i]`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_squared(im: *const f32, res: *mut f32, tile_len: c_int, sz: c_int) {
    let call = Call { function: "cuda_c_squared", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Square, ("im", im), Nothing, ("res", res)) }
}

/// `res[i] = sqrtf(im[i])`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_sqrt(im: *const f32, res: *mut f32, tile_len: c_int, sz: c_int) {
    let call = Call { function: "cuda_c_sqrt", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::SquareRoot, ("im", im), Nothing, ("res", res)) }
}

/// `out[i] = sqrtf(real[i] * real[i] + imag[i] * imag[i])`
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_quadEnergy(
    real: *const f32,
    imag: *const f32,
    out: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_quadEnergy", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.map(Operation::Magnitude, ("real", real), Image("imag", imag), ("out", out)) }
}

/// Sets `dest[0]` to the least value. NaN is skipped, unless all are NaN. `buf` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_getMin(
    src: *const f32,
    dest: *mut f32,
    buf: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let _ = buf;
    let call = Call { function: "cuda_c_getMin", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.extreme(Extreme::Min, src, ("dest", dest), None) }
}

/// Sets `dest[0]` to the greatest value. NaN is skipped, unless all are NaN. `buf` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_getMax(
    src: *const f32,
    dest: *mut f32,
    buf: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let _ = buf;
    let call = Call { function: "cuda_c_getMax", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.extreme(Extreme::Max, src, ("dest", dest), None) }
}

/// Sets `dest[0]` to the sum, which is the same from run to run. `buf` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_getSum(
    src: *const f32,
    dest: *mut f32,
    buf: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let _ = buf;
    let call = Call { function: "cuda_c_getSum", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.total(Total::Sum, src, dest) }
}

/// Sets `dest[0]` to the mean, which is the same from run to run. `buf` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_getAvg(
    src: *const f32,
    dest: *mut f32,
    buf: *mut f32,
    tile_len: c_int,
    sz: c_int,
) {
    let _ = buf;
    let call = Call { function: "cuda_c_getAvg", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.total(Total::Mean, src, dest) }
}

/// Sets `buf[0]` to what `cuda_c_getMin` gives, and `loc[0]` to the lowest index that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_findMin(
    src: *const f32,
    buf: *mut f32,
    loc: *mut c_int,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_findMin", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.extreme(Extreme::Min, src, ("buf", buf), Some(loc)) }
}

/// Sets `buf[0]` to what `cuda_c_getMax` gives, and `loc[0]` to the lowest index that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_findMax(
    src: *const f32,
    buf: *mut f32,
    loc: *mut c_int,
    tile_len: c_int,
    sz: c_int,
) {
    let call = Call { function: "cuda_c_findMax", tile_len, sz };
    // SAFETY: the caller keeps the rules in recore.h.
    unsafe { call.extreme(Extreme::Max, src, ("buf", buf), Some(loc)) }
}

/// Fades the edges of a `w` x `h` image. Along each axis, a pixel `i` away from the nearer edge is
/// scaled by `(i + 1) / (borderSize + 1)` if `i < borderSize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_c_inplaceAttenuateBorders(
    im: *mut f32,
    borderSize: c_int,
    tile_len: c_int,
    w: c_int,
    h: c_int,
) {
    let _ = legacy_guard("cuda_c_inplaceAttenuateBorders", || {
        at_least(1, "tile_len", tile_len)?;
        let border = at_least(0, "borderSize", borderSize)?;
        let (width, height) = (at_least(0, "w", w)?, at_least(0, "h", h)?);
        if width == 0 || height == 0 {
            return Ok(());
        }
        // SAFETY: the caller keeps the rules in recore.h.
        let image = unsafe { Output::new("im", im, &[width, height]) }?;
        math::attenuate_borders(&image, width, border)
    });
}

/// A pointer, and what the header calls it.
type Named<Pointer> = (&'static str, Pointer);

/// What an operation takes besides its first image.
enum Operand {
    Nothing,
    Image(&'static str, *const f32),
    Scalar(*const f32),
    Value(f32),
    Bounds(f32, f32),
    Ranges([*const f32; 2], [f32; 2]),
}

/// What all calls but one have in common. The unsafe methods need every pointer to be null or to
/// cover what the header says: `sz` floats for an image, and one element otherwise.
#[derive(Clone, Copy)]
struct Call {
    function: &'static str,
    tile_len: c_int,
    sz: c_int,
}

impl Call {
    /// Gives `body` the length, unless that is 0.
    fn run(self, body: impl FnOnce(usize) -> Result<()>) {
        let _ = legacy_guard(self.function, || {
            at_least(1, "tile_len", self.tile_len)?;
            match at_least(0, "sz", self.sz)? {
                0 => Ok(()),
                len => body(len),
            }
        });
    }

    unsafe fn in_place(self, operation: Operation, image: Named<*mut f32>, operand: Operand) {
        // SAFETY: passed on to our caller.
        unsafe { self.map(operation, (image.0, image.1), operand, image) }
    }

    unsafe fn map(
        self,
        operation: Operation,
        first: Named<*const f32>,
        operand: Operand,
        result: Named<*mut f32>,
    ) {
        // SAFETY: passed on to our caller.
        self.run(|len| unsafe {
            let result = Output::new(result.0, result.1, &[len])?;
            // Asking the driver where a pointer lies is a good part of a small call's cost.
            let image = |name, start| {
                if start == result.as_ptr() { Ok(*result) } else { Input::new(name, start, &[len]) }
            };
            let scalar = |name, start| Input::new(name, start, &[]).map(Some);
            let mut map = Map::new(operation, image(first.0, first.1)?);
            match operand {
                Nothing => {}
                Image(name, start) => map.second = Some(image(name, start)?),
                Scalar(offset) => map.scalars[0] = scalar("offset", offset)?,
                Value(value) => map.values[0] = value,
                Bounds(low, high) => map.values = [low, high],
                Ranges([omin, omax], new) => {
                    map.scalars = [scalar("omin", omin)?, scalar("omax", omax)?];
                    map.values = new;
                }
            }
            map.run(&result)
        });
    }

    unsafe fn total(self, total: Total, src: *const f32, dest: *mut f32) {
        // SAFETY: passed on to our caller.
        self.run(|len| unsafe {
            total.run(&Input::new("src", src, &[len])?, &Output::new("dest", dest, &[])?)
        });
    }

    unsafe fn extreme(
        self,
        extreme: Extreme,
        src: *const f32,
        value: Named<*mut f32>,
        loc: Option<*mut c_int>,
    ) {
        // SAFETY: passed on to our caller.
        self.run(|len| unsafe {
            let image = Input::new("src", src, &[len])?;
            let value = Output::new(value.0, value.1, &[])?;
            let index = loc.map(|loc| Output::new("loc", loc, &[])).transpose()?;
            extreme.run(&image, &value, index.as_ref())
        });
    }
}

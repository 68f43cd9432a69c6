//! The calls of image arithmetic.

use recore::ffi::legacy::ilab::*;

use super::{Bound, pixels};
use crate::calls::caller::{Caller, Element, Role};

pub fn attenuate_borders(c: &mut Caller) -> Bound {
    let (image, border, tile) = (result(c), c.int(3, 0..), c.int(256, 1..));
    let [width, height] = [0, 1].map(|axis| c.length(c.setup.shape[axis]));
    bind!(cuda_c_inplaceAttenuateBorders(image, border, tile, width, height))
}

pub fn image(c: &mut Caller) -> *mut f32 {
    c.input(pixels(c))
}

pub fn result(c: &mut Caller) -> *mut f32 {
    c.output(pixels(c))
}

pub fn scalar(c: &mut Caller) -> *mut f32 {
    c.input(1)
}

pub fn value(c: &mut Caller) -> f32 {
    c.operand(1.25)
}

pub fn answer(c: &mut Caller) -> *mut f32 {
    c.output(1)
}

pub fn index(c: &mut Caller) -> *mut i32 {
    c.results(Role::Output, Element::Exact, 1)
}

/// recore needs none.
pub fn scratch(_: &mut Caller) -> *mut f32 {
    std::ptr::null_mut()
}

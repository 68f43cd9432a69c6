//! The calls of SRAD.

use recore::ffi::{legacy::rodinia::*, srad::*};

use super::Bound;
use super::arithmetic::{image, result};
use crate::calls::caller::{Caller, Element, Role};

pub fn srad(c: &mut Caller, log_scale: f32) -> Bound {
    let [width, height, _] = c.setup.shape;
    let [input, output] = c.pair(|c, role| c.floats(role, width * height));
    let options = recore_srad_options {
        size: c.grown_size_of::<recore_srad_options>(88),
        placement: c.placement(),
        region_x: c.long(0, 0..width as i64),
        region_y: c.long(0, 0..height as i64),
        region_width: c.long(0, 0..=width as i64),
        region_height: c.long(0, 0..=height as i64),
        iterations: c.iterations(0).into(),
        lambda: c.parameter(0.5),
        log_scale: c.parameter(log_scale),
        ..Default::default()
    };
    bind!(recore_srad(input, output, c.extent(width), c.extent(height), c.options(options)))
}

pub fn masked_srad(c: &mut Caller) -> Bound {
    let [width, height, _] = c.setup.shape;
    let [input, output] = c.pair(|c, role| c.floats(role, width * height));
    let mask: Vec<u8> = (0..width * height).map(|index| u8::from(index % 11 != 3)).collect();
    let options = recore_srad_options {
        size: c.grown_size_of::<recore_srad_options>(88),
        placement: c.placement(),
        iterations: c.iterations(0).into(),
        mask: c.array(Role::OptionalInput, Element::Exact, &mask),
        auto_region: 1,
        decibels: 1,
        ..Default::default()
    };
    bind!(recore_srad(input, output, c.extent(width), c.extent(height), c.options(options)))
}

pub fn srad_terms(c: &mut Caller) -> Bound {
    let [east, west, north, south] = [(); 4].map(|()| result(c));
    let (image, coefficient) = (image(c), result(c));
    let [cols, rows] = [0, 1].map(|axis| c.amount(c.setup.shape[axis], 1));
    let (q0sqr, block) = (c.parameter(0.1), c.int(16, ..));
    bind!(srad_cuda_1(east, west, north, south, image, coefficient, cols, rows, q0sqr, block))
}

pub fn srad_step(c: &mut Caller) -> Bound {
    let [east, west, north, south] = [(); 4].map(|()| image(c));
    let (result, coefficient) = (result(c), image(c));
    let [cols, rows] = [0, 1].map(|axis| c.amount(c.setup.shape[axis], 1));
    let (step, q0sqr, block) = (c.parameter(0.5), c.parameter(0.1), c.int(16, ..));
    bind!(srad_cuda_2(
        east,
        west,
        north,
        south,
        result,
        coefficient,
        cols,
        rows,
        step,
        q0sqr,
        block
    ))
}

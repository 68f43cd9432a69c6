//! The calls of the toolkit's other jobs.

use recore::ffi::{energy::*, nonlocal::*, resize::*, tnv::*};

use super::denoisers::on_arrays;
use super::{Bound, pixels, voxels};
use crate::calls::caller::{Caller, Element, Role};

const NEIGHBOURS: usize = 3;

/// The tables of x, y and z. An image has no z.
fn coordinates(c: &mut Caller, role: Role) -> [*mut u16; 3] {
    [0, 1, 2].map(|axis| {
        let side = c.setup.shape[axis];
        let values = c.noise().take(NEIGHBOURS * voxels(c)).map(|it| (it * side as f32) as u16);
        match (axis, side) {
            (2, 1) => std::ptr::null_mut(),
            _ => c.array(role, Element::Exact, &values.collect::<Vec<_>>()),
        }
    })
}

pub fn patch_select(c: &mut Caller) -> Bound {
    let input = c.input(voxels(c));
    let ([x, y, z], weights) = (coordinates(c, Role::Output), c.output(NEIGHBOURS * voxels(c)));
    let options = recore_patch_select_options {
        size: c.size_of::<recore_patch_select_options>(),
        placement: c.placement(),
        search_radius: c.long(1, 0..=511),
        patch_radius: c.long(1, 0..=63),
        // Every weight is 1, so no back end's rounding changes their order.
        h: c.parameter(1e6),
        least_distance: c.parameter(1e-12),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let (count, options) = (c.extent(NEIGHBOURS), c.options(options));
    bind!(recore_patch_select(input, x, y, z, weights, width, height, depth, count, options))
}

pub fn nltv(c: &mut Caller) -> Bound {
    let ([x, y, z], weights) = (coordinates(c, Role::Input), c.input(NEIGHBOURS * voxels(c)));
    let [input, output] = c.pair(|c, role| c.floats(role, voxels(c)));
    let options = recore_nltv_options {
        size: c.size_of::<recore_nltv_options>(),
        placement: c.cpu_placement(),
        iterations: c.long(2, 0..1 << 31),
        lambda: c.parameter(0.04),
        reserved: c.int(0, 0..=0),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let (count, options) = (c.extent(NEIGHBOURS), c.options(options));
    bind!(recore_nltv_denoise(
        input, output, x, y, z, weights, width, height, depth, count, options
    ))
}

pub fn tnv(c: &mut Caller) -> Bound {
    let options = |c: &mut Caller| recore_tnv_options {
        size: c.size_of::<recore_tnv_options>(),
        placement: c.cpu_placement(),
        iterations: c.long(c.setup.iterations.into(), 0..1 << 31),
        lambda: c.parameter(0.04),
        tolerance: c.parameter(0.0),
        ..Default::default()
    };
    on_arrays(c, recore_tnv_denoise, options)
}

pub fn tv_energy(c: &mut Caller) -> Bound {
    let (image, original) = (c.input(voxels(c)), c.floats(Role::OptionalInput, voxels(c)));
    let options = recore_tv_energy_options {
        size: c.size_of::<recore_tv_energy_options>(),
        placement: c.cpu_placement(),
        lambda: c.parameter(0.04),
        reserved: c.int(0, 0..=0),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let energy = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_tv_energy(image, original, width, height, depth, c.options(options), energy))
}

/// The width and the height change places.
pub fn resize(c: &mut Caller) -> Bound {
    let [input, output] = c.pair(|c, role| c.floats(role, pixels(c)));
    let options = recore_resize_options {
        size: c.size_of::<recore_resize_options>(),
        placement: c.cpu_placement(),
        ..Default::default()
    };
    let [width, height, new_width, new_height] =
        [0, 1, 1, 0].map(|axis| c.extent(c.setup.shape[axis]));
    bind!(recore_resize(input, output, width, height, new_width, new_height, c.options(options)))
}

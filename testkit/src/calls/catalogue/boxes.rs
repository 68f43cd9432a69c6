//! The calls of box counting.

use recore::ffi::boxcount::*;

use super::{Bound, voxels};
use crate::calls::caller::{Caller, Element, Role};

/// Sparse, but never empty.
fn grid(c: &mut Caller, len: usize) -> *const u8 {
    let mut grid: Vec<u8> = c.noise().take(len).map(|value| u8::from(value < 0.05)).collect();
    grid[0] = 1;
    c.array(Role::Input, Element::Exact, &grid)
}

pub fn shape(c: &mut Caller) -> *const i64 {
    let shape = c.setup.shape.map(|side| c.extent(side));
    c.on_host(|c| c.array(Role::Input, Element::Exact, &shape))
}

fn box_options(c: &mut Caller) -> *const recore_box_options {
    let options = recore_box_options {
        size: c.grown_size_of::<recore_box_options>(48),
        placement: c.placement(),
        device_memory_limit: c.long(0, 0..),
        ..Default::default()
    };
    c.options(options)
}

/// With no grid to address, no extent is too large.
pub fn box_levels(c: &mut Caller) -> Bound {
    let shape = c.setup.shape.map(|side| c.long(side as i64, 1..));
    let shape = c.on_host(|c| c.array(Role::Input, Element::Exact, &shape));
    bind!(recore_box_levels(shape, c.int(3, 2..=4)))
}

pub fn box_count(c: &mut Caller) -> Bound {
    let (grid, counts) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 30));
    let (rank, levels) = (c.int(3, 2..=4), c.int(30, 1..=RECORE_BOX_MAX_LEVELS));
    bind!(recore_box_count(grid, shape(c), rank, counts, levels, box_options(c)))
}

pub fn fractal_dimension(c: &mut Caller) -> Bound {
    let (grid, fit) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 1));
    let (rank, [least, most]) = (c.int(3, 2..=4), [(); 2].map(|()| c.long(0, 0..)));
    bind!(recore_fractal_dimension(grid, shape(c), rank, least, most, fit, box_options(c)))
}

pub fn fit_box_counts(c: &mut Caller) -> Bound {
    let counts = [81, 27, 9, 3, 1].map(|count| c.long(count, 0..));
    let counts = c.on_host(|c| c.array(Role::Input, Element::Exact, &counts));
    let (levels, [least, most]) = (c.int(5, 1..=63), [(); 2].map(|()| c.long(0, 0..)));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_box_counts(counts, levels, least, most, fit))
}

fn listed(c: &mut Caller, values: [i64; 3], least: i64) -> *const i64 {
    let values = values.map(|value| c.long(value, least..));
    c.on_host(|c| c.array(Role::Input, Element::Exact, &values))
}

pub fn box_count_of_any_side(c: &mut Caller) -> Bound {
    let (grid, counts) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 3));
    let options = recore_box_options {
        size: c.grown_size_of::<recore_box_options>(48),
        placement: c.placement(),
        sides: listed(c, [1, 3, 10], 1),
        side_count: 3,
        offsets: c.int(2, 1..=RECORE_BOX_MAX_OFFSETS),
        outline: 1,
        crop: c.int(1, -1..=1),
        ..Default::default()
    };
    bind!(recore_box_count(grid, shape(c), c.int(3, 2..=4), counts, 3, c.options(options)))
}

pub fn fit_box_sides(c: &mut Caller) -> Bound {
    let (counts, sides) = (listed(c, [64, 8, 1], 0), listed(c, [1, 3, 9], 1));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_box_sides(counts, sides, c.int(3, 1..=RECORE_BOX_MAX_SIDES), fit))
}

pub fn fit_object_counts(c: &mut Caller) -> Bound {
    let (counts, shape) = (listed(c, [81, 25, 9], 0), listed(c, [9, 9, 1], 1));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_object_counts(counts, c.int(3, 1..=63), shape, c.int(3, 2..=4), fit))
}

pub fn fastbc<Status: 'static>(
    c: &mut Caller,
    rank: u32,
    count: unsafe extern "C" fn(*const u8, i64, u8, u32, i32, *mut u32) -> Status,
) -> Bound {
    let bits = (voxels(c).ilog2() / rank).max(2) as u8;
    let (side, levels) = (1_usize << bits, usize::from(bits) - 1);
    bind!(count(
        grid(c, side.pow(rank)),
        c.extent(side),
        c.integer(bits, &[0, 63, 64, u8::MAX], bits..=bits),
        c.integer(128, &[0, u32::MAX], ..),
        c.amount(levels, 0),
        c.results(Role::Output, Element::Exact, levels),
    ))
}

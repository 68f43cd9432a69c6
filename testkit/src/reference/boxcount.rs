//! Box counting, straight from its definition.

use std::collections::BTreeSet;

/// The coordinates of each voxel, in the order of memory. `shape` has the width first.
pub fn coordinates(shape: &[usize]) -> impl Iterator<Item = [usize; 4]> {
    (0..shape.iter().product()).map(move |mut index: usize| {
        let mut at = [0; 4];
        for (coordinate, extent) in at.iter_mut().zip(shape) {
            (index, *coordinate) = (index / extent, index % extent);
        }
        at
    })
}

/// For each side 1, 2, 4, ..., how many different boxes the set voxels fall in.
pub fn box_counts(grid: &[u8], shape: &[usize], levels: usize) -> Vec<i64> {
    let set = coordinates(shape).zip(grid).filter(|&(_, &byte)| byte != 0);
    let mut boxes: BTreeSet<[usize; 4]> = set.map(|(at, _)| at).collect();
    let mut counts = Vec::new();
    for _ in 0..levels {
        counts.push(boxes.len() as i64);
        boxes = boxes.iter().map(|at| at.map(|coordinate| coordinate / 2)).collect();
    }
    counts
}

/// The set voxels. Those of the `outline` have a neighbour that is not set.
pub fn voxels(grid: &[u8], shape: &[usize], outline: bool) -> BTreeSet<[usize; 4]> {
    let set = coordinates(shape).zip(grid).filter(|&(_, &byte)| byte != 0);
    let set: BTreeSet<[usize; 4]> = set.map(|(at, _)| at).collect();
    // An axis of length 1 is no axis, but a single row is a picture.
    let axes: Vec<usize> = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
    let has_neighbour = |mut at: [usize; 4], axis: usize, by: isize| {
        at[axis] = at[axis].wrapping_add_signed(by);
        set.contains(&at)
    };
    let is_inner = |at| {
        axes.len() > 1
            && axes.iter().all(|&it| has_neighbour(at, it, -1) && has_neighbour(at, it, 1))
    };
    set.iter().copied().filter(|&at| !(outline && is_inner(at))).collect()
}

/// The fewest boxes of `side` that hold `voxels`, over all offsets along the first `rank` axes.
pub fn least_count(
    voxels: &BTreeSet<[usize; 4]>,
    rank: usize,
    side: usize,
    offsets: usize,
    crop: bool,
) -> i64 {
    let start = |axis: usize| voxels.iter().map(|at| at[axis]).min().filter(|_| crop).unwrap_or(0);
    let origin = [0, 1, 2, 3].map(start);
    let count = |steps: [usize; 4]| {
        let along =
            |at: &[usize; 4], it: usize| (at[it] - origin[it] + steps[it] * side / offsets) / side;
        let boxes = voxels.iter().map(|at| [0, 1, 2, 3].map(|axis| along(at, axis)));
        boxes.collect::<BTreeSet<_>>().len() as i64
    };
    coordinates(&vec![offsets; rank]).map(count).min().unwrap()
}

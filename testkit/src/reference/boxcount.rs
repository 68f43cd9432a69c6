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

//! The sizes of arithmetic's launches.

use super::abi::{MATH_LINE, MATH_MAX_BLOCKS, MATH_QUAD, MATH_REDUCE_BATCH, MATH_THREADS};

const THREADS: usize = MATH_THREADS as usize;
/// The floats that a block of a map writes, and that one of a reduction reads at a time.
const MAP_TILE: usize = THREADS * MATH_QUAD as usize;
const REDUCTION_TILE: usize = THREADS * MATH_REDUCE_BATCH as usize;

/// Tiles are counted from the cache line that the result starts in.
pub fn map_blocks(result_address: usize, len: usize) -> usize {
    let lead = result_address / size_of::<f32>() % MATH_LINE as usize;
    (lead + len).div_ceil(MAP_TILE)
}

/// No more than run at once, since the last block merges the results of all.
pub fn reduction_blocks(len: usize, multiprocessors: usize, blocks_on_each: usize) -> usize {
    len.div_ceil(REDUCTION_TILE).min(multiprocessors * blocks_on_each).min(MATH_MAX_BLOCKS as usize)
}

/// The part of an image that lies within some pixels of an edge.
pub struct Border {
    /// How many rows lie in it whole, and how many columns.
    pub rows: usize,
    pub columns: usize,
    pub pixels: usize,
}

impl Border {
    pub fn new(width: usize, height: usize, thickness: usize) -> Self {
        let (rows, columns) = (height.min(2 * thickness), width.min(2 * thickness));
        Self { rows, columns, pixels: rows * width + (height - rows) * columns }
    }

    pub fn blocks(&self) -> usize {
        self.pixels.div_ceil(THREADS)
    }
}

#[cfg(test)]
mod tests {
    use plankit::{any_chip, for_all};
    use proptest::prelude::*;

    use super::*;
    use crate::tuning;

    fn any_len() -> impl Strategy<Value = usize> {
        prop_oneof![1..10_000_usize, 1..1_usize << 24, 1..1_usize << 31, Just(i32::MAX as usize)]
    }

    #[test]
    fn a_map_covers_its_result_with_no_block_to_spare() {
        for_all(2000, (1_usize << 20..1 << 44, any_len()), |(float, len)| {
            let line_start = float - float % MATH_LINE as usize;
            let covered = map_blocks(float * size_of::<f32>(), len) * MAP_TILE;
            assert!((float + len..float + len + MAP_TILE).contains(&(line_start + covered)));
            assert!(u32::try_from(covered).is_ok(), "the kernel's index would wrap");
        });
    }

    #[test]
    fn a_reduction_uses_every_multiprocessor_in_one_wave() {
        for_all(2000, (any_chip(), any_len(), 16..=128_usize), |(chip, len, registers)| {
            let resident = chip.resident_blocks(THREADS, registers, 64);
            let each = resident.min(tuning::for_chip(chip.capability).reduction_blocks);
            let blocks = reduction_blocks(len, chip.multiprocessors, each);
            let tiles = len.div_ceil(REDUCTION_TILE);
            assert!((tiles.min(chip.multiprocessors)..=tiles).contains(&blocks));
            assert!(
                blocks <= resident * chip.multiprocessors && blocks <= MATH_MAX_BLOCKS as usize
            );
            let past_last_step = len + blocks * REDUCTION_TILE;
            assert!(u32::try_from(past_last_step).is_ok(), "the kernel's index would wrap");
        });
    }

    #[test]
    fn a_border_has_a_thread_for_each_pixel_near_an_edge() {
        for_all(500, (1..60_usize, 1..60_usize, 0..40_usize), |(width, height, thickness)| {
            let is_near = |at: usize, extent: usize| at.min(extent - 1 - at) < thickness;
            let in_border = |at: &usize| is_near(at % width, width) || is_near(at / width, height);
            let border = Border::new(width, height, thickness);
            assert_eq!(border.pixels, (0..width * height).filter(in_border).count());
            assert_eq!(border.rows, (0..height).filter(|&y| is_near(y, height)).count());
            assert_eq!(border.columns, (0..width).filter(|&x| is_near(x, width)).count());
            assert!(border.blocks() * THREADS >= border.pixels);
        });
    }
}

//! How box counting is cut up on the GPU: into slabs that fit its memory, and into threads' work.

use super::Shape;
use super::abi::{BOX_CHUNK, BOX_PACK_ROWS, BOX_THREADS};
use crate::error::{Error, Kind, Result};

/// Larger slabs are no faster: packing one takes a sixtieth of the time that sending it does.
const SLAB_BYTES: usize = 256 << 20;
/// Kernels index their work with 32 bits, which is enough for a cube of 256 GiB.
const MAX_INDEX: usize = i32::MAX as usize;

/// The device memory of a job, and how its grid is cut along the slowest axis. A slab that is not
/// the last has an even thickness.
pub struct Plan {
    shape: Shape,
    /// The length of the array of counts.
    pub levels: usize,
    /// Odd and even levels take turns in two arrays of bits, of so many words.
    pub words: [usize; 2],
    pub layers: usize,
    pub layer_bytes: usize,
    pub thickness: usize,
}

impl Plan {
    /// A resident grid needs no copy, and so is one slab.
    pub fn new(shape: Shape, is_resident: bool, limit: Option<usize>) -> Result<Self> {
        let (levels, words) = (shape.levels().max(2), [1, 2].map(|it| words(shape.at_level(it))));
        if words[0] > MAX_INDEX {
            return Err(too_large());
        }
        let layers = shape.0[shape.rank() - 1];
        let (layer_bytes, limit) = (shape.voxels() / layers, limit.unwrap_or(usize::MAX));
        let kept = (words[0] + words[1]) * size_of::<u32>() + levels * size_of::<u64>();
        let least = kept + if is_resident { 0 } else { layers.min(2) * layer_bytes };
        check_limit(limit, least)?;
        let fitting = (limit - kept).min(SLAB_BYTES) / layer_bytes;
        let thickness = if is_resident { layers } else { (fitting & !1).max(2) };
        Ok(Self { shape, levels, words, layers, layer_bytes, thickness })
    }

    pub fn shape_of(&self, layers: usize) -> Shape {
        let mut shape = self.shape;
        shape.0[self.shape.rank() - 1] = layers;
        shape
    }

    /// False if the slabs are as thin as can be.
    pub fn make_thinner(&mut self) -> bool {
        let before = self.thickness.min(self.layers);
        self.thickness = ((before / 2) & !1).max(2);
        self.thickness < before
    }
}

/// How many rows are sent at a time for boxes of any side, which have `lattices` counts.
pub fn rows_per_slab(
    shape: Shape,
    lattices: usize,
    is_resident: bool,
    limit: Option<usize>,
) -> Result<usize> {
    if words(shape).max(shape.width()) > MAX_INDEX {
        return Err(too_large());
    }
    // The grid's bits, the rows of two lattices, and the bounds. Each slab is freed before those.
    let bits = words(shape) * size_of::<u32>();
    let counts = (lattices + 4) * size_of::<u64>();
    let (row, limit) = (if is_resident { 0 } else { shape.width() }, limit.unwrap_or(usize::MAX));
    check_limit(limit, bits + counts + row.max(2 * bits))?;
    let room = (limit - bits - counts).min(SLAB_BYTES);
    Ok(room.checked_div(row).map_or(shape.rows(), |rows| rows.max(1)))
}

fn check_limit(limit: usize, least: usize) -> Result<()> {
    if limit < least {
        let message = format!("device_memory_limit is {limit}, but {least} bytes are needed");
        return Err(Error::new(Kind::OutOfMemory, message));
    }
    Ok(())
}

/// The threads' work in packing a slab to bits. See [`super::abi::BoxPack`].
pub struct Packing {
    /// Some rows do not start at a multiple of `BOX_CHUNK`, and so touch one chunk more.
    pub is_skewed: bool,
    pub chunks: usize,
    pub bands: usize,
    pub items: usize,
}

impl Packing {
    /// `rank` is that of the whole grid.
    pub fn new(rank: usize, address: usize, slab: Shape) -> Result<Self> {
        let is_skewed = !(address | slab.width()).is_multiple_of(BOX_CHUNK as usize);
        let [width, height, depth, frames] = slab.at_level(1).0;
        // A chunk makes one byte of level 1.
        let chunks = width.div_ceil(u32::BITS as usize) * size_of::<u32>() + usize::from(is_skewed);
        let bands = height.div_ceil(BOX_PACK_ROWS as usize >> (rank - 1));
        let items = chunks * bands * depth * frames;
        if items > MAX_INDEX {
            return Err(too_large());
        }
        Ok(Self { is_skewed, chunks, bands, items })
    }
}

/// A thread for each item, up to some waves of blocks. Past that, a thread takes several.
pub fn blocks(items: usize, blocks_in_wave: usize, waves: usize) -> usize {
    items.div_ceil(BOX_THREADS as usize).min(blocks_in_wave * waves)
}

/// What a level takes as bits.
pub fn words(level: Shape) -> usize {
    level.width().div_ceil(u32::BITS as usize) * level.rows()
}

/// Reported as a lack of memory, so that the CPU takes over where it can.
fn too_large() -> Error {
    Error::new(Kind::OutOfMemory, "the grid is too large for the GPU")
}

#[cfg(test)]
mod tests {
    use plankit::{any_chip, for_all};
    use proptest::prelude::*;

    use super::*;
    use crate::tuning;

    /// Up to 4 GiB.
    fn any_extents() -> impl Strategy<Value = Vec<usize>> {
        let of_rank = |rank: usize| {
            prop::collection::vec(prop_oneof![1..20_usize, 1..1_usize << (32 / rank)], rank)
        };
        (2..=4_usize).prop_flat_map(of_rank)
    }

    fn bytes_taken(plan: &Plan) -> usize {
        let slab = plan.thickness.min(plan.layers) * plan.layer_bytes;
        4 * (plan.words[0] + plan.words[1]) + 8 * plan.levels + slab
    }

    #[test]
    fn slabs_keep_to_the_limit_and_only_an_impossible_one_is_refused() {
        for_all(2000, (any_extents(), 0.0..1.2), |(extents, share)| {
            let shape = Shape::new(&extents);
            let mut thinnest = Plan::new(shape, false, None).unwrap();
            while thinnest.make_thinner() {
                assert!(thinnest.thickness.is_multiple_of(2));
            }
            let least = bytes_taken(&thinnest);
            let refusal = Plan::new(shape, false, Some(least - 1)).err().unwrap();
            assert!(refusal.to_string().contains(&format!("{least} bytes are needed")));

            let limit = least + (share * shape.voxels() as f64) as usize;
            let plan = Plan::new(shape, false, Some(limit)).unwrap();
            assert!(bytes_taken(&plan) <= limit && plan.thickness.is_multiple_of(2));
            assert_eq!(plan.layers * plan.layer_bytes, shape.voxels());
        });
    }

    #[test]
    fn the_bits_of_slabs_and_of_levels_fit_their_arrays() {
        for_all(500, (any_extents(), 1..40_usize), |(extents, pairs)| {
            let shape = Shape::new(&extents);
            let plan = Plan::new(shape, true, None).unwrap();
            let words_of = |layers| words(plan.shape_of(layers).at_level(1));
            let cut = (2 * pairs).min(plan.layers);
            assert_eq!(words_of(cut) + words_of(plan.layers - cut), plan.words[0]);
            for level in 1..plan.levels {
                assert!(words(shape.at_level(level)) <= plan.words[(level + 1) % 2]);
            }
        });
    }

    #[test]
    fn packing_reaches_every_voxel_and_fills_any_chip() {
        let strategy = (any_chip(), any_extents(), 0..64_usize, 32..=85_usize);
        for_all(2000, strategy, |(chip, extents, address, registers)| {
            let (shape, chunk) = (Shape::new(&extents), BOX_CHUNK as usize);
            let packing = Packing::new(shape.rank(), address, shape).unwrap();
            for row in 0..shape.rows().min(chunk) {
                let skew = (address + row * shape.width()) % chunk;
                assert!(skew + shape.width() <= packing.chunks * chunk);
                assert!(skew == 0 || packing.is_skewed);
            }
            assert!(packing.items / packing.chunks * BOX_PACK_ROWS as usize >= shape.rows());

            let threads = BOX_THREADS as usize;
            let wave = chip.multiprocessors * chip.resident_blocks(threads, registers, 64);
            let blocks = blocks(packing.items, wave, tuning::for_chip(chip.capability).box_waves);
            let needed = packing.items.div_ceil(threads);
            assert!((needed.min(wave).max(1)..=needed).contains(&blocks));
            assert!(u32::try_from(packing.items + blocks * threads).is_ok(), "an index would wrap");
        });
    }
}

//! Box counting on the GPU. Host data passes through in slabs; only the bits stay.

use super::abi::{self, BOX_CHUNK, BOX_PACK_ROWS, BOX_THREADS, BoxCoarsen, BoxPack};
use super::{Settings, Shape};
use crate::array::Input;
use crate::cuda::{Gpu, Grid, Kernel};
use crate::error::{Error, Kind, Result};

/// Larger slabs are no faster: packing one takes a sixtieth of the time that sending it does.
const SLAB_BYTES: usize = 256 << 20;
/// One block gets through a level of this many words sooner than another launch would start.
const WORDS_FOR_ONE_BLOCK: usize = 2 * BOX_THREADS as usize;
/// Kernels index their work with 32 bits, which is enough for a cube of 256 GiB.
const MAX_INDEX: usize = i32::MAX as usize;

/// At least `shape.levels()` counts.
pub fn count(gpu: &Gpu, grid: &Input<u8>, shape: Shape, settings: &Settings) -> Result<Vec<u64>> {
    gpu.must_wait("the counts go through the host")?;
    settings.progress.begin(grid.len() as u64)?;
    let levels = shape.levels().max(2);
    let (odd_words, even_words) = (words(shape.at_level(1)), words(shape.at_level(2)));
    if odd_words > MAX_INDEX {
        return Err(too_large());
    }
    let kept_bytes = (odd_words + even_words) * size_of::<u32>() + levels * size_of::<u64>();
    let mut slabs = Slabs::new(grid, shape, kept_bytes, settings.device_memory_limit)?;

    let counts = gpu.alloc_zeroed::<u64>(levels)?;
    let bits = gpu.alloc::<u32>(odd_words + even_words)?;
    let (mut from, mut to) = (bits.ptr(), bits.ptr().wrapping_add(odd_words));

    let mut done = 0;
    while done < slabs.layers {
        let layers = slabs.thickness.min(slabs.layers - done);
        let part = grid.part(done * slabs.layer_bytes..(done + layers) * slabs.layer_bytes);
        let slab = match gpu.input(&part) {
            Err(error) if error.kind == Kind::OutOfMemory && slabs.make_thinner() => continue,
            slab => slab?,
        };
        let bits = from.wrapping_add(words(slabs.shape_of(done).at_level(1)));
        // The slab starts at an even layer, so its bits are a range of level 1's.
        pack(gpu, shape.rank(), slab.ptr(), slabs.shape_of(layers), bits, counts.ptr())?;
        settings.progress.advance_queued(gpu, part.len() as u64)?;
        done += layers;
    }

    let mut level = 2;
    while level < levels {
        let new_words = words(shape.at_level(level));
        let (grid, climbed) = match new_words {
            ..=WORDS_FOR_ONE_BLOCK => (Grid::new(1, BOX_THREADS), levels - level),
            _ => (grid_for(gpu, abi::box_coarsen, new_words)?, 1),
        };
        let extents = shape.at_level(level - 1).0;
        let counts = counts.ptr().wrapping_add(level);
        let arguments = BoxCoarsen { from, extents, to, counts, levels: climbed as u32 };
        gpu.launch(abi::box_coarsen, grid, &arguments)?;
        (from, to, level) = (to, from, level + climbed);
    }
    counts.fetch()
}

/// How a grid is cut along its slowest axis. A slab that is not the last has an even thickness.
struct Slabs {
    shape: Shape,
    layers: usize,
    layer_bytes: usize,
    thickness: usize,
}

impl Slabs {
    fn new(grid: &Input<u8>, shape: Shape, kept: usize, limit: Option<usize>) -> Result<Self> {
        let layers = shape.0[shape.rank() - 1];
        let layer_bytes = grid.len() / layers;
        let (resident, limit) = (grid.place.is_resident(), limit.unwrap_or(usize::MAX));
        let least = kept + if resident { 0 } else { layers.min(2) * layer_bytes };
        if limit < least {
            let message = format!("device_memory_limit is {limit}, but {least} bytes are needed");
            return Err(Error::new(Kind::OutOfMemory, message));
        }
        let fitting = (limit - kept).min(SLAB_BYTES) / layer_bytes;
        let thickness = if resident { layers } else { (fitting & !1).max(2) };
        Ok(Self { shape, layers, layer_bytes, thickness })
    }

    fn shape_of(&self, layers: usize) -> Shape {
        let mut shape = self.shape;
        shape.0[self.shape.rank() - 1] = layers;
        shape
    }

    /// False if they are as thin as can be.
    fn make_thinner(&mut self) -> bool {
        let before = self.thickness.min(self.layers);
        self.thickness = ((before / 2) & !1).max(2);
        self.thickness < before
    }
}

fn pack(
    gpu: &Gpu,
    rank: usize,
    grid: *const u8,
    shape: Shape,
    bits: *mut u32,
    counts: *mut u64,
) -> Result<()> {
    let skewed = usize::from(!(grid.addr() | shape.width()).is_multiple_of(BOX_CHUNK as usize));
    let [width, height, depth, frames] = shape.at_level(1).0;
    // A chunk makes one byte of level 1.
    let chunks = width.div_ceil(u32::BITS as usize) * size_of::<u32>() + skewed;
    let bands = height.div_ceil(BOX_PACK_ROWS as usize >> (rank - 1));
    let items = chunks * bands * depth * frames;
    if items > MAX_INDEX {
        return Err(too_large());
    }
    let arguments = BoxPack {
        grid,
        extents: shape.0,
        bits,
        counts,
        chunks: chunks as u32,
        bands: bands as u32,
        items: items as u32,
    };
    let kernel = [abi::box_pack, abi::box_pack_skewed][skewed][rank - 2];
    gpu.launch(kernel, grid_for(gpu, kernel, items)?, &arguments)
}

/// A thread for each item, up to some waves of blocks. Past that, a thread takes several.
fn grid_for<Job>(gpu: &Gpu, kernel: Kernel<Job>, items: usize) -> Result<Grid> {
    let wave = gpu.multiprocessors() * gpu.resident_blocks(kernel, BOX_THREADS, 0)?;
    let blocks = items.div_ceil(BOX_THREADS as usize).min(wave * gpu.tuning().box_waves);
    Ok(Grid::new(blocks, BOX_THREADS))
}

fn words(level: Shape) -> usize {
    level.width().div_ceil(u32::BITS as usize) * level.rows()
}

/// Reported as a lack of memory, so that the CPU takes over where it can.
fn too_large() -> Error {
    Error::new(Kind::OutOfMemory, "the grid is too large for the GPU")
}

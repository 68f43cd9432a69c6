//! Cuts an image into tiles for the GPU, one to a warp.

use super::abi::{Area, Layout, SHORT_TILE, STRIP_WIDTH, TALL_TILE, THREADS};
use super::{Job, Region};
use crate::cuda::Grid;
use crate::error::{Error, Kind, Result};
use crate::tuning::Tuning;

const WARPS_PER_BLOCK: usize = THREADS as usize / 32;
/// Rows start on a 32-byte sector, as strips do, so no two warps write parts of one.
const ROW_ALIGNMENT: u32 = 8;

impl Layout {
    /// Tall tiles repeat less of their neighbours' work, but must be enough to fill the GPU, which
    /// holds `wave` blocks of them at once.
    pub fn plan(job: &Job, wave: usize, tuning: &Tuning) -> Result<Self> {
        let tall = Self::new(job, TALL_TILE)?;
        let fills_gpu = tall.grid().blocks >= tuning.srad_tall_waves * wave;
        if fills_gpu && !job.takes_masked_steps() { Ok(tall) } else { Self::new(job, SHORT_TILE) }
    }

    fn new(job: &Job, tile_rows: u32) -> Result<Self> {
        // The job's limit on a side keeps these casts exact.
        let (width, height) = (job.width as u32, job.height as u32);
        let strips = width.div_ceil(STRIP_WIDTH);
        let tiles = i32::try_from(u64::from(strips) * u64::from(height.div_ceil(tile_rows)))
            .map_err(|_| Error::new(Kind::OutOfMemory, "the image is too large for any GPU"))?;
        Ok(Self {
            width,
            height,
            pitch: width.next_multiple_of(ROW_ALIGNMENT),
            strips,
            tiles: tiles as u32,
            tile_rows,
            region: Area::from(&job.region),
        })
    }

    pub fn grid(&self) -> Grid {
        Grid::new((self.tiles as usize).div_ceil(WARPS_PER_BLOCK), THREADS)
    }
}

impl From<&Region> for Area {
    fn from(Region { columns, rows }: &Region) -> Self {
        let [x, y, width, height] =
            [columns.start, rows.start, columns.len(), rows.len()].map(|it| it as u32);
        Self { x, y, width, height }
    }
}

#[cfg(test)]
mod tests {
    use plankit::{Chip, H100, T4, any_chip, for_all, resources_on};
    use proptest::prelude::*;

    use super::*;
    use crate::srad::{MAX_SIDE, SpeckleScale};
    use crate::tuning;

    /// The steps' launch bounds allow each thread this many.
    const REGISTERS: usize = 128;

    fn plan(chip: Chip, width: usize, height: usize) -> (Result<Layout>, usize) {
        let region = Region { columns: 0..width, rows: 0..height };
        let job = Job {
            width,
            height,
            region,
            iterations: 1,
            lambda: 0.5,
            log_scale: 0.0,
            decibels: false,
            speckle: SpeckleScale::Region,
            is_masked: false,
        };
        let wave = chip.multiprocessors * chip.resident_blocks(THREADS as usize, REGISTERS, 0);
        (Layout::plan(&job, wave, tuning::for_chip(chip.capability)), wave)
    }

    #[test]
    fn tiles_cover_any_image_and_are_tall_only_where_they_fill_the_gpu() {
        let side = || (0..=MAX_SIDE.ilog2()).prop_flat_map(|bits| 1..=1_usize << bits);
        for_all(3000, (any_chip(), side(), side()), |(chip, width, height)| {
            let (Ok(layout), wave) = plan(chip, width, height) else {
                return assert!(width * height > chip.memory_bytes);
            };
            let [strips, tiles, rows, pitch] =
                [layout.strips, layout.tiles, layout.tile_rows, layout.pitch].map(|it| it as usize);
            let is_just_covered =
                |len, parts, part| (1..=part).contains(&(len - (parts - 1) * part));
            assert!(is_just_covered(width, strips, STRIP_WIDTH as usize));
            assert!(tiles % strips == 0 && is_just_covered(height, tiles / strips, rows));
            assert!(is_just_covered(tiles, layout.grid().blocks, WARPS_PER_BLOCK));
            assert!(pitch % 8 == 0 && (width..width + 8).contains(&pitch));
            assert!(layout.tile_rows == SHORT_TILE || layout.grid().blocks >= wave);
        });
    }

    #[test]
    fn a_small_gpu_gets_tall_tiles_sooner() {
        let rows = |chip, side| plan(chip, side, side).0.unwrap().tile_rows;
        assert_eq!(
            [512, 1500, 4096].map(|side| rows(T4, side)),
            [SHORT_TILE, TALL_TILE, TALL_TILE]
        );
        assert_eq!(
            [512, 1500, 4096].map(|side| rows(H100, side)),
            [SHORT_TILE, SHORT_TILE, TALL_TILE]
        );
    }

    #[test]
    fn every_chip_holds_two_blocks_of_each_kernel() {
        for chip in &plankit::CHIPS {
            for row in resources_on!(chip).iter().filter(|row| row.kernel.starts_with("srad_")) {
                assert!(row.resident_blocks(chip, THREADS as usize, 0) >= 2, "{row:?}, {chip:?}");
            }
        }
    }
}

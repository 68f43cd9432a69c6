//! How a pass is cut into blocks.

use super::abi::*;
use crate::cuda::Grid;
use crate::error::Result;
use crate::stencil::View;
use crate::stencil::abi::STRIP_WIDTH;
use crate::stencil::cuda::{Segments, Strips, Tiles, pieces};

/// Which kernel file does a pass: `fgp_2d_patches`, `fgp_2d_strips` or `fgp_3d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Patches,
    Strips,
    Tiles,
}

impl Scheme {
    pub fn grid(self, blocks: usize, warps: usize) -> Grid {
        Grid { blocks, threads: 32 * warps as u32, shared_bytes: warps * self.shared_per_warp() }
    }

    fn shared_per_warp(self) -> usize {
        match self {
            Self::Patches => PATCH_SHARED_BYTES_PER_WARP,
            Self::Strips => STRIP_SHARED_BYTES_PER_WARP,
            Self::Tiles => TILE_SHARED_BYTES_PER_WARP,
        }
    }
}

pub struct Chip<'a> {
    pub multiprocessors: usize,
    /// The most that a block can have.
    pub shared_memory: usize,
    /// With more patches than this for each multiprocessor, strips are faster.
    pub patch_turns: usize,
    /// How many blocks of so many warps a multiprocessor holds.
    pub resident_blocks: &'a dyn Fn(Scheme, usize) -> Result<usize>,
}

impl Chip<'_> {
    fn most_warps(&self, scheme: Scheme) -> usize {
        self.shared_memory / scheme.shared_per_warp()
    }
}

pub struct Tiling {
    pub scheme: Scheme,
    pub tiles: Tiles,
    pub warps: usize,
}

/// What a launch has to cover.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub view: &'a View,
    pub images: usize,
    pub planes: usize,
    pub iterations: usize,
}

impl Work<'_> {
    pub fn tile(&self, chip: &Chip) -> Result<Tiling> {
        if self.view.rank == 3 {
            return self.tiles(chip);
        }
        self.patches(chip).map_or_else(|| self.strips(chip), Ok)
    }

    fn tiles(&self, chip: &Chip) -> Result<Tiling> {
        let (scheme, warps) = (Scheme::Tiles, TILE_WARPS.min(chip.most_warps(Scheme::Tiles)));
        let across = pieces(self.view.across.len, TILE_WIDTH, WARP_STAGES);
        let down = pieces(self.view.down.len, warps * TILE_ROWS_PER_WARP, WARP_STAGES);
        let segments = Segments {
            planes: self.planes,
            lead_in: 2 * self.iterations,
            columns: across * down * self.images,
            multiprocessors: chip.multiprocessors,
            resident: (chip.resident_blocks)(scheme, warps)?,
            latency: 1,
        };
        let segment = segments.best_length();
        Ok(Tiling { scheme, tiles: Tiles { across, down, segment }, warps })
    }

    fn strips(&self, chip: &Chip) -> Result<Tiling> {
        let (scheme, Self { view, images, planes, iterations }) = (Scheme::Strips, *self);
        let (width, halo, multiprocessors) = (view.across.len, STRIP_HALO, chip.multiprocessors);
        let strips =
            Strips { width, halo, images, planes, lead_in: 2 * iterations, multiprocessors };
        let (count, tiles) =
            strips.best(|count| (chip.resident_blocks)(scheme, count * STRIP_WARPS))?;
        Ok(Tiling { scheme, tiles, warps: count * STRIP_WARPS })
    }

    /// In as few turns as the registers allow, and within those, as small as can be.
    fn patches(&self, chip: &Chip) -> Option<Tiling> {
        let strips = pieces(self.view.across.len, STRIP_WIDTH, STRIP_HALO);
        let most_warps = PATCH_WARPS.min(chip.most_warps(Scheme::Patches));
        (1..=chip.patch_turns).find_map(|turns| {
            let segments = turns * chip.multiprocessors / (strips * self.images);
            let segment = self.planes.div_ceil(segments.max(1));
            let rows = self.view.along.len.min(segment + 2 * self.iterations);
            let (warps, tiles) =
                (rows.div_ceil(PATCH_ROWS_PER_WARP), Tiles { across: strips, down: 1, segment });
            (segments > 0 && warps <= most_warps).then_some(Tiling {
                scheme: Scheme::Patches,
                tiles,
                warps,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stencil::Shape;
    use crate::stencil::abi::STRIP_SPACING;
    use crate::stencil::cuda::MAX_SEGMENT;
    use crate::tuning;

    /// The fewest that any of the scheme's kernels gets. Without nvcc, the launch bounds stand in.
    fn resident_blocks(chip: &plankit::Chip, scheme: Scheme, warps: usize) -> usize {
        let Grid { threads, shared_bytes, .. } = scheme.grid(1, warps);
        let prefix = format!("fgp_{scheme:?}").to_lowercase();
        let built =
            plankit::resources_on!(chip).into_iter().filter(|it| it.kernel.starts_with(&prefix));
        let resident = built.map(|it| it.resident_blocks(chip, threads as usize, shared_bytes));
        resident.min().unwrap_or(chip.resident_blocks(threads as usize, 128, shared_bytes))
    }

    #[test]
    fn every_tiling_covers_the_work_and_fits_its_chip() {
        let shapes = prop_oneof![
            (1..9000_usize, 1..9000_usize, Just(1)),
            (1..3000_usize, 1..3000_usize, 2..3000_usize)
        ];
        let cases = (
            plankit::any_chip(),
            shapes,
            prop_oneof![Just(1), 1..4096_usize],
            1..=STRIP_ITERATIONS,
        );
        plankit::for_all(1000, cases, |(real, sides, images, iterations)| {
            let view = View::of(Shape(sides.into()));
            let iterations = if view.rank == 3 { iterations.min(WARP_STAGES) } else { iterations };
            let chip = Chip {
                multiprocessors: real.multiprocessors,
                shared_memory: real.shared_per_block,
                patch_turns: tuning::for_chip(real.capability).fgp_patch_turns,
                resident_blocks: &|scheme, warps| Ok(resident_blocks(&real, scheme, warps)),
            };
            let work = Work { view: &view, images, planes: view.along.len, iterations };
            let Tiling { scheme, tiles, warps } = work.tile(&chip).unwrap();

            assert!(resident_blocks(&real, scheme, warps) > 0);
            assert!((1..=MAX_SEGMENT).contains(&tiles.segment));
            let covered =
                |tiles: usize, size: usize, halo: usize| tiles * (size - 2 * halo) + 2 * halo;
            if scheme == Scheme::Tiles {
                assert!(covered(tiles.across, TILE_WIDTH, WARP_STAGES) >= view.across.len);
                assert!(
                    covered(tiles.down, warps * TILE_ROWS_PER_WARP, WARP_STAGES) >= view.down.len
                );
            } else {
                let strips = if scheme == Scheme::Strips { warps / STRIP_WARPS } else { 1 };
                let width = STRIP_WIDTH + (strips - 1) * STRIP_SPACING;
                assert!(covered(tiles.across, width, STRIP_HALO) >= view.across.len);
            }
            let rows = view.along.len.min(tiles.segment + 2 * iterations);
            assert!(scheme != Scheme::Patches || warps * PATCH_ROWS_PER_WARP >= rows);
        });
    }
}

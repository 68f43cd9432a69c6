//! How many strips a block of a 2D kernel takes side by side. See `kernels/stencil/strip.cuh`.

use super::{Segments, Tiles, pieces};
use crate::error::Result;
use crate::stencil::abi::{MOST_STRIPS, STRIP_SPACING, STRIP_WIDTH};

#[derive(Clone, Copy, Debug)]
pub struct Strips {
    pub width: usize,
    /// On either side of a block.
    pub halo: usize,
    pub images: usize,
    /// As in [`Segments`].
    pub planes: usize,
    pub lead_in: usize,
    pub multiprocessors: usize,
}

impl Strips {
    /// A wide block repeats less work in its halos, but more of the last one may lie outside the
    /// image. `resident` gives the blocks of so many strips that a multiprocessor holds.
    pub fn best(self, resident: impl Fn(usize) -> Result<usize>) -> Result<(usize, Tiles)> {
        let (mut best, mut fewest_steps) = (None, usize::MAX);
        for strips in (1..=MOST_STRIPS).filter(|&it| MOST_STRIPS.is_multiple_of(it)) {
            let Some((tiles, steps)) = self.cut(strips, resident(strips)?) else { break };
            if steps < fewest_steps {
                (best, fewest_steps) = (Some((strips, tiles)), steps);
            }
        }
        Ok(best.expect("one strip fits every chip"))
    }

    /// The tiles, and the steps that their waves take one after the other.
    fn cut(self, strips: usize, resident: usize) -> Option<(Tiles, usize)> {
        let Self { width, halo, images, planes, lead_in, multiprocessors } = self;
        let wave = Some(multiprocessors * resident).filter(|&it| it > 0)?;
        let across = pieces(width, STRIP_WIDTH + (strips - 1) * STRIP_SPACING, halo);
        let columns = across * images;
        let segments = Segments { planes, lead_in, columns, multiprocessors, resident, latency: 1 };
        let segment = segments.best_length();
        let waves = (columns * planes.div_ceil(segment)).div_ceil(wave);
        Some((Tiles { across, down: 1, segment }, waves * (segment + lead_in)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(width: usize, images: usize, room: usize) -> (usize, Tiles) {
        let (halo, planes, lead_in, multiprocessors) = (16, width, 30, 132);
        let strips = Strips { width, halo, images, planes, lead_in, multiprocessors };
        strips.best(|strips| Ok(room / strips)).unwrap()
    }

    #[test]
    fn blocks_cover_the_width_and_fit() {
        plankit::for_all(500, (1..9000_usize, 1..300_usize, 1..=MOST_STRIPS), |case| {
            let (strips, tiles) = best(case.0, case.1, case.2);
            assert!(strips <= case.2);
            assert!(tiles.across * (strips * STRIP_SPACING - 16) + 32 >= case.0);
        });
    }

    #[test]
    fn only_a_wide_image_gets_wide_blocks() {
        assert_eq!([best(128, 999, 4), best(4096, 1, 4)].map(|(strips, _)| strips), [1, 2]);
    }
}

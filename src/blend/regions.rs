//! Cuts a mask into regions that can be solved apart, so that work follows the masked area.

use std::ops::Range;

use super::Shape;
use super::abi::CELL;

/// Each round of cuts reads every cell once, so a bound on the rounds keeps the cost linear.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Rect {
    pub fn area(&self) -> usize {
        self.width * self.height
    }
}

/// Which cells of the window hold a masked pixel.
pub struct Coverage {
    pub shape: Shape,
    /// Row by row, not 0 where covered.
    pub cells: Vec<u8>,
}

/// Columns, then rows, of cells.
type Block = [Range<usize>; 2];

impl Coverage {
    /// The columns and rows of cells in a job's window.
    pub fn size(shape: &Shape) -> [usize; 2] {
        let window = shape.window();
        [window.width, window.height].map(|side| side.div_ceil(CELL))
    }

    /// Boxes round all masked pixels, none touching another. Solving one more box is taken to cost
    /// as much as `overhead` pixels, so smaller gaps are not cut out.
    pub fn regions(&self, overhead: usize) -> Vec<Region<'_>> {
        let mut blocks = vec![Self::size(&self.shape).map(|cells| 0..cells)];
        for _ in 0..MAX_ROUNDS {
            let before = blocks.len();
            for axis in [1, 0] {
                blocks = blocks.iter().flat_map(|block| self.cut(block, axis, overhead)).collect();
            }
            if blocks.len() == before {
                break;
            }
        }
        blocks.into_iter().map(|block| self.region(block)).collect()
    }

    /// Trims a block along one axis, and splits it at every gap that is worth it.
    fn cut(&self, block: &Block, axis: usize, overhead: usize) -> Vec<Block> {
        let line_area = block[1 - axis].len() * CELL * CELL;
        let mut parts: Vec<Block> = Vec::new();
        for at in block[axis].clone() {
            let mut line = block.clone();
            line[axis] = at..at + 1;
            if !self.rows(&line).any(|row| row.iter().any(|&cell| cell != 0)) {
                continue;
            }
            match parts.last_mut() {
                Some(part) if (at - part[axis].end) * line_area <= overhead => {
                    part[axis].end = at + 1
                }
                _ => parts.push(line),
            }
        }
        parts
    }

    fn rows(&self, [columns, rows]: &Block) -> impl Iterator<Item = &[u8]> {
        let [pitch, _] = Self::size(&self.shape);
        rows.clone().map(move |row| &self.cells[row * pitch..][columns.clone()])
    }

    fn region(&self, block: Block) -> Region<'_> {
        let (window, [columns, rows]) = (self.shape.window(), &block);
        let (left, top) = (columns.start * CELL, rows.start * CELL);
        let rect = Rect {
            x: window.x + left,
            y: window.y + top,
            width: (columns.end * CELL).min(window.width) - left,
            height: (rows.end * CELL).min(window.height) - top,
        };
        Region { rect, coverage: self, block }
    }
}

pub struct Region<'a> {
    /// In the destination.
    pub rect: Rect,
    coverage: &'a Coverage,
    block: Block,
}

impl Region<'_> {
    /// Which sides are the destination's own: west, east, north, south. Past any other side,
    /// nothing is masked.
    pub fn open_sides(&self) -> [bool; 4] {
        let (Rect { x, y, width, height }, [right, bottom]) = (self.rect, self.coverage.shape.dest);
        [x == 0, x + width == right, y == 0, y + height == bottom]
    }

    /// The pixels in covered cells.
    pub fn covered_area(&self) -> usize {
        self.covered_in(Rect { x: 0, y: 0, ..self.rect })
    }

    /// The same for the cells that a tile touches. It is placed relative to the region.
    pub fn covered_in(&self, tile: Rect) -> usize {
        let cells = |axis: usize, start: usize, len: usize| {
            let Range { start: first, end } = self.block[axis];
            first + start / CELL..end.min(first + (start + len).div_ceil(CELL))
        };
        let block = [cells(0, tile.x, tile.width), cells(1, tile.y, tile.height)];
        self.coverage.rows(&block).flatten().filter(|&&cell| cell != 0).count() * CELL * CELL
    }

    /// The tiles that hold a masked pixel, in the row of tiles that starts at `y`.
    pub fn tiles(&self, y: usize, [width, height]: [usize; 2]) -> impl Iterator<Item = Rect> {
        let height = height.min(self.rect.height - y);
        (0..self.rect.width)
            .step_by(width)
            .map(move |x| Rect { x, y, width: width.min(self.rect.width - x), height })
            .filter(|&tile| self.covered_in(tile) > 0)
    }
}

//! An image's axes in the order that a back end walks them.

use super::Shape;

/// An axis shorter than this wastes most of a vector, a warp or a pipeline.
const SHORT: usize = 32;

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    /// In the caller's arrays.
    pub stride: usize,
    /// Which of the caller's dual fields points along it.
    pub field: usize,
}

/// Pixels lie side by side `across` a row, rows go `down` a plane, and work moves `along` the
/// planes. In 2D a plane is one row.
#[derive(Clone, Copy)]
pub struct View {
    pub rank: usize,
    pub across: Axis,
    pub down: Axis,
    pub along: Axis,
}

impl View {
    /// In memory order.
    pub fn of(shape: Shape) -> Self {
        let [width, height, depth] = shape.0;
        let x = Axis { len: width, stride: 1, field: 0 };
        let y = Axis { len: height, stride: width, field: 1 };
        let z = Axis { len: depth, stride: width * height, field: 2 };
        let (down, along) = if shape.rank() == 2 { (z, y) } else { (y, z) };
        Self { rank: shape.rank(), across: x, down, along }
    }

    /// With long rows if the shape allows, and then with many planes.
    pub fn widened(mut self) -> Self {
        let longer = if self.down.len > self.along.len { &mut self.down } else { &mut self.along };
        trade_up(&mut self.across, longer);
        trade_up(&mut self.along, &mut self.down);
        self
    }

    /// With many planes, even at the cost of short rows.
    pub fn lengthened(mut self) -> Self {
        trade_up(&mut self.along, &mut self.across);
        self
    }

    /// The `index`th of the axes that have a dual field.
    pub fn axis(&self, index: usize) -> Axis {
        [self.across, self.down, self.along][if index == self.rank - 1 { 2 } else { index }]
    }

    pub fn pixels(&self) -> usize {
        self.across.len * self.down.len * self.along.len
    }
}

fn trade_up(axis: &mut Axis, other: &mut Axis) {
    if axis.len < SHORT.min(other.len) {
        std::mem::swap(axis, other);
    }
}

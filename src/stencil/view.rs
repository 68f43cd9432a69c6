//! An image's axes in the order that a back end walks them.

use std::ops::Range;

/// An axis shorter than this wastes most of a vector, a warp or a pipeline.
const SHORT: usize = 32;

/// Width, height and depth. Depth 1 is 2D.
#[derive(Clone, Copy, Debug)]
pub struct Shape(pub [usize; 3]);

impl Shape {
    pub fn rank(self) -> usize {
        if self.0[2] == 1 { 2 } else { 3 }
    }

    pub fn pixels(self) -> usize {
        self.0.iter().product()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    /// In the caller's arrays.
    pub stride: usize,
    /// Which component of the caller's fields points along it.
    pub component: usize,
}

/// Pixels lie side by side `across` a row, rows go `down` a plane, and work moves `along` the
/// planes. In 2D a plane is one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub rank: usize,
    pub across: Axis,
    pub down: Axis,
    pub along: Axis,
    /// Sums over the axes take them in this order, so that they round alike in any view of a run.
    pub order: [usize; 3],
}

impl View {
    const IN_ORDER: [usize; 3] = [0, 1, 2];

    /// In memory order.
    pub fn of(shape: Shape) -> Self {
        let [width, height, depth] = shape.0;
        let x = Axis { len: width, stride: 1, component: 0 };
        let y = Axis { len: height, stride: width, component: 1 };
        let z = Axis { len: depth, stride: width * height, component: 2 };
        let (down, along) = if shape.rank() == 2 { (z, y) } else { (y, z) };
        Self { rank: shape.rank(), across: x, down, along, order: Self::IN_ORDER }
    }

    /// With long rows if the shape allows, and then with many planes.
    pub fn widened(mut self) -> Self {
        let longer = if self.down.len > self.along.len { &mut self.down } else { &mut self.along };
        swap_if_short(&mut self.across, longer);
        swap_if_short(&mut self.along, &mut self.down);
        self
    }

    /// With many planes, even at the cost of short rows.
    pub fn lengthened(mut self) -> Self {
        swap_if_short(&mut self.along, &mut self.across);
        self
    }

    /// A view whose planes follow each other in memory, and which gives the same bits as this one.
    pub fn streamable(self, shape: Shape) -> Self {
        let mut view = Self::of(shape);
        if view.along == self.along {
            return self;
        }
        swap_if_short(&mut view.across, &mut view.down);
        for place in 0..self.rank {
            let same = (0..self.rank).find(|&axis| view.axis(axis) == self.axis(place));
            view.order[place] = same.expect("both views have the same axes");
        }
        view
    }

    pub fn is_reordered(&self) -> bool {
        self.order != Self::IN_ORDER
    }

    /// The `index`th of the `rank` axes.
    pub fn axis(&self, index: usize) -> Axis {
        [self.across, self.down, self.along][if index == self.rank - 1 { 2 } else { index }]
    }

    pub fn plane(&self) -> usize {
        self.across.len * self.down.len
    }

    pub fn pixels(&self) -> usize {
        self.plane() * self.along.len
    }

    /// Where some planes lie in the caller's arrays: all, or any of a streamable view.
    pub fn pixels_of(&self, planes: &Range<usize>) -> Range<usize> {
        planes.start * self.plane()..planes.end * self.plane()
    }
}

fn swap_if_short(axis: &mut Axis, other: &mut Axis) {
    if axis.len < SHORT.min(other.len) {
        std::mem::swap(axis, other);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streamable_view_keeps_its_planes_together_and_the_order_of_sums() {
        plankit::for_all(500, [1..70_usize, 1..70_usize, 1..40_usize], |sides| {
            let (shape, upright) = (Shape(sides), View::of(Shape(sides)));
            for view in [upright, upright.widened(), upright.widened().lengthened()] {
                let streamable = view.streamable(shape);
                assert_eq!(
                    (streamable.along, streamable.pixels()),
                    (upright.along, shape.pixels())
                );
                for place in 0..view.rank {
                    assert_eq!(streamable.axis(streamable.order[place]), view.axis(place));
                }
            }
        });
    }
}

//! The extents of a grid and of its levels.

/// Four extents, x first. Axes of length 1 cannot change a count, so they are moved to the end.
#[derive(Clone, Copy)]
pub struct Shape(pub [usize; 4]);

impl Shape {
    /// Takes at most four extents, none of them 0.
    pub fn new(extents: &[usize]) -> Self {
        let mut long = extents.iter().copied().filter(|&extent| extent > 1);
        Self(std::array::from_fn(|_| long.next().unwrap_or(1)))
    }

    /// The axes that matter. A single row is taken as a picture.
    pub fn rank(self) -> usize {
        self.0.iter().rposition(|&extent| extent > 1).map_or(2, |axis| (axis + 1).max(2))
    }

    pub fn width(self) -> usize {
        self.0[0]
    }

    pub fn rows(self) -> usize {
        self.0[1..].iter().product()
    }

    pub fn voxels(self) -> usize {
        self.width() * self.rows()
    }

    /// How many levels there are, from single voxels to the first box that covers the grid.
    pub fn levels(self) -> usize {
        let longest = self.0.into_iter().fold(1, usize::max);
        longest.next_power_of_two().ilog2() as usize + 1
    }

    pub fn at_level(self, level: usize) -> Self {
        Self(self.0.map(|extent| extent.div_ceil(1 << level)))
    }
}

//! Methods on a graph that joins each pixel to those whose surroundings are most like its own.
//!
//! [`patch`] makes the graph, and [`tv`] denoises on it.

pub mod patch;
pub mod tv;

use crate::error::Result;

/// Coordinates are kept in 16 bits.
const MAX_SIDE: usize = 1 << 16;

/// The size of a graph.
#[derive(Clone, Copy)]
pub struct Graph {
    pub sides: [usize; 3],
    /// Of each pixel.
    pub neighbours: usize,
}

impl Graph {
    pub fn new(sides: [usize; 3], neighbours: usize, has_z: bool) -> Result<Self> {
        for (name, side) in ["width", "height", "depth"].into_iter().zip(sides) {
            require!(side <= MAX_SIDE, "{name} is {side}, but may not exceed {MAX_SIDE}");
        }
        require!(has_z || sides[2] == 1, "z is null, but depth is {}", sides[2]);
        Ok(Self { sides, neighbours })
    }

    fn pixels(&self) -> usize {
        self.sides.iter().product()
    }
}

/// A graph's edges. Each table has a plane of the image's shape for each neighbour.
pub struct Tables<Coordinates, Weights> {
    /// x, y and, for a volume, z.
    pub axes: Vec<Coordinates>,
    pub weights: Weights,
}

//! Between the library's tables and a list of neighbours for each pixel.

use std::ptr;

use testkit::reference::nonlocal::{Neighbour, Point};
use testkit::reference::tv::noisy_bands;
use testkit::{Array, Side};

pub type Lists = Vec<Vec<Neighbour>>;

pub fn image(sides: Point) -> Vec<f32> {
    noisy_bands(sides.map(|side| side as usize), 1)
}

pub struct Tables {
    axes: Vec<Array<u16>>,
    pub weights: Array<f32>,
    pub count: usize,
}

impl Tables {
    /// All lists have the same length.
    pub fn new(side: Side, axes: u32, lists: &Lists) -> Self {
        let count = lists[0].len();
        let entries = || (0..count).flat_map(|plane| lists.iter().map(move |list| list[plane]));
        let axis = |axis| entries().map(|it| it.at[axis as usize] as u16).collect::<Vec<_>>();
        Self {
            axes: (0..axes).map(|index| side.array(&axis(index))).collect(),
            weights: side.array(&entries().map(|it| it.weight).collect::<Vec<_>>()),
            count,
        }
    }

    pub fn coordinates(&self) -> [*mut u16; 3] {
        [0, 1, 2].map(|axis| self.axes.get(axis).map_or(ptr::null_mut(), Array::ptr))
    }

    pub fn lists(&self) -> Lists {
        let axes: Vec<_> = self.axes.iter().map(Array::to_vec).collect();
        let weights = self.weights.to_vec();
        let entry = |entry: usize| Neighbour {
            at: [0, 1, 2].map(|axis| axes.get(axis).map_or(0, |axis| axis[entry].into())),
            weight: weights[entry],
        };
        let pixels = weights.len() / self.count;
        (0..pixels).map(|own| (own..weights.len()).step_by(pixels).map(entry).collect()).collect()
    }
}

//! Finds for each pixel those in a window around it whose patches are most like its own (Buades,
//! Coll and Morel, 2005), as the CCPi toolkit's PatchSelect does.
//!
//! The distance of two patches is a sum of squared differences, weighted by a bell. Windows and
//! patches are scanned with x as the outer loop and z as the inner, and of two equal weights the
//! earlier wins. Near an edge, the pairs of pixels that exist take the bell's first entries.

mod abi;
mod cpu;
mod cuda;

use super::{Graph, Tables};
use crate::array::{Input, Output, Span};
use crate::backend::{HostData, Placement};
use crate::error::{Result, check_not_negative};
use crate::progress::Progress;
use abi::Likeness;

const MAX_SEARCH_RADIUS: usize = abi::STEP_BIAS as usize - 1;
/// Keeps a volume's bell within 8 MiB.
const MAX_PATCH_RADIUS: usize = 63;
/// An H100 draws level with 16 cores at 48² pixels, with the default radii.
const LEAST_WORK_FOR_GPU: u64 = 1 << 19;

type Outputs = Tables<Output<u16>, Output<f32>>;

pub struct Job {
    pub graph: Graph,
    /// A volume has cubes for patches, even if it has one slice.
    pub is_volume: bool,
    pub search_radius: usize,
    pub patch_radius: usize,
    pub h: f32,
    pub least_distance: f32,
}

impl Job {
    pub fn run(
        &self,
        input: &Input<f32>,
        tables: &Outputs,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<()> {
        let Self { search_radius, patch_radius, h, least_distance, .. } = *self;
        require!(
            search_radius <= MAX_SEARCH_RADIUS,
            "search_radius is {search_radius}, but may not exceed {MAX_SEARCH_RADIUS}"
        );
        require!(
            patch_radius <= MAX_PATCH_RADIUS,
            "patch_radius is {patch_radius}, but may not exceed {MAX_PATCH_RADIUS}"
        );
        require!(h.is_finite() && h > 0.0, "h is {h}, but must be finite and above 0");
        check_not_negative("least_distance", least_distance)?;
        let mut arrays = spans(tables);
        for (index, table) in arrays.iter().enumerate() {
            for other in &arrays[..index] {
                require!(!table.overlaps(other), "{} overlaps {}", table.name, other.name);
            }
        }
        arrays.push(input);
        placement.run(
            &arrays,
            HostData::to_gpu_if(self.work() >= LEAST_WORK_FOR_GPU),
            |gpu| cuda::run(gpu, self, input, tables, progress),
            || cpu::run(self, input, tables, progress),
        )
    }

    fn likeness(&self) -> Likeness {
        let radius = self.patch_radius as i32;
        Likeness {
            sides: self.graph.sides.map(|side| side as i32),
            search_radius: self.search_radius as i32,
            radii: [radius, radius, if self.is_volume { radius } else { 0 }],
            least_distance: self.least_distance,
            decay: -f64::from(self.h).powi(-2) as f32,
        }
    }

    /// The weights of a whole patch's pixels, in the order of the scan.
    fn bell(&self) -> Vec<f32> {
        let [xs, ys, zs] = self.likeness().radii.map(|radius| -radius..=radius);
        let variance = self.patch_radius.pow(if self.is_volume { 3 } else { 2 }).max(1) as f64;
        let mut bell = Vec::new();
        for x in xs {
            for y in ys.clone() {
                let squares = zs.clone().map(|z| f64::from(x * x + y * y + z * z));
                bell.extend(squares.map(|square| (-0.5 * square / variance).exp() as f32));
            }
        }
        bell
    }

    /// The most pixels that a window holds.
    fn window(&self) -> usize {
        self.graph.sides.iter().map(|&side| side.min(2 * self.search_radius + 1)).product()
    }

    /// In comparisons of two patches of 5 by 5, each of which is like a stencil's update of a pixel.
    fn work_per_pixel(&self) -> u64 {
        let patch: i32 = self.likeness().radii.iter().map(|radius| 2 * radius + 1).product();
        self.window() as u64 * (patch as u64).div_ceil(25)
    }

    fn work(&self) -> u64 {
        self.work_per_pixel().saturating_mul(self.graph.pixels() as u64)
    }
}

fn spans(tables: &Outputs) -> Vec<&Span> {
    tables.axes.iter().map(|axis| &***axis).chain([&**tables.weights]).collect()
}

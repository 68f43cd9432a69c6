//! Image arithmetic: maps, reductions and a border fade, on 1 to `i32::MAX` floats.
//!
//! None of it is worth a copy, so each job runs where its arrays lie. If any is on the device, the
//! others join it there.

mod abi;
mod cpu;
mod cuda;
mod plan;

pub use abi::MathOperation;

use crate::array::{Input, Output, Span};
use crate::backend::{HostData, Placement};
use crate::cuda::Gpu;
use crate::error::Result;

/// An operation on each element, with its inputs. [`MathOperation`] says which it reads.
pub struct Map {
    pub operation: MathOperation,
    pub first: Input<f32>,
    pub second: Option<Input<f32>>,
    pub scalars: [Option<Input<f32>>; 2],
    pub values: [f32; 2],
}

impl Map {
    pub fn new(operation: MathOperation, first: Input<f32>) -> Self {
        Self { operation, first, second: None, scalars: [None; 2], values: [0.0; 2] }
    }

    pub fn run(&self, result: &Output<f32>) -> Result<()> {
        assert!(self.images().into_iter().flatten().all(|image| image.len() == result.len()));
        let [second, low, high] = [&self.second, &self.scalars[0], &self.scalars[1]]
            .map(|input| input.as_deref().unwrap_or(result));
        where_they_lie(
            &[result, &self.first, second, low, high],
            |gpu| cuda::map(gpu, self, result),
            || cpu::map(self, result),
        )
    }

    /// Those that are read.
    fn images(&self) -> [Option<&Input<f32>>; 2] {
        [(self.operation != MathOperation::Fill).then_some(&self.first), self.second.as_ref()]
    }
}

#[derive(Clone, Copy)]
pub enum Total {
    Sum,
    Mean,
}

impl Total {
    pub fn run(self, image: &Input<f32>, result: &Output<f32>) -> Result<()> {
        let divisor = match self {
            Self::Sum => 1,
            Self::Mean => image.len(),
        };
        where_they_lie(
            &[image, result],
            |gpu| cuda::total(gpu, image, divisor, result),
            || {
                // SAFETY: the image's slice is gone before the result is written.
                unsafe {
                    let sum = cpu::sum(image.as_slice());
                    result.as_mut_slice()[0] = (sum / divisor as f64) as f32;
                }
                Ok(())
            },
        )
    }
}

/// Skips NaN, and takes the first of equals. If all are NaN, it is the first of those.
#[derive(Clone, Copy)]
pub enum Extreme {
    Min,
    Max,
}

impl Extreme {
    pub fn run(
        self,
        image: &Input<f32>,
        value: &Output<f32>,
        index: Option<&Output<i32>>,
    ) -> Result<()> {
        // The minimum is where the negated image has its maximum.
        let sign = match self {
            Self::Min => -1.0,
            Self::Max => 1.0,
        };
        where_they_lie(
            &[image, value, index.map_or::<&Span, _>(value, |index| index)],
            |gpu| cuda::extreme(gpu, image, sign, value, index),
            || {
                // SAFETY: each slice is gone before the next is made.
                unsafe {
                    let at = cpu::position_of_max(image.as_slice(), sign);
                    let found = image.as_slice()[at];
                    value.as_mut_slice()[0] = found;
                    index.inspect(|index| index.as_mut_slice()[0] = at as i32);
                }
                Ok(())
            },
        )
    }
}

/// Scales each pixel by a ramp along y and then by one along x, each from its nearer edge.
pub fn attenuate_borders(image: &Output<f32>, width: usize, border: usize) -> Result<()> {
    where_they_lie(
        &[image],
        |gpu| cuda::attenuate_borders(gpu, image, width, border),
        || {
            // SAFETY: the job has no other array.
            cpu::attenuate_borders(unsafe { image.as_mut_slice() }, width, border);
            Ok(())
        },
    )
}

fn where_they_lie(
    arrays: &[&Span],
    on_gpu: impl FnOnce(&Gpu) -> Result<()>,
    on_cpu: impl FnOnce() -> Result<()>,
) -> Result<()> {
    Placement::default().run(arrays, HostData::NeverMoves, on_gpu, on_cpu)
}

//! What a method tells the engine.

use super::{Sequence, cpu, cuda};
use crate::error::Result;

pub trait Method: Sync {
    fn stencil(&self) -> &'static Stencil;

    /// Whether the call asks for no change. The engine then does one iteration, which must copy the
    /// input, and reports none.
    fn only_copies(&self) -> bool;

    fn sequence(&self) -> Sequence {
        Sequence { term: 0.0, next: |same| same }
    }

    /// Does a round's stages on a region of the state, in place.
    fn advance_on_cpu(&self, region: &cpu::Region) -> Result<()>;

    /// Queues a round on some planes, from one copy of the state to the other.
    fn advance_on_gpu(&self, launch: &cuda::Launch) -> Result<()>;
}

/// The pattern of a method's iteration, apart from its arithmetic.
#[derive(Debug)]
pub struct Stencil {
    /// What one iteration leaves for the next.
    pub fields: &'static [Field],
    /// How many pixels each way an iteration depends on.
    pub reach: usize,
    /// Whether the arithmetic follows `View::order`, so that a narrow image may be transposed.
    pub transposes: bool,
    /// An iteration on the CPU, and the scalar fields that its stages need between them.
    pub stages: &'static [Stage],
    pub scratch_fields: usize,
    /// On the GPU, in 2D and in 3D.
    pub passes: [Passes; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The image itself, which starts as the input.
    Image,
    /// A component for each axis. It starts as 0, and is always 0 at that axis's far edge.
    Flux,
}

/// A part of an iteration that can be done in place, on all pixels in any order.
///
/// It depends on the stage before it so many pixels behind and ahead: because it reads there what
/// that one writes, or overwrites what that one reads from there.
#[derive(Debug)]
pub struct Stage {
    pub behind: usize,
    pub ahead: usize,
    pub makes_image: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Passes {
    /// The most iterations in a launch. With more than one check, a launch must leave its source
    /// whole, and is repeated up to the check that ended the run.
    pub longest: usize,
    /// How many of the first components lie side by side for each pixel, and then how many of the
    /// next. The others have a plane each.
    pub packing: &'static [usize],
    /// Whether crossing the end of a ring buffer is slow enough to be worth memory to avoid.
    pub wraps_slowly: bool,
}

impl Passes {
    /// Those of `kernels/stencil/march.cuh`.
    pub const MARCH: [Self; 2] = [Self { longest: 1, packing: &[], wraps_slowly: false }; 2];
}

impl Field {
    pub fn components(self, rank: usize) -> usize {
        if self == Self::Image { 1 } else { rank }
    }
}

impl Stencil {
    /// Floats of state for each pixel.
    pub fn components(&self, rank: usize) -> usize {
        self.components_before(self.fields.len(), rank)
    }

    pub fn components_before(&self, field: usize, rank: usize) -> usize {
        self.fields[..field].iter().map(|field| field.components(rank)).sum()
    }

    pub fn passes(&self, rank: usize) -> Passes {
        self.passes[rank - 2]
    }
}

/// For the planners' tests.
#[cfg(test)]
pub mod examples {
    use proptest::prelude::*;

    use super::*;
    use crate::stencil::schedule::Schedule;

    static PIPELINED: Stencil = Stencil {
        fields: &[Field::Flux; 2],
        reach: 1,
        transposes: true,
        stages: &[
            Stage { behind: 1, ahead: 0, makes_image: true },
            Stage { behind: 0, ahead: 1, makes_image: false },
        ],
        scratch_fields: 0,
        passes: [
            Passes { longest: 15, packing: &[], wraps_slowly: true },
            Passes { longest: 5, packing: &[4, 2], wraps_slowly: false },
        ],
    };
    static WIDE: Stencil = Stencil {
        fields: &[Field::Image],
        reach: 2,
        transposes: false,
        stages: &[
            Stage { behind: 1, ahead: 1, makes_image: false },
            Stage { behind: 2, ahead: 2, makes_image: true },
        ],
        scratch_fields: 1,
        passes: Passes::MARCH,
    };

    pub fn stencils() -> impl Strategy<Value = &'static Stencil> {
        prop_oneof![Just(&PIPELINED), Just(&WIDE)]
    }

    pub fn schedule(iterations: usize, checked: bool) -> Schedule {
        Schedule::new(iterations, f32::from(checked), Sequence { term: 0.0, next: |same| same })
    }
}

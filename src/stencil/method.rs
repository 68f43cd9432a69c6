//! What a method tells the engine.

use fearless_simd::Simd;

use super::abi::{CHECK_EVERY, March};
use super::{Certificate, Sequence, cpu, cuda};
use crate::cuda::Kernel;
use crate::error::Result;

/// A method with loops and kernels of its own. Most are [`Pointwise`] instead.
pub trait Method: Sync {
    fn stencil(&self) -> &'static Stencil;

    /// Whether the call asks for no change. The engine then does one iteration, which must copy the
    /// input, and reports none.
    fn only_copies(&self) -> bool {
        false
    }

    fn sequence(&self) -> Sequence {
        Sequence::constant(0.0)
    }

    /// With one, the tolerance is the accuracy to prove, and the stop rule is not used.
    fn certificate(&self) -> Option<&dyn Certificate> {
        None
    }

    /// Does a round's stages on a region of the state, in place.
    fn advance_on_cpu(&self, region: &cpu::Region) -> Result<()>;

    /// Queues a round on some planes, from one copy of the state to the other.
    fn advance_on_gpu(&self, launch: &cuda::Launch) -> Result<()>;
}

/// A method that states its arithmetic for one pixel. The value is its parameters, which its kernels
/// get too.
pub trait Pointwise: Copy + Sync + 'static {
    /// As `Stencil::reach`, but within a plane, where that can be less.
    const REACH: usize;
    /// How many planes a kernel has on their way to shared memory. With 0 it loads one to registers,
    /// which is faster for a state of middling size.
    const PREFETCH_3D: usize;

    fn stencil(&self) -> &'static Stencil;

    fn sequence(&self) -> Sequence {
        Sequence::constant(0.0)
    }

    /// Those that `MARCH_KERNELS` makes.
    fn kernels(&self) -> &'static [Kernel<March<Self>>];

    /// Uses no neighbours further than the stage's entry in the stencil says. To share in the choice
    /// of instruction set, it must be `#[inline(always)]`, like all that it calls.
    fn update<S: Simd, const RANK: usize, const STAGE: usize>(&self, at: &cpu::Site<S, RANK>);
}

impl<M: Pointwise> Method for M {
    fn stencil(&self) -> &'static Stencil {
        Pointwise::stencil(self)
    }

    fn sequence(&self) -> Sequence {
        Pointwise::sequence(self)
    }

    fn advance_on_cpu(&self, region: &cpu::Region) -> Result<()> {
        region.update_sites(self)
    }

    fn advance_on_gpu(&self, launch: &cuda::Launch) -> Result<()> {
        launch.march(self)
    }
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
    /// Whether it reads a second input, `Arrays::guide`.
    pub is_guided: bool,
    /// Whether it states what the stop rule compares. A run that the rule ends then gives the second
    /// of those, and not the image.
    pub reports: bool,
    /// An iteration on the CPU, and the further fields that its stages keep, which start as 0.
    pub stages: &'static [Stage],
    pub scratch: &'static [Field],
    /// On the GPU, in 2D and in 3D.
    pub passes: [Passes; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The image itself, which starts as the input. It comes first. The others start as 0.
    Image,
    Scalar,
    /// A component for each axis.
    Vector,
    /// A vector that is always 0 at its axis's far edge.
    Flux,
    /// A component for each pair of axes.
    Pairs,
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
    /// A launch has a multiple of this many, or one.
    pub grain: usize,
    /// How many of the first components lie side by side for each pixel, and then how many of the
    /// next. The others have a plane each.
    pub packing: &'static [usize],
    /// Whether crossing the end of a ring buffer is slow enough to be worth memory to avoid.
    pub wraps_slowly: bool,
    /// Whether the two copies of the state overlap, which saves a quarter of their memory for a few
    /// percent of time. They cannot if a launch may be repeated.
    pub shares_memory: bool,
}

impl Stage {
    /// One that depends on its neighbours behind, ahead, or on both sides.
    pub const BEHIND: Self = Self { behind: 1, ahead: 0, makes_image: false };
    pub const AHEAD: Self = Self { behind: 0, ahead: 1, makes_image: false };
    pub const AROUND: Self = Self { behind: 1, ahead: 1, makes_image: false };

    pub const fn making_image(self) -> Self {
        Self { makes_image: true, ..self }
    }
}

impl Field {
    pub const fn components(self, rank: usize) -> usize {
        match self {
            Self::Image | Self::Scalar => 1,
            Self::Vector | Self::Flux => rank,
            Self::Pairs => rank * (rank - 1) / 2,
        }
    }
}

impl Stencil {
    /// For a [`Pointwise`] method whose passes have so many iterations, in 2D and in 3D.
    pub const fn pointwise(
        fields: &'static [Field],
        reach: usize,
        stages: &'static [Stage],
        [flat, deep]: [usize; 2],
    ) -> Self {
        assert!(stages.len() <= 3 && flat <= CHECK_EVERY && deep <= CHECK_EVERY);
        let flat = Passes {
            longest: flat,
            grain: flat,
            packing: &[],
            wraps_slowly: false,
            shares_memory: false,
        };
        // As `kernels/stencil/traffic.cuh` expects.
        let packing = [4; 4].split_at(components(fields, 3) / 4).0;
        let deep = Passes { longest: deep, grain: deep, packing, shares_memory: true, ..flat };
        Self {
            fields,
            reach,
            transposes: false,
            is_guided: false,
            reports: false,
            stages,
            scratch: &[],
            passes: [flat, deep],
        }
    }

    /// Floats of state for each pixel.
    pub fn components(&self, rank: usize) -> usize {
        self.components_before(self.fields.len(), rank)
    }

    pub fn components_before(&self, field: usize, rank: usize) -> usize {
        components(&self.fields[..field], rank)
    }

    pub fn passes(&self, rank: usize) -> Passes {
        self.passes[rank - 2]
    }
}

const fn components(fields: &[Field], rank: usize) -> usize {
    let [first, rest @ ..] = fields else { return 0 };
    first.components(rank) + components(rest, rank)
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
        scratch: &[],
        is_guided: false,
        reports: false,
        passes: [
            Passes {
                longest: 15,
                grain: 1,
                packing: &[],
                wraps_slowly: true,
                shares_memory: false,
            },
            Passes {
                longest: 5,
                grain: 1,
                packing: &[4, 2],
                wraps_slowly: false,
                shares_memory: true,
            },
        ],
    };
    static WIDE: Stencil = Stencil {
        scratch: &[Field::Scalar],
        is_guided: true,
        ..Stencil::pointwise(
            &[Field::Image],
            2,
            &[Stage::AROUND, Stage::AROUND.making_image()],
            [3, 1],
        )
    };

    pub fn stencils() -> impl Strategy<Value = &'static Stencil> {
        prop_oneof![Just(&PIPELINED), Just(&WIDE)]
    }

    pub fn schedule(iterations: usize, checked: bool) -> Schedule {
        Schedule::new(iterations, f32::from(checked), Sequence::constant(0.0))
    }
}

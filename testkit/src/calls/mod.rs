//! A call to any export, made to order: of any shape, in any memory, with any argument spoiled.
//!
//! The catalogue spells out each export once, drawing its arguments from a [`Caller`]. Tests that
//! must hold for the whole library go through that list.

mod block;
mod caller;
mod catalogue;

use std::fmt;

use recore::ffi::common::{recore_backend, recore_status};
use recore::ffi::library::{recore_last_call_wrote, recore_last_status};

pub use catalogue::{EXPORTS, Export, WHOLE_JOBS};

use crate::{Memory, Side, last_error};
use caller::{Caller, Element};

#[derive(Clone, Debug)]
pub struct Setup {
    pub memory: Memory,
    /// For the exports that take one.
    pub backend: recore_backend,
    pub device: i32,
    /// A stream's address, or 0.
    pub stream: usize,
    /// Width, height and depth. Jobs on flat images leave out the depth.
    pub shape: [usize; 3],
    pub iterations: i32,
    /// The output is the input, where an export offers that.
    pub in_place: bool,
    pub omits_optional_outputs: bool,
    pub seed: u64,
    /// Which to commit of the [`Call::possible_faults`].
    pub faults: Vec<usize>,
    /// An array that a fault would lay over another gets a copy of the same bytes instead.
    pub copy_overlaps: bool,
}

impl Setup {
    pub fn new(side: Side, shape: [usize; 3]) -> Self {
        Self {
            memory: if side == Side::Gpu { Memory::Device } else { Memory::Pageable },
            backend: side.backend(),
            device: -1,
            stream: 0,
            shape,
            iterations: 12,
            in_place: false,
            omits_optional_outputs: false,
            seed: 1,
            faults: Vec::new(),
            copy_overlaps: false,
        }
    }

    pub fn on_cpu(&self) -> Self {
        Self { memory: Memory::Pageable, backend: Side::Cpu.backend(), ..self.clone() }
    }
}

/// An export with its arguments ready.
pub struct Call {
    export: &'static Export,
    caller: Caller,
    invoke: Box<dyn Fn()>,
}

impl Export {
    pub fn named(name: &str) -> &'static Self {
        EXPORTS.iter().find(|export| export.name == name).expect(name)
    }

    /// The name, less that of the variant.
    pub fn symbol(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(symbol, _)| symbol)
    }

    pub fn prepare(&'static self, setup: &Setup) -> Call {
        let mut caller = Caller::new(setup.clone());
        let invoke = (self.bind)(&mut caller);
        Call { export: self, caller, invoke }
    }

    /// What a call writes, given that it succeeds.
    #[track_caller]
    pub fn results(&'static self, setup: &Setup) -> Results {
        let call = self.prepare(setup);
        call.succeed();
        call.results()
    }
}

impl Call {
    pub fn run(&self) -> recore_status {
        (self.invoke)();
        recore_last_status()
    }

    #[track_caller]
    pub fn succeed(&self) {
        assert_eq!(self.run(), recore_status::RECORE_OK, "{self}: {}", last_error());
    }

    pub fn repeat_for_ever(&self) {
        loop {
            self.run();
        }
    }

    /// What its messages call the function.
    pub fn function(&self) -> &'static str {
        let mangled = ["your_blend", "CudaBC2D", "CudaBC3D", "CudaBC4D"];
        match self.export.symbol() {
            "recore_ccpi_fgp" => "TV_FGP_GPU_main",
            symbol => mangled.into_iter().find(|plain| symbol.contains(plain)).unwrap_or(symbol),
        }
    }

    /// The ways in which one argument can be spoiled, summed over all arguments.
    pub fn possible_faults(&self) -> usize {
        self.caller.possible_faults
    }

    pub fn must_be_refused(&self) -> bool {
        self.caller.is_invalid && !self.caller.may_ignore_arguments
    }

    /// Whether it takes the setup's device and stream.
    pub fn has_placement(&self) -> bool {
        self.caller.has_placement
    }

    pub fn has_arrays_in(&self, memory: Memory) -> bool {
        self.caller.blocks.iter().any(|block| block.memory == memory)
    }

    pub fn is_batch(&self) -> bool {
        self.export.name == "recore_tv_denoise/resumed"
    }

    pub fn has_overlap(&self) -> bool {
        self.caller.has_overlap
    }

    pub fn outputs_overlap(&self) -> bool {
        self.caller.outputs_overlap
    }

    pub fn results(&self) -> Results {
        let outputs = self.caller.blocks.iter().flat_map(|block| block.outputs());
        let mut outputs: Vec<_> = outputs.collect();
        outputs.sort_by_key(|output| output.ordinal);
        Results(outputs.into_iter().map(|output| (output.element, output.bytes)).collect())
    }

    #[track_caller]
    pub fn assert_results(&self, want: &Results) {
        let got = self.results();
        assert_eq!(got.0.len(), want.0.len(), "{self}");
        for (output, ((element, got), (_, want))) in got.0.iter().zip(&want.0).enumerate() {
            if let Some(difference) = element.difference(got, want) {
                panic!("{self}: output {output} {difference}");
            }
        }
    }

    /// Whether every array is as it was, and the memory around it.
    pub fn wrote_nothing(&self) -> bool {
        self.caller.blocks.iter().all(|block| block.is_untouched(false))
    }

    /// Comes straight after [`Self::run`]: a call that says it wrote nothing has not.
    #[track_caller]
    pub fn assert_no_write_goes_unreported(&self) {
        assert!(recore_last_call_wrote() == 1 || self.wrote_nothing(), "{self} hid a write");
    }

    /// Puts every array back as it was before the first run.
    pub fn restore(&self) {
        self.caller.blocks.iter().for_each(|block| block.restore());
    }

    pub fn wrote_only_outputs(&self) -> bool {
        self.caller.blocks.iter().all(|block| block.is_untouched(true))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} with {:?} {:?}",
            self.export.name, self.caller.setup, self.caller.committed
        )
    }
}

#[derive(PartialEq)]
pub struct Results(Vec<(Element, Vec<u8>)>);

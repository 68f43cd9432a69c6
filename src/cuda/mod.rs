//! What every GPU back end needs: a context, kernels, memory and copies, all through [`Gpu`].

#[macro_use]
mod driver;
#[macro_use]
mod kernel;
mod abi;
mod context;
mod memory;
mod mirror;
mod parcel;
mod pinned;
mod place;
mod staging;

use std::cell::Cell;
use std::ffi::c_void;

use cust::sys;

pub use kernel::{Grid, Image, Kernel};
pub use memory::Buffer;
pub use mirror::Mirror;
pub use place::{Place, locate};
pub use staging::Order;

use crate::array::Span;
use crate::error::{Error, Kind, Result};
use context::{Context, Entered};
use driver::InUse;

/// A caller's stream. The default is the legacy default stream.
#[derive(Clone, Copy)]
pub struct Stream(sys::CUstream);

impl Stream {
    /// # Safety
    /// `handle` is null or a CUDA stream that outlives the value.
    pub unsafe fn new(handle: *mut c_void) -> Self {
        Self(handle.cast())
    }

    /// Null and the two named default streams stand for a stream of whichever context is current.
    fn is_default(self) -> bool {
        self.0.addr() <= 2
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

/// One call's use of a GPU. Its context is current, on this thread, for as long as it lives, and
/// all its work goes to one stream.
pub struct Gpu {
    context: &'static Context,
    stream: Stream,
    touched_output: Cell<bool>,
    _entered: Entered,
    _in_use: InUse,
}

impl Gpu {
    /// Opens the GPU that `stream` or `arrays` belong to; failing that `device`, or the current one.
    pub fn open(device: Option<u32>, stream: Stream, arrays: &[&Span]) -> Result<Self> {
        let _in_use = InUse::begin()?;
        let (context, _entered) = context::enter(device, stream, arrays)?;
        Ok(Self { context, stream, touched_output: Cell::new(false), _entered, _in_use })
    }

    pub fn multiprocessors(&self) -> usize {
        self.context.multiprocessors
    }

    /// The most shared memory that a block can have, in bytes.
    pub fn shared_memory(&self) -> usize {
        self.context.shared_memory
    }

    /// Blocks until the stream is idle.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream outlives `self`.
        unsafe { driver!(cuStreamSynchronize(self.stream.0)) }
    }

    /// Whether the caller's memory may have changed, after which a job cannot start over.
    pub fn has_touched_output(&self) -> bool {
        self.touched_output.get()
    }

    pub fn touch_output(&self) {
        self.touched_output.set(true);
    }
}

const HAS_KERNELS: bool = matches!(env!("RECORE_HAS_KERNELS").as_bytes(), b"1");

/// Whether the machine has a driver, but this build nothing to run on it.
pub fn lacks_only_kernels() -> bool {
    !HAS_KERNELS && driver::is_installed()
}

/// The number of GPUs, or why there is none.
pub fn device_count() -> Result<u32> {
    if !HAS_KERNELS {
        return Err(Error::new(Kind::NoGpu, "this build has no GPU kernels: nvcc was not found"));
    }
    driver::initialise()?;
    cust::device::Device::num_devices().map_err(driver::failure("cuDeviceGetCount"))
}

/// Shows that the current GPU runs our kernels, by running one.
pub fn check_usable() -> Result<()> {
    let gpu = Gpu::open(None, Stream::default(), &[])?;
    gpu.launch(abi::probe, Grid::new(1, 1), &abi::Probe { unused: 0 })?;
    gpu.wait()
}

/// Gives back the device memory and pinned buffers that are kept between calls.
pub fn release_memory() -> Result<()> {
    let _in_use = InUse::begin()?;
    context::for_each_reachable(|context| {
        // SAFETY: takes no arguments. Memory counts as unused only once its stream has caught up.
        unsafe { driver!(cuCtxSynchronize()) }?;
        context.stages.clear();
        context.shelf.clear();
        memory::free_orphans();
        Ok(())
    })?;
    memory::trim_pools()
}

//! What every GPU back end needs: a context, kernels, memory and copies, all through [`Gpu`].

#[macro_use]
mod driver;
#[macro_use]
mod kernel;
mod abi;
mod arena;
mod choice;
mod context;
mod device;
mod host_buffer;
mod memory;
mod pinned;
mod place;
mod pool;
mod release;
mod staging;
mod stream;
mod watchdog;

use std::cell::{Cell, OnceCell};

pub use device::{Code, Device, device_count, lacks_only_kernels};
pub use driver::version as driver_version;
pub use host_buffer::HostBuffer;
pub use kernel::{Grid, Image, Kernel};
pub use memory::Buffer;
pub use place::{Place, Places, locate};
pub use release::release_memory;
pub use staging::Order;
pub use stream::Stream;

use crate::call;
use crate::error::Result;
use crate::per_process::lock;
use crate::tuning::{self, Tuning};
use arena::Arena;
use context::{Context, Entered};
use driver::InUse;
use stream::{Capture, PrivateStream};

/// One call's use of a GPU. Its context is current, on this thread, for as long as it lives, and
/// all its work goes to one stream.
pub struct Gpu {
    context: &'static Context,
    stream: Stream,
    /// Owns `stream`, if that is not the caller's.
    private_stream: Option<PrivateStream>,
    arena: Option<Arena>,
    is_captured: bool,
    /// See `is_worth_pinning`.
    is_first_to_copy: OnceCell<bool>,
    /// Whether a buffer was freed since the last wait, so that a release must wait for the stream.
    freed_memory: Cell<bool>,
    touched_output: Cell<bool>,
    /// The work that has been launched since the driver was last made to submit it.
    unsubmitted: Cell<u64>,
    /// Whether an allocation must fit the free memory, although the driver would grant more.
    avoids_paging: bool,
    _entered: Entered,
    _in_use: InUse,
}

impl Gpu {
    /// Opens the GPU that `stream` or `arrays` belong to; failing that `device`, or the current one.
    pub fn open(device: Option<u32>, stream: Stream, arrays: impl Places) -> Result<Self> {
        driver::load();
        let _in_use = InUse::begin()?;
        let (context, _entered) = choice::enter(device, stream, arrays.clone())?;

        // A job on pageable memory depends on no queued work, so it may move to a private stream. It
        // leaves a captured stream, and also the legacy one, which another thread's capture may
        // forbid at any moment.
        let is_pageable = arrays.clone().all(|(_, place)| place == Place::Pageable);
        let is_private = is_pageable && (stream.is_legacy() || stream.capture()? != Capture::None);
        let capture = if is_pageable { Capture::None } else { stream.capture()? };
        require!(
            capture != Capture::Blocked,
            "the call needs the legacy default stream, which cannot be used while a blocking stream \
             is being captured"
        );
        let private_stream = is_private.then(|| context.private_stream()).transpose()?;
        let gpu = Self {
            context,
            stream: private_stream.as_ref().map_or(stream, PrivateStream::get),
            private_stream,
            arena: None,
            is_first_to_copy: OnceCell::new(),
            is_captured: capture == Capture::Active,
            freed_memory: Cell::new(false),
            touched_output: Cell::new(false),
            unsubmitted: Cell::new(0),
            // Only host data has anywhere else to go: through a window, or to the CPU.
            avoids_paging: context.pages_memory
                && arrays.clone().all(|(_, place)| place.host_can_reach()),
            _entered,
            _in_use,
        };
        for (name, _) in arrays.filter(|(_, place)| gpu.is_captured && place.is_ready_on_return()) {
            gpu.must_wait(format_args!("{name} is not device memory"))?;
        }
        Ok(gpu)
    }

    /// For a job whose arrays have so many bytes in all. A large one would take memory from the arena
    /// and the pool, and so more than from the pool alone.
    pub fn with_arena_for(mut self, bytes: usize) -> Self {
        let is_small = (1..=arena::MOST_ARRAY_BYTES).contains(&bytes);
        if is_small && self.private_stream.is_some() && self.context.has_arena {
            self.arena = self.context.arena.lend();
        }
        self
    }

    pub fn multiprocessors(&self) -> usize {
        self.context.multiprocessors
    }

    /// The most shared memory that a block can have, in bytes.
    pub fn shared_memory(&self) -> usize {
        self.context.shared_memory
    }

    /// Whether kernels can copy to shared memory beside their arithmetic: from Ampere on.
    pub fn copies_to_shared_memory(&self) -> bool {
        self.context.chip >= 80
    }

    pub fn tuning(&self) -> &'static Tuning {
        tuning::for_chip(self.context.chip)
    }

    /// Whether the work goes into the caller's graph, and so cannot be waited for.
    pub fn is_captured(&self) -> bool {
        self.is_captured
    }

    /// Refuses the call if its stream is being captured. A job that will wait, fetch or copy from
    /// the host says so here, before it queues anything.
    pub fn must_wait(&self, because: impl std::fmt::Display) -> Result<()> {
        require!(
            !self.is_captured,
            "the stream is being captured, but the call must wait for it, because {because}"
        );
        Ok(())
    }

    /// Blocks until the stream is idle.
    pub fn wait(&self) -> Result<()> {
        self.must_wait("the host needs a result")?;
        self.freed_memory.set(false);
        self.stream.wait()
    }

    /// Whether the caller's memory may have changed, after which a job cannot start over.
    pub fn has_touched_output(&self) -> bool {
        self.touched_output.get()
    }

    pub fn touch_output(&self) {
        self.touched_output.set(true);
        call::note_write();
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if let Some(stream) = self.private_stream.take() {
            if self.arena.is_some() {
                // A job that has failed may have left work behind.
                let _ = self.stream.wait();
            }
            lock(&self.context.idle_streams).push(stream);
        } else if self.freed_memory.get() && !self.is_captured && !self.stream.is_legacy() {
            // If this fails, a release merely misses the job's memory.
            let _ = self.context.queued_jobs.note(self.stream);
        }
    }
}

/// Shows that the current GPU runs our kernels, by running one.
pub fn check_usable() -> Result<()> {
    let gpu = Gpu::open(None, Stream::default(), std::iter::empty())?;
    gpu.launch(abi::probe, Grid::new(1, 1), &abi::Probe { unused: 0 })?;
    gpu.wait()
}

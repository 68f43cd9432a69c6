//! Decides which back end runs a job, and falls back from the GPU to the CPU.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;

use crate::array::{Output, Span, places};
use crate::call;
use crate::cuda::{self, Gpu, Place, Stream};
use crate::error::{Error, Kind, Result, print_line};
pub use crate::settings::Backend;

/// Where the caller wants a job to run. The default is what the original entry points use.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub backend: Option<Backend>,
    pub device: Option<u32>,
    pub stream: Stream,
}

/// Where a core would have host data go, if the caller does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostData {
    FasterOnGpu,
    FasterOnCpu,
    /// The job is too light to be worth a copy, whatever `RECORE_BACKEND` says.
    NeverMoves,
}

impl HostData {
    pub fn to_gpu_if(worth_it: bool) -> Self {
        if worth_it { Self::FasterOnGpu } else { Self::FasterOnCpu }
    }
}

thread_local! {
    static LAST: Cell<Option<Backend>> = const { Cell::new(None) };
}

/// The back end that ran this thread's last successful job.
pub fn last() -> Option<Backend> {
    LAST.get()
}

pub fn set_last(backend: Backend) {
    LAST.set(Some(backend));
}

impl Placement {
    /// Runs a job that touches `arrays` on one of its two back ends.
    pub fn run<R>(
        &self,
        arrays: &[&Span],
        host_data: HostData,
        on_gpu: impl FnOnce(&Gpu) -> Result<R>,
        on_cpu: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let demanded = self.demanded(arrays, host_data)?;
        let managed = arrays.iter().any(|array| matches!(array.place, Place::Managed(_)));
        // A call of several steps does not go back to a GPU that has failed it.
        let gpu_suits = (managed || host_data == HostData::FasterOnGpu) && !call::has_fallen_back();
        if demanded.map_or(gpu_suits, |backend| backend == Backend::Cuda) {
            let mut output_touched = false;
            let outcome = Gpu::open(self.device, self.stream, places(arrays)).and_then(|gpu| {
                let gpu = gpu.with_arena_for(arrays.iter().map(|array| array.bytes()).sum());
                let outcome = on_gpu(&gpu);
                output_touched = gpu.has_touched_output();
                if outcome.as_ref().is_err_and(|error| error.kind == Kind::OutOfMemory) {
                    gpu.give_memory_back();
                }
                // The host may use such arrays as soon as we return, even after a failure.
                let shared = arrays.iter().any(|array| array.place.is_ready_on_return());
                let waited = if shared { gpu.wait() } else { Ok(()) };
                outcome.and_then(|result| waited.map(|()| result))
            });
            match outcome {
                Err(error) if demanded.is_none() && !output_touched && cpu_may_succeed(&error) => {
                    call::note_fallback();
                    mention_fallback(&error);
                }
                outcome => return outcome.inspect(|_| set_last(Backend::Cuda)),
            }
        }
        self.wait_for_writers(arrays)?;
        on_cpu().inspect(|_| set_last(Backend::Cpu))
    }

    /// Refuses an output that [`Self::store`] could not write. Called before the job, so that a
    /// refused call has done no work.
    pub fn check_store(&self, output: &Span) -> Result<()> {
        if output.place == Place::Pageable {
            return Ok(());
        }
        let gpu = Gpu::open(None, self.stream, places(&[output]))?;
        gpu.must_wait(format_args!("{} is filled from the host", output.name))
    }

    /// Stores a few results of a finished job, wherever the caller keeps them.
    pub fn store<T: Pod>(&self, values: &[T], output: &Output<T>) -> Result<()> {
        if !output.place.host_can_reach() {
            return Gpu::open(None, self.stream, places(&[output]))?.store(values, output);
        }
        self.wait_for_writers(&[output])?;
        // SAFETY: the job is over, so none of its slices is left.
        unsafe { output.as_mut_slice() }.copy_from_slice(values);
        Ok(())
    }

    /// The back end that the data, the options or the environment insist on, in that order.
    fn demanded(&self, arrays: &[&Span], host_data: HostData) -> Result<Option<Backend>> {
        if let Some(array) = arrays.iter().find(|array| !array.place.host_can_reach()) {
            require!(
                self.backend != Some(Backend::Cpu),
                "{} is {}, which the CPU back end cannot reach",
                array.name,
                array.place.name()
            );
            return Ok(Some(Backend::Cuda));
        }
        if self.backend.is_some() || host_data == HostData::NeverMoves {
            return Ok(self.backend);
        }
        call::backend()
    }

    /// Work queued on the stream may still be writing pinned or managed memory.
    pub fn wait_for_writers(&self, arrays: &[&Span]) -> Result<()> {
        if arrays.iter().all(|array| array.place == Place::Pageable) {
            return Ok(());
        }
        Gpu::open(None, self.stream, places(arrays))?.wait()
    }
}

fn cpu_may_succeed(error: &Error) -> bool {
    matches!(error.kind, Kind::NoGpu | Kind::Cuda(_) | Kind::OutOfMemory)
}

/// Having no GPU is normal. Having one that goes unused is a slowdown that the user should know of.
fn mention_fallback(error: &Error) {
    static MENTIONED: AtomicBool = AtomicBool::new(false);
    let normal = error.kind == Kind::NoGpu && !cuda::lacks_only_kernels();
    if !normal && !MENTIONED.swap(true, Ordering::Relaxed) {
        print_line(format_args!("using the CPU, because the GPU failed: {error}"));
    }
}

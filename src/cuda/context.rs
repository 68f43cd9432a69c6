//! CUDA contexts, and what recore keeps for each.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use cust::sys::{self, CUdevice_attribute as Attribute};

use super::arena::ArenaSlot;
use super::host_buffer::SpareBuffer;
use super::kernel::Kernels;
use super::pool::{Budget, Pool};
use super::release::QueuedJobs;
use super::staging::IdleRings;
use super::stream::PrivateStream;
use super::{Device, Stream, driver, locate};
use crate::error::Result;
use crate::os;
use crate::per_process::{PerProcess, lock};

/// By context id: `cudaDeviceReset` kills everything in a context, and handles get reused, but ids
/// never do. Entries are never dropped, since their handles may have died with their context.
static CONTEXTS: PerProcess<BTreeMap<u64, &'static Context>> = PerProcess::new();

/// The primary contexts that recore holds a reference to, by device, with the id each had then.
static PRIMARIES: PerProcess<BTreeMap<u32, (Handle, u64)>> = PerProcess::new();

pub struct Context {
    pub device: u32,
    pub chip: u32,
    pub multiprocessors: usize,
    pub shared_memory: usize,
    /// Whether the system ends a kernel that runs for seconds.
    pub has_watchdog: bool,
    /// Whether what does not fit the GPU is kept in host memory, at a fraction of the speed.
    pub pages_memory: bool,
    pub pool: Option<Pool>,
    pub has_arena: bool,
    pub arena: ArenaSlot,
    /// Whether a job has had host data to copy.
    pub has_copied: AtomicBool,
    pub kernels: Kernels,
    pub idle_streams: Mutex<Vec<PrivateStream>>,
    pub idle_rings: IdleRings,
    pub spare_buffer: SpareBuffer,
    pub queued_jobs: QueuedJobs,
    handle: Handle,
}

impl Context {
    /// Makes a context current until the result is dropped.
    pub fn enter(handle: Handle) -> Result<(&'static Self, Entered)> {
        // The usual case, in one driver call.
        if let Some(context) = Self::known(None).filter(|context| context.handle == handle) {
            return Ok((context, Entered { pushed: false, thread_bound: PhantomData }));
        }
        let (entered, id) = (handle.push()?, handle.id()?);
        let mut contexts = CONTEXTS.lock();
        if let Some(context) = contexts.get(&id) {
            return Ok((context, entered));
        }
        let context = Box::leak(Box::new(Self::new(handle)?));
        Ok((contexts.entry(id).or_insert(context), entered))
    }

    /// What is kept for a context, or for the current one, if it lives and has been used.
    fn known(handle: Option<Handle>) -> Option<&'static Self> {
        let id = id_if_alive(handle)?;
        CONTEXTS.lock().get(&id).copied()
    }

    /// For the current context, which is `handle`.
    fn new(handle: Handle) -> Result<Self> {
        let number = current_device()?;
        let device = Device::new(number)?;
        let budget = Budget::of(device)?;
        Ok(Self {
            device: number,
            chip: device.chip()?,
            multiprocessors: device
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_memory: device
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            has_watchdog: device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)?
                != 0,
            pages_memory: os::PAGES_DEVICE_MEMORY
                && device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_TCC_DRIVER)? == 0,
            pool: Pool::of(device, budget)?,
            has_arena: budget.has_arena,
            arena: ArenaSlot::default(),
            has_copied: AtomicBool::new(false),
            kernels: Kernels::default(),
            idle_streams: Mutex::default(),
            idle_rings: IdleRings::default(),
            spare_buffer: SpareBuffer::default(),
            queued_jobs: QueuedJobs::default(),
            handle,
        })
    }

    /// An idle one, or a new one. Its user puts it back in `idle_streams`.
    pub fn private_stream(&self) -> Result<PrivateStream> {
        let idle = lock(&self.idle_streams).pop();
        idle.map_or_else(PrivateStream::new, Ok)
    }

    /// Its handle, if it still lives and has memory of ours. `self.handle` may dangle by now, so
    /// the driver is asked who owns that memory.
    fn owner_of_kept_memory(&self) -> Option<Handle> {
        let pinned = self.idle_rings.address().or_else(|| self.spare_buffer.address());
        let address = pinned.or_else(|| self.arena.address())?;
        locate("a kept buffer", address).ok()?.owner()?.context
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handle(NonNull<sys::CUctx_st>);

// SAFETY: a context may be current on any number of threads at once.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub fn new(raw: sys::CUcontext) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    pub fn current() -> Option<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: writes to a local. On failure it stays null, and the next call reports why.
        unsafe { sys::cuCtxGetCurrent(&mut raw) };
        Self::new(raw)
    }

    pub fn of(stream: Stream) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the stream is alive, and the driver writes to a local.
        unsafe { driver!(cuStreamGetCtx(stream.0, &mut raw)) }?;
        Self::new(raw).ok_or_else(|| invalid!("the stream has no context"))
    }

    pub fn is_alive(self) -> bool {
        id_if_alive(Some(self)).is_some()
    }

    fn id(self) -> Result<u64> {
        id_if_alive(Some(self)).ok_or_else(|| driver::error("cuCtxGetId", driver::last_failure()))
    }

    fn push(self) -> Result<Entered> {
        // SAFETY: handles come from the driver, and the caller keeps them alive during a call.
        unsafe { driver!(cuCtxPushCurrent_v2(self.0.as_ptr())) }?;
        Ok(Entered { pushed: true, thread_bound: PhantomData })
    }
}

/// `None` stands for the current context. Many threads have none, so a failure makes no message.
fn id_if_alive(handle: Option<Handle>) -> Option<u64> {
    let (raw, mut id) = (handle.map_or(ptr::null_mut(), |handle| handle.0.as_ptr()), 0);
    // SAFETY: as in `Handle::push`.
    let status = unsafe { driver::functions::cuCtxGetId(raw, &mut id) };
    (status == sys::CUresult::CUDA_SUCCESS).then_some(id)
}

/// Restores the thread's current context when dropped.
pub struct Entered {
    pushed: bool,
    thread_bound: PhantomData<*const ()>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: undoes our own push, on the same thread.
            unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}

pub fn current_device() -> Result<u32> {
    let mut device = 0;
    // SAFETY: writes to a local.
    unsafe { driver!(cuCtxGetDevice(&mut device)) }.map(|()| device as u32)
}

/// The device's primary context. References are kept for good: setting one up takes a third of a
/// second, and after a reset, releasing an old one could destroy the caller's new context.
pub fn primary(number: u32) -> Result<Handle> {
    let held = PRIMARIES.lock().get(&number).copied();
    if let Some((handle, id)) = held
        && id_if_alive(Some(handle)) == Some(id)
    {
        return Ok(handle);
    }
    let (device, mut raw) = (Device::new(number)?, ptr::null_mut());
    device.require_code()?;
    // SAFETY: writes to a local.
    unsafe { driver!(cuDevicePrimaryCtxRetain(&mut raw, device.handle())) }?;
    let handle = Handle::new(raw).expect("a retained context is not null");
    let id = handle.id().inspect_err(|_| {
        // SAFETY: undoes the retain above.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(device.handle()) };
    })?;
    PRIMARIES.lock().insert(number, (handle, id));
    Ok(handle)
}

/// Runs `work` inside each used context that is sure to exist: our primaries, the current one, and
/// any that then still has memory of ours. Goes on after a failure, and returns the first.
pub fn for_each_reachable(work: impl Fn(&'static Context) -> Result<()>) -> Result<()> {
    let contexts: Vec<&Context> = CONTEXTS.lock().values().copied().collect();
    if contexts.is_empty() {
        return Ok(());
    }
    let primaries: Vec<Handle> = PRIMARIES.lock().values().map(|&(handle, _)| handle).collect();
    let others = contexts.into_iter().filter_map(Context::owner_of_kept_memory);
    let handles = primaries.into_iter().chain(Handle::current()).chain(others);
    let visit =
        |context: &'static Context| context.handle.push().and_then(|_entered| work(context));
    handles.filter_map(|handle| Context::known(Some(handle))).map(visit).fold(Ok(()), Result::and)
}

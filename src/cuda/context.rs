//! Finds the context that a call belongs in, and what recore keeps for each.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ptr;

use cust::device::{Device, DeviceAttribute};
use cust::sys;

use super::driver::{self, failure};
use super::kernel::Kernels;
use super::memory::Pool;
use super::parcel::Shelf;
use super::staging::Stages;
use super::{Place, Stream, device_count, locate};
use crate::array::Span;
use crate::error::Result;
use crate::per_process::PerProcess;

/// By context id: `cudaDeviceReset` kills everything in a context, and handles get reused, but ids
/// never do. Entries are never dropped, since their handles may have died with their context.
static CONTEXTS: PerProcess<BTreeMap<u64, &'static Context>> = PerProcess::new();

pub struct Context {
    pub multiprocessors: usize,
    pub shared_memory: usize,
    pub pool: Option<Pool>,
    pub kernels: Kernels,
    pub stages: Stages,
    pub shelf: Shelf,
    device: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handle(sys::CUcontext);

// SAFETY: a context may be current on any number of threads at once.
unsafe impl Send for Handle {}

impl Handle {
    fn current() -> Option<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: writes to a local. On failure it stays null, and the next call reports why.
        unsafe { sys::cuCtxGetCurrent(&mut handle) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// Makes the context current until the result is dropped.
    pub fn enter(self) -> Result<Entered> {
        let pushed = Self::current() != Some(self);
        if pushed {
            // SAFETY: handles come from the driver, and the caller keeps them alive during a call.
            unsafe { driver!(cuCtxPushCurrent_v2(self.0)) }?;
        }
        Ok(Entered { pushed, thread_bound: PhantomData })
    }

    fn id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: as in `enter`.
        unsafe { driver!(cuCtxGetId(self.0, &mut id)) }.map(|()| id)
    }
}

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

/// The primary contexts that recore holds a reference to, by device, with the id each had then.
static PRIMARIES: PerProcess<BTreeMap<u32, (Handle, u64)>> = PerProcess::new();

/// Enters the context for a call, and checks that the arrays can be used from it.
pub fn enter(
    device: Option<u32>,
    stream: Stream,
    arrays: &[&Span],
) -> Result<(&'static Context, Entered)> {
    let handle = choose(device, stream, arrays)?;
    let entered = handle.enter()?;
    let context = lookup(handle)?;
    if let Some(device) = device {
        require!(
            device == context.device,
            "device is {device}, but the stream or the data is on device {}",
            context.device
        );
    }
    for array in arrays {
        if let Place::Device(owner) = array.place {
            require!(
                owner.device == context.device,
                "{} is on device {}, but the call runs on device {}",
                array.name,
                owner.device,
                context.device
            );
        }
    }
    Ok((context, entered))
}

fn choose(device: Option<u32>, stream: Stream, arrays: &[&Span]) -> Result<Handle> {
    if !stream.is_default() {
        let mut handle = ptr::null_mut();
        // SAFETY: `Stream::new` was promised a live stream.
        return unsafe { driver!(cuStreamGetCtx(stream.0, &mut handle)) }.map(|()| Handle(handle));
    }
    let (mut wanted, mut likely) = (device, None);
    for array in arrays {
        match array.place {
            Place::Device(owner) if !owner.context.is_null() => return Ok(Handle(owner.context)),
            Place::Device(owner) => wanted = Some(owner.device),
            Place::Pinned(owner) | Place::Managed(owner) => likely = Some(owner.device),
            Place::Pageable => {}
        }
    }
    if let Some(current) = Handle::current() {
        // After `cudaDeviceReset` the dead primary context is still current; it is revived below.
        match current.id().and_then(|_| current_device()) {
            Ok(device) if wanted.is_none_or(|wanted| wanted == device) => return Ok(current),
            Ok(_) => {}
            Err(_) => likely = current_device().ok().or(likely),
        }
    }
    primary(wanted.or(likely).unwrap_or(0))
}

/// The device's primary context. References are kept for good: setting one up takes a third of a
/// second, and after a reset, releasing an old one could destroy the caller's new context.
fn primary(device: u32) -> Result<Handle> {
    let held = PRIMARIES.lock().get(&device).copied();
    if let Some((handle, _)) = held.filter(|&(handle, id)| handle.id().is_ok_and(|now| now == id)) {
        return Ok(handle);
    }
    let count = device_count()?;
    require!(
        device < count,
        "device is {device}, but the GPUs here are numbered 0 to {}",
        count as i32 - 1
    );
    let mut handle = Handle(ptr::null_mut());
    // SAFETY: writes to a local; the device number was checked.
    unsafe { driver!(cuDevicePrimaryCtxRetain(&mut handle.0, device as i32)) }?;
    let id = handle.id().inspect_err(|_| {
        // SAFETY: undoes the retain above.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(device as i32) };
    })?;
    PRIMARIES.lock().insert(device, (handle, id));
    Ok(handle)
}

fn current_device() -> Result<u32> {
    let mut device = 0;
    // SAFETY: writes to a local.
    unsafe { driver!(cuCtxGetDevice(&mut device)) }.map(|()| device as u32)
}

/// What recore keeps for the current context, which is `handle`.
fn lookup(handle: Handle) -> Result<&'static Context> {
    let id = handle.id()?;
    let mut contexts = CONTEXTS.lock();
    if let Some(context) = contexts.get(&id) {
        return Ok(context);
    }
    driver::initialise()?; // The caller may have done so, but `driver.c` has to know for a fork.
    let ordinal = current_device()?;
    let device = Device::get_device(ordinal).map_err(failure("cuDeviceGet"))?;
    let multiprocessors = device.get_attribute(DeviceAttribute::MultiprocessorCount);
    let context = Context {
        multiprocessors: multiprocessors.map_err(failure("cuDeviceGetAttribute"))? as usize,
        shared_memory: attribute(
            device,
            sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?,
        pool: Pool::of(device)?,
        kernels: Kernels::default(),
        stages: Stages::default(),
        shelf: Shelf::default(),
        device: ordinal,
    };
    Ok(contexts.entry(id).or_insert(Box::leak(Box::new(context))))
}

/// A device attribute that cust has no name for.
pub fn attribute(device: Device, which: sys::CUdevice_attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: writes to a local.
    unsafe { driver!(cuDeviceGetAttribute(&mut value, which, device.as_raw())) }
        .map(|()| value as usize)
}

/// Runs `work` inside each known context that is sure to exist: our primaries, the current one, and
/// any that then still has pinned memory of ours.
pub fn for_each_reachable(work: impl Fn(&Context) -> Result<()>) -> Result<()> {
    let contexts: Vec<&Context> = CONTEXTS.lock().values().copied().collect();
    if contexts.is_empty() {
        return Ok(());
    }
    let primaries: Vec<Handle> = PRIMARIES.lock().values().map(|&(handle, _)| handle).collect();
    let others = contexts.into_iter().filter_map(owner_of_pinned_memory);
    for handle in primaries.into_iter().chain(Handle::current()).chain(others) {
        let known = handle.id().ok().and_then(|id| CONTEXTS.lock().get(&id).copied());
        if let Some(context) = known {
            let _entered = handle.enter()?;
            work(context)?;
        }
    }
    Ok(())
}

/// A handle that we kept could be dead by now. The driver names only one that lives.
fn owner_of_pinned_memory(context: &Context) -> Option<Handle> {
    let address = context.stages.pinned_address().or_else(|| context.shelf.pinned_address())?;
    match locate("a pinned buffer", address) {
        Ok(Place::Pinned(owner)) if !owner.context.is_null() => Some(Handle(owner.context)),
        _ => None,
    }
}

//! Chooses the context that a call runs in. It makes none that the call will not use.

use super::context::{self, Context, Entered, Handle};
use super::place::Owner;
use super::{Place, Places, Stream, device_count};
use crate::error::Result;
use crate::per_process::PerProcess;

/// The GPU for calls that give no hint, once one has been found to work.
static DEFAULT_DEVICE: PerProcess<Option<u32>> = PerProcess::new();

/// Enters the context of the stream, or else of the device arrays, or else the thread's current one,
/// or else that of the pinned or managed arrays, or else a primary one.
pub fn enter(
    device: Option<u32>,
    stream: Stream,
    arrays: impl Places,
) -> Result<(&'static Context, Entered)> {
    let on_device = arrays.clone().filter_map(|(name, place)| match place {
        Place::Device(owner) => Some((name, owner)),
        _ => None,
    });
    let wanted = device.or_else(|| on_device.clone().next().map(|(_, owner)| owner.device));
    let require_arrays_on = |device: u32| {
        on_device.clone().try_for_each(|(name, Owner { device: found, .. })| {
            require!(
                found == device,
                "{name} is on device {found}, but the call runs on device {device}"
            );
            Ok(())
        })
    };

    if !stream.is_default() {
        let (context, entered) = Context::enter(Handle::of(stream)?)?;
        let (asked, found) = (device.unwrap_or(context.device), context.device);
        require!(asked == found, "device is {asked}, but the stream is on device {found}");
        return require_arrays_on(found).map(|()| (context, entered));
    }
    wanted.map_or(Ok(()), require_arrays_on)?;
    if let Some(handle) = on_device.clone().find_map(|(_, owner)| owner.context) {
        return Context::enter(handle);
    }

    let is_wanted = |device: u32| wanted.is_none_or(|wanted| wanted == device);
    if let Some(current) = Handle::current()
        && let Some(device) = context::current_device().ok().filter(|&device| is_wanted(device))
    {
        // After `cudaDeviceReset`, the dead primary context is still current.
        return Context::enter(if current.is_alive() {
            current
        } else {
            context::primary(device)?
        });
    }
    let mut owners = arrays.filter_map(|(_, place)| place.owner());
    Context::enter(match (owners.find(|owner| is_wanted(owner.device)), wanted) {
        (Some(Owner { context: Some(handle), .. }), _) => handle,
        (Some(Owner { device, .. }), _) | (None, Some(device)) => context::primary(device)?,
        (None, None) => first_usable()?,
    })
}

/// The primary context of the first GPU that runs our kernels and admits this process. If there is
/// none, the error is that of the first.
fn first_usable() -> Result<Handle> {
    let known = *DEFAULT_DEVICE.lock();
    if let Some(device) = known {
        return context::primary(device);
    }
    let count = device_count()?;
    let open = |device| context::primary(device).inspect(|_| *DEFAULT_DEVICE.lock() = Some(device));
    open(0).or_else(|error| (1..count).find_map(|device| open(device).ok()).ok_or(error))
}

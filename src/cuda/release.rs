//! Gives back the device memory and pinned buffers that are kept between calls.
//!
//! A pool can only give back memory whose stream has been waited for. A wait for the whole context
//! would end any capture in it, so the streams that jobs were left on are waited for one by one.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::context::{self, Context};
use super::driver::InUse;
use super::pool;
use super::stream::{Capture, Event, Stream};
use crate::error::Result;
use crate::per_process::lock;

/// A context keeps track of this many of the caller's streams: those that it used last.
const TRACKED_STREAMS: usize = 64;

/// The end of the latest job on each of the caller's streams, by the stream's address. An event can
/// be waited for even if its stream has been destroyed since.
#[derive(Default)]
pub struct QueuedJobs(Mutex<VecDeque<(usize, Event)>>);

impl QueuedJobs {
    pub fn note(&self, stream: Stream) -> Result<()> {
        let mut jobs = lock(&self.0);
        let known = jobs.iter().rposition(|&(address, _)| address == stream.0.addr());
        let reused = known.or((jobs.len() == TRACKED_STREAMS).then_some(0));
        let end = reused.and_then(|at| jobs.remove(at)).map_or_else(Event::new, |job| Ok(job.1))?;
        end.record(stream)?;
        jobs.push_back((stream.0.addr(), end));
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        let jobs = std::mem::take(&mut *lock(&self.0));
        jobs.iter().try_for_each(|(_, end)| end.wait())
    }
}

/// A GPU that fails does not keep the others from being released.
pub fn release_memory() -> Result<()> {
    let _in_use = InUse::begin()?;
    context::for_each_reachable(release).and(pool::trim_pools())
}

fn release(context: &'static Context) -> Result<()> {
    let legacy = Stream::default();
    if legacy.capture()? == Capture::None {
        legacy.wait()?;
    }
    context.queued_jobs.wait()?;
    lock(&context.idle_streams).clear();
    context.idle_rings.clear();
    context.spare_buffer.clear();
    context.arena.clear();
    pool::free_leftovers();
    Ok(())
}

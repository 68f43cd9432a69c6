//! Device memory for small jobs on host data, which spares them the pool.
//!
//! A pool's first allocation takes over 10 ms, and a plain one a thirtieth of that. But freeing a
//! plain one waits for the whole GPU, so each context keeps one, and lends it to one job at a time.

use std::cell::Cell;
use std::sync::Mutex;

use cust::sys::{self, CUdeviceptr};

use crate::error::{Kind, Result};
use crate::per_process::lock;

pub const ARENA_BYTES: usize = 32 << 20;
/// Of a job that gets it. With its state, denoising takes about five times its arrays.
pub const MOST_ARRAY_BYTES: usize = ARENA_BYTES / 8;
/// As the driver aligns its own allocations.
const ALIGNMENT: usize = 512;

/// A context's arena, while no job has it.
#[derive(Default)]
pub struct ArenaSlot(Mutex<State>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Unallocated,
    Idle(CUdeviceptr),
    Lent,
}

/// A job's loan of the arena. The job's stream must be idle when this is dropped.
pub struct Arena {
    slot: &'static ArenaSlot,
    /// `None` until it is needed.
    start: Cell<Option<CUdeviceptr>>,
    used: Cell<usize>,
}

impl ArenaSlot {
    /// `None` if another job has it.
    pub fn lend(&'static self) -> Option<Arena> {
        let start = match std::mem::replace(&mut *lock(&self.0), State::Lent) {
            State::Unallocated => None,
            State::Idle(start) => Some(start),
            State::Lent => return None,
        };
        Some(Arena { slot: self, start: start.into(), used: 0.into() })
    }

    /// Does nothing while a job has it. Its context must be current.
    pub fn clear(&'static self) {
        if let Some(start) = self.lend().and_then(|arena| arena.start.take()) {
            // SAFETY: no job uses the memory, and the slot no longer has it.
            unsafe { sys::cuMemFree_v2(start) };
        }
    }

    pub fn address(&self) -> Option<*const u8> {
        let State::Idle(start) = *lock(&self.0) else { return None };
        Some(start as *const u8)
    }
}

impl Arena {
    pub fn is_allocated(&self) -> bool {
        self.start.get().is_some()
    }

    /// The next `bytes`, which are the job's until it ends. `None` if there is no room.
    pub fn take(&self, bytes: usize) -> Result<Option<CUdeviceptr>> {
        let used = self.used.get();
        if bytes > ARENA_BYTES - used {
            return Ok(None);
        }
        if !self.is_allocated() {
            let mut start = 0;
            // SAFETY: writes to a local.
            match unsafe { driver!(cuMemAlloc_v2(&mut start, ARENA_BYTES)) } {
                Err(error) if error.kind == Kind::OutOfMemory => return Ok(None),
                outcome => outcome.map(|()| self.start.set(Some(start)))?,
            }
        }
        self.used.set(used + bytes.next_multiple_of(ALIGNMENT));
        Ok(self.start.get().map(|start| start + used as u64))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        *lock(&self.slot.0) = self.start.get().map_or(State::Unallocated, State::Idle);
    }
}

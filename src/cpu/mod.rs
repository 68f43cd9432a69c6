//! What every CPU back end needs: threads, SIMD chosen at run time, and memory that can fail.

/// Compiles an expression once per instruction set and runs the best that this CPU has.
/// Whatever it calls must be `#[inline(always)]` to share in that.
macro_rules! with_simd {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}

mod float_mode;
mod inverse_root;
mod memory;
mod pool;
mod share;

pub use float_mode::FloatMode;
pub use inverse_root::inverse_root;
pub use memory::{copy, copy_past_caches, prefetch, prefetch_to_l2, zeroed, zeroed_while};
pub use pool::{for_each, set_threads, split_evenly, start_threads, try_for_each};

pub use crate::call::threads;

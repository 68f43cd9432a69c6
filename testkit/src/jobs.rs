//! What the tests of many jobs ask of them.

use std::ffi::c_void;
use std::ptr;

use recore::ffi::common::recore_progress;
use recore::ffi::library::recore_set_num_threads;

use crate::assert_ok;

/// Cancels a job at its first report of more than `fraction`.
pub fn cancel_beyond(fraction: f64) -> recore_progress {
    extern "C" fn is_beyond(fraction: f64, limit: *mut c_void) -> i32 {
        (fraction > f64::from_bits(limit.addr() as u64)).into()
    }
    let limit = ptr::without_provenance_mut(fraction.to_bits() as usize);
    recore_progress { callback: Some(is_beyond), user_data: limit }
}

#[track_caller]
pub fn assert_threads_change_nothing<T: PartialEq>(job: impl Fn() -> T) {
    let [alone, together] = [1, 5].map(|threads| {
        assert_ok(recore_set_num_threads(threads));
        job()
    });
    assert_ok(recore_set_num_threads(0));
    assert!(alone == together, "the result depends on the number of threads");
}

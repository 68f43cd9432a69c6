//! Assertions. NaN fails every comparison here.

use std::ffi::CStr;

use recore::ffi::common::recore_status;
use recore::ffi::library::{recore_last_error, recore_last_status};

pub fn last_error() -> String {
    // SAFETY: the message ends in NUL and lasts until this thread's next call.
    unsafe { CStr::from_ptr(recore_last_error()) }.to_string_lossy().into()
}

#[track_caller]
pub fn assert_ok(status: recore_status) {
    assert_eq!(status, recore_status::RECORE_OK, "{}", last_error());
}

/// The thread's latest call was refused, with a message that holds `cause`.
#[track_caller]
pub fn assert_refused(cause: &str) {
    let message = last_error();
    assert_eq!(recore_last_status(), recore_status::RECORE_INVALID_ARGUMENT, "{cause}: {message}");
    assert!(message.contains(cause), "\"{message}\" does not mention \"{cause}\"");
}

#[track_caller]
pub fn assert_close<Want: Copy + Into<f64>>(got: &[f32], want: &[Want], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
        let (got, want) = (f64::from(got), want.into());
        assert!(
            (got - want).abs() <= tolerance,
            "at {index}: {got}, not {want} within {tolerance:e}"
        );
    }
}

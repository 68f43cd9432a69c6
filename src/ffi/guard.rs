//! The boundary that every call crosses: it stops panics, and keeps the thread's last error.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::common::recore_status;
use crate::call::Call;
use crate::cpu::FloatMode;
use crate::error::{Error, Kind, Result, print_line};

const MESSAGE_BYTES: usize = 512;

// Plain data without destructors, so that a call from a thread's own destructors still finds them.
thread_local! {
    static STATUS: Cell<recore_status> = const { Cell::new(recore_status::RECORE_OK) };
    static WROTE: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Runs the body of a `recore_*` function.
pub fn guard(function: &str, body: impl FnOnce() -> Result<()>) -> recore_status {
    let _ = contain(function, body);
    last_status()
}

/// Runs the body of an original entry point. Their callers seldom check, so a failure is printed too.
pub fn legacy_guard(function: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    contain(function, body).inspect_err(|error| print_line(format_args!("{function}: {error}")))
}

pub fn last_status() -> recore_status {
    STATUS.get()
}

pub fn last_call_wrote() -> bool {
    WROTE.get()
}

pub fn last_message() -> *const c_char {
    if last_status() == recore_status::RECORE_OK {
        c"".as_ptr()
    } else {
        MESSAGE.with(Cell::as_ptr).cast()
    }
}

fn contain(function: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    let _mode = FloatMode::ieee();
    let call = Call::begin();
    let outcome = catch_unwind(AssertUnwindSafe(|| call.enter(body)))
        .unwrap_or_else(|panic| Err(internal(&*panic)));
    WROTE.set(call.wrote());
    match &outcome {
        Ok(()) => STATUS.set(recore_status::RECORE_OK),
        Err(error) => remember(function, error),
    }
    outcome
}

#[cold]
fn remember(function: &str, error: &Error) {
    let text = format!("{function}: {error}");
    let kept = text.len().min(MESSAGE_BYTES - 1);
    let mut message = [0; MESSAGE_BYTES];
    message[..kept].copy_from_slice(&text.as_bytes()[..kept]);
    MESSAGE.set(message);
    STATUS.set(error.kind.into());
}

fn internal(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    Error::new(Kind::Internal, format!("a fault in recore: {}", text.unwrap_or("unknown")))
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn message() -> String {
        // SAFETY: the message ends in NUL and lives as long as the thread.
        unsafe { CStr::from_ptr(last_message()) }.to_string_lossy().into()
    }

    #[test]
    fn a_panic_becomes_a_status_and_the_next_success_clears_it() {
        assert_eq!(guard("job", || panic!("oops")), recore_status::RECORE_INTERNAL_ERROR);
        assert_eq!(message(), "job: a fault in recore: oops");
        assert_eq!(guard("job", || Ok(())), recore_status::RECORE_OK);
        assert_eq!(message(), "");
    }

    #[test]
    fn a_long_message_is_cut() {
        guard("job", || Err(invalid!("{}", "x".repeat(2 * MESSAGE_BYTES))));
        assert_eq!(message().len(), MESSAGE_BYTES - 1);
    }
}

//! The one error type.

use std::fmt;
use std::ops::Deref;

use crate::os;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidArgument,
    OutOfMemory,
    /// The machine has no GPU to offer, or this build has no kernels.
    NoGpu,
    /// A GPU is there, but the driver failed; holds the driver's code.
    Cuda(i32),
    /// An iterative solver ran out of iterations.
    NotConverged,
    /// The caller's progress callback asked to stop.
    Cancelled,
    /// The caller's reader or writer of planes failed.
    Io,
    /// A panic: a fault in recore itself.
    Internal,
}

/// Boxed, so that a `Result` fits in registers. That shows in the time of a small call.
#[derive(Clone, Debug)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug)]
pub struct Cause {
    pub kind: Kind,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self(Box::new(Cause { kind, message: message.into() }))
    }
}

impl Deref for Error {
    type Target = Cause;

    fn deref(&self) -> &Cause {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// An invalid-argument error with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::error::Error::new($crate::error::Kind::InvalidArgument, format!($($message)+))
    };
}

/// Refuses the call unless the condition holds. Stated positively, a condition also refuses NaN.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let true = ($condition) else { return Err(invalid!($($message)+)) };
    };
}

/// Refuses a parameter that is negative, infinite or NaN.
pub fn check_not_negative(name: &str, value: f32) -> Result<()> {
    require!(
        value.is_finite() && value >= 0.0,
        "{name} is {value}, but must be finite and not negative"
    );
    Ok(())
}

pub fn print_line(line: fmt::Arguments<'_>) {
    os::write_to_stderr(&format!("recore: {line}\n"));
}

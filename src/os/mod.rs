//! Everything that names an operating system. Each system's file offers the same few functions.

#[cfg(target_os = "linux")]
#[macro_use]
mod linux;

#[cfg(target_os = "linux")]
pub use linux::*;

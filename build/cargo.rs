//! What Cargo tells a build script, and is told by it.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}

pub fn jobs() -> usize {
    env::var("NUM_JOBS").expect("cargo sets NUM_JOBS").parse().unwrap()
}

/// An environment variable whose change makes the script run again.
pub fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

pub fn watch(path: impl AsRef<Path>) {
    println!("cargo::rerun-if-changed={}", path.as_ref().display());
}

/// Gives the crate a value for `env!`.
pub fn define(name: &str, value: impl Display) {
    println!("cargo::rustc-env={name}={value}");
}

pub fn warn(message: &str) {
    println!("cargo::warning={message}");
}

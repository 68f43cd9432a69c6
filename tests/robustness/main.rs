//! recore never hurts its host process. Each test has a process of its own.

mod arguments;
mod display_gpus;
mod float_mode;
mod progress;
#[cfg(windows)]
mod windows;

// These fork, use POSIX threads, or would go the same on Windows.
#[cfg(unix)]
mod capture;
#[cfg(unix)]
mod chips;
#[cfg(unix)]
mod driver_faults;
#[cfg(unix)]
mod host_process;
#[cfg(unix)]
mod machines;
#[cfg(unix)]
mod several_gpus;
#[cfg(unix)]
mod small_stacks;

use std::env;
use std::process::ExitCode;

use testkit::process::{self, alone, forked, set_variable};
use testkit::{double, heap, why_no_gpu};

#[global_allocator]
static HEAP: heap::Counted = heap::Counted;

fn main() -> ExitCode {
    let listed = [
        arguments::tests(),
        display_gpus::tests(),
        float_mode::tests(),
        progress::tests(),
        #[cfg(unix)]
        [host_process::tests(), machines::tests(), several_gpus::tests(), small_stacks::tests()]
            .concat(),
        #[cfg(windows)]
        windows::tests(),
    ];
    let listed = listed.concat().into_iter().map(|(name, body)| alone(name, body));
    #[cfg(unix)]
    let listed = listed.chain(capture::tests()).chain(chips::tests());
    // As in the GPU bundle. The tests left out take a minute, and go the same on any machine.
    if env::var("RECORE_BACKEND").as_deref() == Ok("cuda") {
        return testkit::run([listed.filter(|test| test.name().contains("real_driver")).collect()]);
    }
    // SAFETY: there is no other thread yet.
    unsafe { env::remove_var("RECORE_BACKEND") };
    #[cfg(unix)]
    let listed = listed.chain(driver_faults::tests());
    testkit::run([listed.collect()])
}

/// Keeps a test that is not about the GPU away from it.
fn hide_gpus() {
    set_variable("CUDA_VISIBLE_DEVICES", "-1");
}

/// A build without kernels never gets as far as the driver.
fn need_kernels() {
    if env!("RECORE_HAS_KERNELS") == "0" {
        process::skip("this build has no GPU kernels");
    }
}

/// Skips the test without a GPU. It asks in a child, so that this process has yet to start CUDA.
fn need_gpu() {
    let reason = forked(|| eprint!("{}", why_no_gpu().unwrap_or_default()));
    if !reason.is_empty() {
        process::skip(&reason);
    }
}

/// Which driver a test runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Driver {
    Double,
    #[cfg_attr(windows, expect(dead_code, reason = "those tests fork"))]
    Real,
}

impl Driver {
    /// Also sends all host data to the GPU.
    fn install(self) {
        match self {
            Self::Double => {
                need_kernels();
                double::install();
            }
            Self::Real => need_gpu(),
        }
        set_variable("RECORE_BACKEND", "cuda");
    }
}

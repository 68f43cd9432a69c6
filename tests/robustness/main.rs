//! recore never hurts its host process. Each test has a process of its own.

mod arguments;
mod capture;
mod chips;
mod driver_faults;
mod host_process;
mod machines;
mod progress;
mod several_gpus;
mod small_stacks;

use std::env;
use std::process::ExitCode;

use recore::ffi::library::recore_device_count;
use testkit::process::{self, alone, forked, set_variable};
use testkit::{double, heap, last_error, why_no_gpu};

#[global_allocator]
static HEAP: heap::Counted = heap::Counted;

fn main() -> ExitCode {
    let listed = [
        arguments::tests(),
        host_process::tests(),
        machines::tests(),
        progress::tests(),
        several_gpus::tests(),
        small_stacks::tests(),
    ];
    let listed = listed.concat().into_iter().map(|(name, body)| alone(name, body));
    let listed = listed.chain(capture::tests()).chain(chips::tests());
    // As in the GPU bundle. The tests left out take a minute, and go the same on any machine.
    if env::var("RECORE_BACKEND").as_deref() == Ok("cuda") {
        return testkit::run([listed.filter(|test| test.name().contains("real_driver")).collect()]);
    }
    // SAFETY: there is no other thread yet.
    unsafe { env::remove_var("RECORE_BACKEND") };
    testkit::run([listed.collect(), driver_faults::tests()])
}

/// Keeps a test that is not about the GPU away from it.
fn hide_gpus() {
    set_variable("CUDA_VISIBLE_DEVICES", "");
}

/// A build without kernels never gets as far as the driver.
fn need_kernels() {
    let complaint = forked(|| {
        hide_gpus();
        recore_device_count();
        eprint!("{}", last_error());
    });
    if complaint.contains("no GPU kernels") {
        process::skip(&complaint);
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

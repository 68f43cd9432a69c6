//! What recore does with the driver on Windows alone. `c-tests/windows` has the tests of the DLL.

use std::thread;
use std::time::Duration;

use recore::ffi::common::recore_backend::*;
use recore::ffi::library::*;
use testkit::calls::{Call, Export, Setup};
use testkit::double::driver;
use testkit::process::set_variable;
use testkit::{Side, named};

use crate::Driver;

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("windows":
        a_host_volume_is_streamed_rather_than_paged,
        host_data_that_cannot_be_streamed_goes_to_the_cpu,
        a_small_job_gets_the_arena_only_where_it_fits,
        device_data_may_be_paged,
        a_gpu_outside_the_display_model_is_not_asked_what_is_free,
        other_threads_leave_the_gpu_before_cuda_shuts_down,
    )
}

fn install_paging_gpu(mebibytes: usize) {
    Driver::Double.install();
    let memory = &mut driver().memory;
    (memory.capacity, memory.pages) = (mebibytes << 20, true);
}

/// With its state, it takes 200 MiB or more.
fn large_volume(side: Side) -> Call {
    let setup = Setup { iterations: 2, in_place: true, ..Setup::new(side, [128, 128, 512]) };
    Export::named("TV_FGP_GPU_main").prepare(&setup)
}

fn a_host_volume_is_streamed_rather_than_paged() {
    install_paging_gpu(160);
    large_volume(Side::GpuFromHost).succeed();
    assert_eq!(recore_last_backend(), RECORE_BACKEND_CUDA);
    assert!(!driver().memory.has_paged);
}

fn host_data_that_cannot_be_streamed_goes_to_the_cpu() {
    install_paging_gpu(8);
    set_variable("RECORE_BACKEND", "auto");
    let setup = Setup { iterations: 2, ..Setup::new(Side::Cpu, [2100, 2100, 1]) };
    Export::named("recore_srad")
        .prepare(&Setup { backend: RECORE_BACKEND_AUTO, ..setup })
        .succeed();
    assert!(driver().calls.contains(&"cuMemGetInfo_v2") && !driver().memory.has_paged);
    assert_eq!(recore_last_backend(), RECORE_BACKEND_CPU);
}

fn a_small_job_gets_the_arena_only_where_it_fits() {
    install_paging_gpu(8);
    let call = Export::named("recore_srad").prepare(&Setup::new(Side::GpuFromHost, [400, 340, 1]));
    for (mebibytes, fits) in [(8, false), (64, true)] {
        driver().memory.capacity = mebibytes << 20;
        call.succeed();
        assert_eq!(driver().calls.contains(&"cuMemAlloc_v2"), fits);
        assert!(!driver().memory.has_paged);
    }
}

/// It has nowhere else to go.
fn device_data_may_be_paged() {
    install_paging_gpu(160);
    large_volume(Side::Gpu).succeed();
    assert!(driver().memory.has_paged);
}

fn a_gpu_outside_the_display_model_is_not_asked_what_is_free() {
    Driver::Double.install();
    large_volume(Side::GpuFromHost).succeed();
    assert!(!driver().calls.contains(&"cuMemGetInfo_v2"));
}

fn other_threads_leave_the_gpu_before_cuda_shuts_down() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
        safe fn exit(status: i32) -> !;
    }
    fn call() -> Call {
        Export::named("recore_srad").prepare(&Setup::new(Side::GpuFromHost, [400, 340, 1]))
    }
    /// Stands for the runtime's handler, which is older than recore's and so runs later.
    extern "C" fn shut_down() {
        driver().calls.clear();
        thread::sleep(Duration::from_millis(50));
        let calls = driver().calls.clone();
        assert!(calls.iter().all(|&call| call == "cuPointerGetAttributes"), "{calls:?}");
    }
    Driver::Double.install();
    atexit(shut_down);
    call().succeed();
    for _ in 0..3 {
        thread::spawn(|| call().repeat_for_ever());
    }
    thread::sleep(Duration::from_millis(20));
    exit(0)
}

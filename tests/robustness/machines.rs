//! Machines whose GPU is missing or no use to us.

use std::thread;
use std::time::Duration;

use recore::ffi::common::recore_backend::*;
use recore::ffi::common::recore_status::{self, *};
use recore::ffi::library::*;
use testkit::calls::{Call, Export, Setup, WHOLE_JOBS};
use testkit::device::create_context;
use testkit::double::{self, *};
use testkit::process::{forked, set_variable};
use testkit::{Memory, Side, assert_ok, cuda, last_error, named};

use crate::{hide_gpus, need_kernels};

const CUDA_MAJOR: &str = env!("RECORE_CUDA_MAJOR");

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("machines":
        an_absent_or_real_driver_without_a_gpu_goes_unmentioned,
        a_driver_without_a_device_is_no_gpu,
        an_old_driver_is_mentioned_once,
        a_driver_older_than_the_kernels_is_mentioned_once,
        a_driver_that_cannot_start_is_mentioned_once,
        a_gpu_that_the_kernels_do_not_fit_is_mentioned_once,
        a_full_gpu_is_mentioned_once,
        work_on_the_cpu_does_not_start_cuda,
        a_gpu_without_memory_pools_runs_every_job,
        a_release_reaches_every_context_that_lives,
        a_forked_child_stays_out_of_the_driver,
        sixteen_threads_share_the_driver_and_leave_nothing_behind,
        other_threads_leave_the_gpu_before_cuda_shuts_down,
        a_small_call_on_device_data_takes_few_driver_calls,
        a_small_first_call_on_host_data_neither_pins_nor_fills_the_pool,
    )
}

/// Gives what is printed by jobs that would like a GPU, but have to come out as on the CPU.
fn fall_back() -> String {
    forked(|| {
        let mut setup =
            Setup { iterations: 40, in_place: true, ..Setup::new(Side::Cpu, [200, 170, 1]) };
        setup.backend = RECORE_BACKEND_AUTO;
        for export in
            WHOLE_JOBS.into_iter().chain(["TV_FGP_GPU_main", "your_blend"]).map(Export::named)
        {
            set_variable("RECORE_BACKEND", "cpu");
            let want = export.results(&setup.on_cpu());
            set_variable("RECORE_BACKEND", "auto");
            let call = export.prepare(&setup);
            call.succeed();
            call.assert_results(&want);
            assert_eq!(recore_last_backend(), RECORE_BACKEND_CPU);
        }
    })
}

/// A caller that insists on the GPU is told why not, and keeps its input.
fn assert_gpu_is_denied(status: recore_status, cause: &str) {
    let setup = Setup { in_place: true, ..Setup::new(Side::GpuFromHost, [40, 30, 1]) };
    for call in WHOLE_JOBS.map(|name| Export::named(name).prepare(&setup)) {
        assert_eq!(call.run(), status, "{call}: {}", last_error());
        assert!(last_error().contains(cause), "{call}: {}", last_error());
        assert!(call.wrote_nothing(), "{call}");
    }
}

fn assert_mentioned_once(status: recore_status, cause: &str) {
    let printed = fall_back();
    assert!(printed.starts_with("recore: using the CPU") && printed.contains(cause), "{printed}");
    assert_eq!(printed.lines().count(), 1, "{printed}");
    assert_gpu_is_denied(status, cause);
}

fn an_absent_or_real_driver_without_a_gpu_goes_unmentioned() {
    need_kernels();
    hide_gpus();
    assert_eq!(fall_back(), "");
    assert_gpu_is_denied(RECORE_NO_GPU, "no visible GPU");
    assert_eq!((recore_device_count(), recore_last_status()), (0, RECORE_NO_GPU));
}

fn a_driver_without_a_device_is_no_gpu() {
    need_kernels();
    double::install();
    driver().broken = Some(("cuInit", NO_DEVICE));
    assert_eq!(fall_back(), "");
    assert_gpu_is_denied(RECORE_NO_GPU, "no visible GPU");
}

fn an_old_driver_is_mentioned_once() {
    need_kernels();
    double::install_old();
    assert_mentioned_once(RECORE_CUDA_ERROR, &too_old("11.4"));
}

/// It has every function that recore calls, but could not load the kernels.
fn a_driver_older_than_the_kernels_is_mentioned_once() {
    need_kernels();
    double::install();
    driver().version = (CUDA_MAJOR.parse::<i32>().unwrap() - 1) * 1000 + 80;
    let found = format!("{}.8", driver().version / 1000);
    assert_mentioned_once(RECORE_CUDA_ERROR, &too_old(&found));
    assert!(driver().calls.is_empty());
}

fn too_old(found: &str) -> String {
    let needed = if CUDA_MAJOR == "12" { "12.0 (driver 525)" } else { "13.0 (driver 580)" };
    format!(
        "driver is too old: it supports CUDA {found}, and this build needs CUDA {needed} or later"
    )
}

fn a_driver_that_cannot_start_is_mentioned_once() {
    need_kernels();
    double::install();
    driver().broken = Some(("cuInit", CODE_FROM_THE_FUTURE));
    assert_mentioned_once(RECORE_CUDA_ERROR, "cuInit: unknown error (CUDA error 12345)");
}

fn a_gpu_that_the_kernels_do_not_fit_is_mentioned_once() {
    need_kernels();
    double::install();
    driver().broken = Some(("cuModuleLoadDataEx", NO_CODE_FOR_GPU));
    assert_mentioned_once(RECORE_CUDA_ERROR, "no kernels for this GPU");
    assert_eq!(recore_check_backend(RECORE_BACKEND_CUDA as i32), RECORE_CUDA_ERROR);
}

fn a_full_gpu_is_mentioned_once() {
    need_kernels();
    double::install();
    driver().memory.capacity = 0;
    assert_mentioned_once(RECORE_OUT_OF_MEMORY, "GPU memory");
}

/// Once CUDA has started, the children that the process forks have no GPU.
fn work_on_the_cpu_does_not_start_cuda() {
    double::install();
    for name in WHOLE_JOBS.into_iter().chain(["cuda_c_getSum", "srad_cuda_1", "CudaBC2D"]) {
        Export::named(name).results(&Setup::new(Side::Cpu, [40, 30, 1]));
    }
    assert_ok(recore_release_memory());
    assert!(!driver().calls.contains(&"cuInit"));
}

fn a_gpu_without_memory_pools_runs_every_job() {
    need_kernels();
    double::install();
    driver().gpus[0].has_pools = false;
    set_variable("RECORE_CACHE_MIB", "0");
    for (name, memory) in WHOLE_JOBS.iter().flat_map(|name| Memory::ALL.map(|it| (name, it))) {
        let setup = Setup { memory, ..Setup::new(Side::Gpu, [200, 170, 1]) };
        Export::named(name).prepare(&setup).succeed();
        assert_eq!(driver().launched_on.take(), Some(0), "{name}");
        assert!(!driver().allocations().contains(&Kind::Device), "{name} kept device memory");
    }
    assert_ok(recore_release_memory());
    driver().assert_nothing_is_kept();
}

fn a_release_reaches_every_context_that_lives() {
    need_kernels();
    double::install();
    let run = |name| {
        Export::named(name).prepare(&Setup::new(Side::GpuFromHost, [400, 340, 1])).succeed();
    };
    // SAFETY: the signatures are the driver's, and the pointers are to locals.
    unsafe {
        // Each is left with an arena, one with a staging buffer too, and one with a host buffer.
        for (name, calls) in [("recore_srad", 1), ("recore_srad", 2), ("recore_poisson_blend", 2)] {
            create_context(0);
            (0..calls).for_each(|_| run(name));
            cuda!(cuCtxPopCurrent_v2(&mut 0 => *mut usize));
        }
        run("recore_srad");
        cuda!(cuDevicePrimaryCtxReset_v2(0 => i32));
    }
    let count = |kind| driver().allocations().into_iter().filter(|&it| it == kind).count();
    assert_eq!([Kind::Device, Kind::Pinned].map(count), [3, 2]);
    assert_ok(recore_release_memory());
    driver().assert_nothing_is_kept();
    assert_eq!((context_stack().len(), driver().live_contexts()), (0, vec![0; 3]));
}

fn a_forked_child_stays_out_of_the_driver() {
    need_kernels();
    double::install();
    let on_device = Export::named("cuda_c_abs").prepare(&Setup::new(Side::Gpu, [40, 30, 1]));
    on_device.succeed();
    driver().calls.clear();
    forked(|| {
        assert_mentioned_once(RECORE_CUDA_ERROR, "after a fork");
        assert_eq!(on_device.run(), RECORE_CUDA_ERROR);
        assert!(last_error().contains("ptr is not host memory"), "{}", last_error());
        assert_eq!(driver().calls, [""; 0]);
    });
    on_device.succeed();
}

fn sixteen_threads_share_the_driver_and_leave_nothing_behind() {
    need_kernels();
    double::install();
    assert_ok(recore_set_num_threads(4));
    let work = |thread: usize| {
        let memory = Memory::ALL[thread % Memory::ALL.len()];
        let setup = Setup { memory, iterations: 3, ..Setup::new(Side::Gpu, [400, 340, 1]) };
        for name in WHOLE_JOBS.iter().cycle().skip(thread).take(WHOLE_JOBS.len()) {
            Export::named(name).prepare(&setup).succeed();
            if thread == 0 {
                assert_ok(recore_release_memory());
            }
        }
    };
    thread::scope(|scope| (0..16).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    assert_ok(recore_release_memory());
    driver().assert_nothing_is_kept();
}

fn other_threads_leave_the_gpu_before_cuda_shuts_down() {
    fn call() -> Call {
        Export::named("recore_srad").prepare(&Setup::new(Side::GpuFromHost, [400, 340, 1]))
    }
    /// Stands for the runtime's handler, which is older than recore's and so runs later.
    extern "C" fn shut_down() {
        driver().calls.clear();
        thread::sleep(Duration::from_millis(50));
        let calls = driver().calls.clone();
        assert!(calls.iter().all(|&call| call == "cuPointerGetAttributes"), "{calls:?}");
        call().succeed();
    }
    need_kernels();
    double::install();
    for delay in (0..10).map(Duration::from_millis) {
        forked(|| {
            // SAFETY: the handler is a plain function.
            unsafe { libc::atexit(shut_down) };
            call().succeed();
            for _ in 0..3 {
                thread::spawn(|| call().repeat_for_ever());
            }
            thread::sleep(delay);
            // SAFETY: runs the exit handlers, which is the point.
            unsafe { libc::exit(0) }
        });
    }
}

fn a_small_call_on_device_data_takes_few_driver_calls() {
    need_kernels();
    double::install();
    create_context(0);
    let call = Export::named("cuda_c_abs").prepare(&Setup::new(Side::Gpu, [40, 30, 1]));
    call.succeed();
    driver().calls.clear();
    call.succeed();
    let calls = driver().calls.clone();
    assert!(calls.len() <= 4 && calls.ends_with(&["cuLaunchKernelEx"]), "{calls:?}");
}

fn a_small_first_call_on_host_data_neither_pins_nor_fills_the_pool() {
    need_kernels();
    double::install();
    let allocations_of = |name, shape| {
        let call = Export::named(name).prepare(&Setup::new(Side::GpuFromHost, shape));
        driver().calls.clear();
        call.succeed();
        let mut calls = driver().calls.clone();
        calls.retain(|call| call.contains("Alloc"));
        calls
    };
    set_variable("RECORE_BACKEND", "cuda");
    for name in ["TV_FGP_GPU_main", "your_blend", "recore_srad"] {
        forked(|| {
            let calls = [(); 3].map(|()| allocations_of(name, [400, 340, 1]));
            assert_eq!(calls, [&["cuMemAlloc_v2"][..], &["cuMemHostAlloc"], &[]]);
        });
    }
    let large = allocations_of("TV_FGP_GPU_main", [1200, 1000, 1]);
    assert!(large.contains(&"cuMemHostAlloc") && large.contains(&"cuMemAllocFromPoolAsync"));
    assert!(!large.contains(&"cuMemAlloc_v2"), "a large job took the arena too");
}

//! What long sessions do to a real GPU. The tests take turns, as some want all of its memory.

mod huge;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use huge::{tv_passes_2_31_voxels_on_the_device, tv_passes_2_31_voxels_on_the_host};
use recore::ffi::common::recore_backend::{RECORE_BACKEND_AUTO, RECORE_BACKEND_CUDA};
use recore::ffi::common::recore_status::{RECORE_CUDA_ERROR, RECORE_OK, RECORE_OUT_OF_MEMORY};
use recore::ffi::library::{recore_last_backend, recore_release_memory};
use testkit::calls::{Export, Results, Setup, WHOLE_JOBS};
use testkit::device::{self, free_memory, in_context, pinned_bytes};
use testkit::process::{self, forked, set_variable};
use testkit::{Memory, Side, assert_ok, cuda, heap, last_error, named, noise, why_no_gpu};

#[global_allocator]
static HEAP: heap::Counted = heap::Counted;

/// Large enough for staged copies, and for host data to go to the GPU unasked.
const SHAPE: [usize; 3] = [331, 270, 1];
const MIB: usize = 1 << 20;

fn main() -> ExitCode {
    let tests = named!("gpu":
        sixteen_threads_call_every_core_at_once,
        a_callers_own_context_is_used_and_left_current,
        a_release_unpins_memory_in_contexts_that_are_not_current,
        calls_go_on_after_a_device_reset,
        a_forked_child_uses_the_cpu_and_its_parent_the_gpu,
        the_process_can_exit_during_calls,
        nearly_full_memory_costs_only_speed,
        ten_thousand_calls_of_changing_shapes_keep_memory_flat,
        images_may_be_taller_than_65535_tiles,
        tv_passes_2_31_voxels_on_the_host,
        tv_passes_2_31_voxels_on_the_device,
    );
    process::run_in_turn(tests)
}

/// Skips the test without a GPU, and with one keeps it from passing on the CPU.
fn need_gpu() {
    why_no_gpu().inspect(|reason| process::skip(reason));
    set_variable("RECORE_BACKEND", "cuda");
}

/// What the CPU makes of each call.
fn expected(calls: &[(&'static Export, Setup)]) -> Vec<Results> {
    set_variable("RECORE_BACKEND", "cpu");
    let results = calls.iter().map(|(export, setup)| export.results(&setup.on_cpu())).collect();
    set_variable("RECORE_BACKEND", "cuda");
    results
}

/// Some work for each core, in flat images and in volumes.
fn every_core(side: Side) -> Vec<(&'static Export, Setup)> {
    let flat = ["TV_FGP_GPU_main", "your_blend", "srad_cuda_1", "srad_cuda_2", "CudaBC2D"];
    let light = ["cuda_c_addImages", "cuda_c_getSum", "cuda_c_findMax"];
    let deep = ["recore_tv_denoise", "recore_tv_denoise/resumed", "recore_box_count", "CudaBC3D"];
    let call = |shape| move |name| (Export::named(name), Setup::new(side, shape));
    let flat = WHOLE_JOBS.into_iter().chain(flat).chain(light).map(call(SHAPE));
    flat.chain(deep.into_iter().map(call([70, 45, 33]))).collect()
}

fn check_all(calls: &[(&'static Export, Setup)], expected: &[Results]) {
    for ((export, setup), want) in calls.iter().zip(expected) {
        let call = export.prepare(setup);
        call.succeed();
        call.assert_results(want);
    }
}

fn sixteen_threads_call_every_core_at_once() {
    need_gpu();
    let calls = every_core(Side::Gpu);
    let expected = expected(&calls);
    let work = |thread: usize| {
        // Each thread starts elsewhere, so that first uses and different cores all meet.
        for turn in thread..thread + 2 * calls.len() {
            let ((export, setup), want) =
                (&calls[turn % calls.len()], &expected[turn % calls.len()]);
            let memory = Memory::ALL[thread % Memory::ALL.len()];
            let call = export.prepare(&Setup { memory, ..setup.clone() });
            call.succeed();
            call.assert_results(want);
            if thread == 0 && turn % 8 == 7 {
                assert_ok(recore_release_memory());
            }
        }
    };
    thread::scope(|scope| (0..16).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

fn a_callers_own_context_is_used_and_left_current() {
    // Looking for the GPU here would make the primary context.
    let reason = forked(|| eprint!("{}", why_no_gpu().unwrap_or_default()));
    if !reason.is_empty() {
        process::skip(&reason);
    }
    let calls = [every_core(Side::GpuFromHost), every_core(Side::Gpu)].concat();
    let expected = expected(&calls);
    // The second context is likely to get the address of the first.
    for _ in 0..2 {
        let context = device::create_context(0);
        check_all(&calls, &expected);
        assert_eq!(device::current_context(), context);
        let (mut flags, mut primary_is_active) = (0, 0);
        // SAFETY: the signatures are the driver's, and the pointers are to locals.
        unsafe {
            cuda!(cuDevicePrimaryCtxGetState(0 => i32, &mut flags => *mut u32, &mut primary_is_active => *mut i32));
            cuda!(cuCtxDestroy_v2(context => usize));
        }
        assert_eq!(primary_is_active, 0, "recore made a context beside the caller's");
    }
    assert_ok(recore_release_memory());
    check_all(&calls, &expected);
    assert_eq!(device::current_context(), 0);
}

fn a_release_unpins_memory_in_contexts_that_are_not_current() {
    need_gpu();
    let pin_with = |name| {
        let before = pinned_bytes();
        let call = Export::named(name).prepare(&Setup::new(Side::GpuFromHost, [1200, 1000, 1]));
        // A context's first job may do without.
        (0..2).for_each(|_| call.succeed());
        assert!(pinned_bytes() > before, "{name} kept no pinned memory");
    };
    // SAFETY: the signatures are the driver's, the pointers are to locals, and no array is left.
    unsafe {
        // One is left with staging buffers, and one with a host buffer.
        for name in ["recore_srad", "recore_poisson_blend"] {
            device::create_context(0);
            pin_with(name);
            cuda!(cuCtxPopCurrent_v2(&mut 0 => *mut usize));
        }
        // The third dies with its buffers, which the release must then leave alone.
        let doomed = device::create_context(0);
        pin_with("recore_srad");
        cuda!(cuCtxDestroy_v2(doomed => usize));
    }
    assert_ne!(pinned_bytes(), 0);
    assert_ok(recore_release_memory());
    assert_eq!((pinned_bytes(), device::current_context()), (0, 0));
}

fn calls_go_on_after_a_device_reset() {
    need_gpu();
    let calls = [every_core(Side::GpuFromHost), every_core(Side::Gpu)].concat();
    let expected = expected(&calls);
    check_all(&calls, &expected);
    // SAFETY: the signature is the driver's, and no array is left.
    unsafe { cuda!(cuDevicePrimaryCtxReset_v2(0 => i32)) };
    assert_ok(recore_release_memory());
    // Host data comes first, so it is recore that has to bring the context back.
    check_all(&calls, &expected);
}

fn a_forked_child_uses_the_cpu_and_its_parent_the_gpu() {
    need_gpu();
    let mut calls = every_core(Side::GpuFromHost);
    let expected = expected(&calls);
    calls.iter_mut().for_each(|(_, setup)| setup.backend = RECORE_BACKEND_AUTO);
    let on_device = Export::named("recore_srad").prepare(&Setup::new(Side::Gpu, SHAPE));
    check_all(&calls, &expected);
    let printed = forked(|| {
        set_variable("RECORE_BACKEND", "auto");
        check_all(&calls, &expected);
        assert_eq!(on_device.run(), RECORE_CUDA_ERROR, "{}", last_error());
    });
    assert!(printed.lines().count() == 1 && printed.contains("after a fork"), "{printed}");
    check_all(&calls, &expected);
    on_device.succeed();
}

fn the_process_can_exit_during_calls() {
    need_gpu();
    for (export, setup) in every_core(Side::GpuFromHost).into_iter().step_by(2) {
        export.prepare(&setup).succeed();
        thread::spawn(move || export.prepare(&setup).repeat_for_ever());
    }
    thread::sleep(Duration::from_millis(100));
    // SAFETY: runs the exit handlers, which is the point.
    unsafe { libc::exit(0) }
}

/// Device memory that is held only to keep it from others.
struct Ballast(Vec<usize>);

impl Ballast {
    fn leaving(spare: usize) -> Self {
        let (mut held, mut piece) = (Vec::new(), usize::MAX);
        loop {
            piece = piece.min(free_memory().saturating_sub(spare));
            if piece < 2 * MIB {
                eprintln!("{} MiB of device memory are free", free_memory() / MIB);
                return Self(held);
            }
            match device::try_allocate(piece) {
                Some(address) => held.push(address),
                None => piece /= 2,
            }
        }
    }
}

impl Drop for Ballast {
    fn drop(&mut self) {
        for &address in &self.0 {
            // SAFETY: the signature is the driver's, and each address is freed once.
            in_context(|| unsafe { cuda!(cuMemFree_v2(address => usize)) });
        }
    }
}

fn nearly_full_memory_costs_only_speed() {
    need_gpu();
    let mut calls = every_core(Side::GpuFromHost);
    let expected = expected(&calls);
    let on_device: Vec<_> = every_core(Side::Gpu).iter().map(|(it, on)| it.prepare(on)).collect();
    // A run in one piece takes over 500 MiB.
    let (tv, volume) = (Export::named("TV_FGP_GPU_main"), [160, 160, 480]);
    let volume = Setup { iterations: 20, ..Setup::new(Side::GpuFromHost, volume) };
    let in_one_piece = tv.results(&volume);
    assert_ok(recore_release_memory());

    let most = Ballast::leaving(320 * MIB);
    check_all(&[(tv, volume.clone())], &[in_one_piece]);
    assert_ok(recore_release_memory());

    let rest = Ballast::leaving(0);
    set_variable("RECORE_BACKEND", "auto");
    calls.iter_mut().for_each(|(_, setup)| setup.backend = RECORE_BACKEND_AUTO);
    check_all(&calls, &expected);
    let mut waiting = Vec::new();
    for (call, want) in on_device.iter().zip(&expected) {
        match call.run() {
            RECORE_OK => call.assert_results(want),
            RECORE_OUT_OF_MEMORY => waiting.push((call, want)),
            status => panic!("{call}: {status:?}: {}", last_error()),
        }
    }
    assert!(!waiting.is_empty(), "the device was not full");

    drop((most, rest));
    for (call, want) in waiting {
        call.succeed();
        call.assert_results(want);
    }
    tv.prepare(&volume).succeed();
    assert_eq!(recore_last_backend(), RECORE_BACKEND_CUDA);
}

fn ten_thousand_calls_of_changing_shapes_keep_memory_flat() {
    need_gpu();
    let cores: Vec<_> = every_core(Side::Gpu).into_iter().map(|(export, _)| export).collect();
    let mut random = noise(7);
    let mut below = |bound: usize| (random.next().unwrap() * bound as f32) as usize;
    let mut make_calls = |count: usize| {
        for _ in 0..count {
            // Most are small for the sake of time. The others need staged copies.
            let longest = if below(25) == 0 { 400 } else { 70 };
            let depth = if longest < 100 && below(4) == 0 { 2 + below(6) } else { 1 };
            let side = if below(4) == 0 { Side::Gpu } else { Side::GpuFromHost };
            let setup = Setup::new(side, [8 + below(longest), 8 + below(longest), depth]);
            cores[below(cores.len())].prepare(&setup).succeed();
        }
        device::synchronise();
        [free_memory(), heap::in_use(), process::resident_bytes()].map(|bytes| bytes as i64)
    };
    let (before, after) = (make_calls(2000), make_calls(8000));
    let [device, heap, resident] =
        [before[0] - after[0], after[1] - before[1], after[2] - before[2]];
    let growth =
        format!("bytes gained: {device} on the device, {heap} of heap, {resident} resident");
    // A pool grows in steps of 32 MiB, and 8 bytes lost in each call would show in the heap.
    assert!(device <= 32 << 20 && heap < 64_000 && resident < 32 << 20, "{growth}");
}

fn images_may_be_taller_than_65535_tiles() {
    need_gpu();
    // No tile has more than 128 rows.
    const TALL: usize = 65_536 * 128 + 3;
    let flat = ["recore_tv_denoise", "recore_poisson_blend/jacobi", "recore_srad", "srad_cuda_1"];
    let more = ["srad_cuda_2", "recore_box_count", "cuda_c_inplaceAttenuateBorders"];
    let flat = flat.into_iter().chain(more).map(|name| (name, [4, TALL, 1]));
    let others = [
        ("recore_poisson_blend", [4, TALL / 2, 1]),
        ("recore_tv_denoise", [2, TALL / 2, 2]),
        ("recore_tv_denoise", [2, 2, TALL / 2]),
    ];
    // Side by side, as making the arrays takes longer than the calls.
    thread::scope(|scope| {
        for (name, shape) in flat.chain(others) {
            scope.spawn(move || {
                let (export, start) = (Export::named(name), Instant::now());
                let setup = Setup { iterations: 3, ..Setup::new(Side::Gpu, shape) };
                let want = export.results(&setup.on_cpu());
                check_all(&[(export, setup)], &[want]);
                eprintln!("{name} {shape:?} passed in {:.1?}", start.elapsed());
            });
        }
    });
}

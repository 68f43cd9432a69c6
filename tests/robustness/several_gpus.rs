//! Machines with several GPUs of different kinds: which one each core runs on, and that no other
//! gets a context.

use std::ffi::CStr;
use std::ptr;

use plankit::{B200, Chip, H100, RTX_5090};
use recore::ffi::common::recore_status::*;
use recore::ffi::library::*;
use testkit::calls::{Call, Export, Setup, WHOLE_JOBS};
use testkit::device::{Stream, create_context, on_device};
use testkit::double::{DEVICE_UNAVAILABLE, Gpu, context_stack, driver};
use testkit::process::{forked, set_variable};
use testkit::{Memory, Side, assert_ok, assert_refused, last_error, named};

use crate::Driver;

/// Older than any build's code.
const KEPLER: Chip = Chip { name: "K80", capability: 37, ..H100 };

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("several_gpus":
        host_data_goes_to_the_first,
        the_device_argument_chooses,
        the_current_context_chooses_for_memory_that_the_host_can_reach,
        without_a_context_pinned_and_managed_arrays_choose,
        device_arrays_choose_over_the_current_context,
        a_stream_chooses_over_the_current_context,
        a_conflict_is_refused,
        visible_devices_are_numbered_as_the_driver_does,
        a_gpu_that_is_taken_or_too_old_does_not_spoil_the_others,
        jobs_take_turns_on_all_and_a_release_reaches_each,
        each_is_described_without_a_context,
    )
}

fn install() {
    Driver::Double.install();
    driver().gpus = vec![H100.into(), Gpu { has_pools: false, ..RTX_5090.into() }, B200.into()];
}

fn setup(memory: Memory) -> Setup {
    Setup { memory, ..Setup::new(Side::Gpu, [200, 170, 1]) }
}

/// Runs `test` in a fresh process for each job that takes a placement.
fn for_each_job(test: impl Fn(&'static Export)) {
    for name in WHOLE_JOBS {
        forked(|| test(Export::named(name)));
    }
}

/// The same, with the original entry points too.
fn for_each_core(memory: Memory, test: impl Fn(&'static Export)) {
    for_each_job(&test);
    let light = ["srad_cuda_1", "srad_cuda_2", "cuda_c_addImages", "cuda_c_getSum"];
    let stays_on_cpu = matches!(memory, Memory::Pageable | Memory::Pinned);
    let light = light.into_iter().filter(|_| !stays_on_cpu);
    for name in ["TV_FGP_GPU_main", "your_blend", "CudaBC2D"].into_iter().chain(light) {
        forked(|| test(Export::named(name)));
    }
}

/// `contexts` lists the device of each context that lives afterwards.
#[track_caller]
fn assert_runs_on(call: Call, device: usize, contexts: &[usize]) {
    let stack = context_stack();
    call.succeed();
    assert_eq!(context_stack(), stack, "{call}");
    assert_eq!(driver().launched_on.take(), Some(device), "{call}");
    assert_eq!(driver().live_contexts(), contexts, "{call}");
    on_device(device as i32, || drop(call));
}

fn host_data_goes_to_the_first() {
    install();
    for_each_core(Memory::Pageable, |export| {
        assert_runs_on(export.prepare(&setup(Memory::Pageable)), 0, &[0]);
    });
}

fn the_device_argument_chooses() {
    install();
    for_each_job(|export| {
        let on = |device, memory| export.prepare(&Setup { device, ..setup(memory) });
        assert_runs_on(on(2, Memory::Pageable), 2, &[2]);
        assert_runs_on(on_device(2, || on(1, Memory::Pinned)), 1, &[1, 2]);
        create_context(2);
        assert_runs_on(on(1, Memory::Managed), 1, &[1, 2, 2]);
    });
}

fn the_current_context_chooses_for_memory_that_the_host_can_reach() {
    install();
    for memory in [Memory::Pageable, Memory::Pinned, Memory::Managed] {
        for_each_core(memory, |export| {
            let call = on_device(2, || export.prepare(&setup(memory)));
            create_context(1);
            assert_runs_on(call, 1, &[1, 2]);
        });
    }
}

fn without_a_context_pinned_and_managed_arrays_choose() {
    install();
    for memory in [Memory::Pinned, Memory::Managed] {
        for_each_core(memory, |export| {
            assert_runs_on(on_device(2, || export.prepare(&setup(memory))), 2, &[2]);
        });
    }
    // A job on the CPU waits for the writers of pinned memory, and for that too needs no new context.
    let call = on_device(1, || Export::named("cuda_c_abs").prepare(&setup(Memory::Pinned)));
    call.succeed();
    assert_eq!(driver().live_contexts(), [1]);
}

fn device_arrays_choose_over_the_current_context() {
    install();
    for_each_core(Memory::Device, |export| {
        let on_second = || on_device(1, || export.prepare(&setup(Memory::Device)));
        assert_runs_on(on_second(), 1, &[1]);
        create_context(2);
        assert_runs_on(on_second(), 1, &[1, 2]);
    });
}

fn a_stream_chooses_over_the_current_context() {
    install();
    for_each_job(|export| {
        let stream = on_device(2, Stream::default);
        create_context(1);
        let setup = Setup { stream: stream.0.addr(), ..setup(Memory::Pageable) };
        assert_runs_on(export.prepare(&setup), 2, &[1, 2]);
        on_device(2, || drop(stream));
    });
}

fn a_conflict_is_refused() {
    install();
    for_each_job(|export| {
        on_device(1, || {
            let stream = on_device(2, Stream::default);
            let conflicts = [
                (0, 0, Memory::Device, "is on device 1, but the call runs on device 0"),
                (
                    -1,
                    stream.0.addr(),
                    Memory::Device,
                    "is on device 1, but the call runs on device 2",
                ),
                (
                    0,
                    stream.0.addr(),
                    Memory::Pageable,
                    "device is 0, but the stream is on device 2",
                ),
                (3, 0, Memory::Pageable, "device is 3, but the GPUs here are numbered 0 to 2"),
            ];
            for (device, stream, memory, cause) in conflicts {
                let call = export.prepare(&Setup { device, stream, ..setup(memory) });
                call.run();
                assert_refused(cause);
                assert!(call.wrote_nothing(), "{call}");
            }
            assert_eq!(driver().live_contexts(), [1, 2]);
            on_device(2, || drop(stream));
        });
    });
}

fn visible_devices_are_numbered_as_the_driver_does() {
    install();
    set_variable("CUDA_VISIBLE_DEVICES", "2,0");
    for_each_job(|export| {
        let on = |device| export.prepare(&Setup { device, ..setup(Memory::Pageable) });
        assert_runs_on(on(-1), 0, &[0]);
        assert_runs_on(on(1), 1, &[0, 1]);
        on(2).run();
        assert_refused("numbered 0 to 1");
    });
    assert_eq!(recore_device_count(), 2);
    assert_eq!([0, 1].map(|device| name_of(&describe(device))), ["B200", "H100"]);
}

fn a_gpu_that_is_taken_or_too_old_does_not_spoil_the_others() {
    install();
    driver().gpus[0].refusal = Some(DEVICE_UNAVAILABLE);
    driver().gpus[1].chip = KEPLER;
    for_each_core(Memory::Pageable, |export| {
        assert_runs_on(export.prepare(&setup(Memory::Pageable)), 2, &[2]);
    });
    for_each_job(|export| {
        let on = |device| export.prepare(&Setup { device, ..setup(Memory::Pageable) });
        for (device, cause) in [(0, "(CUDA error 46)"), (1, "K80, of compute capability 3.7")] {
            assert_eq!(on(device).run(), RECORE_CUDA_ERROR);
            assert!(last_error().contains(cause), "{}", last_error());
        }
        assert_runs_on(on(2), 2, &[2]);
    });
    assert_ok(recore_check_backend(Side::Gpu.backend() as i32));
}

fn jobs_take_turns_on_all_and_a_release_reaches_each() {
    install();
    for (name, device) in WHOLE_JOBS.into_iter().flat_map(|name| [2, 0, 1].map(|it| (name, it))) {
        Export::named(name).prepare(&Setup { device, ..setup(Memory::Pageable) }).succeed();
        assert_eq!(driver().launched_on, Some(device as usize));
    }
    assert_ok(recore_release_memory());
    driver().assert_nothing_is_kept();
}

fn describe(device: i32) -> recore_device_info {
    let mut info = recore_device_info::default();
    // SAFETY: the pointer is to a local of that size.
    assert_ok(unsafe { recore_describe_device(device, &mut info, size_of_val(&info)) });
    info
}

fn name_of(info: &recore_device_info) -> String {
    // SAFETY: the name ends in NUL.
    unsafe { CStr::from_ptr(info.name.as_ptr()) }.to_string_lossy().into()
}

fn each_is_described_without_a_context() {
    use recore_code::*;
    install();
    let built: u32 = env!("RECORE_NATIVE_CHIPS").split(' ').next().unwrap().parse().unwrap();
    let chips = [
        (Chip { capability: built + 1, ..H100 }, RECORE_CODE_NATIVE),
        (Chip { capability: 990, ..B200 }, RECORE_CODE_PTX),
        (KEPLER, RECORE_CODE_NONE),
    ];
    driver().gpus = chips.iter().map(|&(chip, _)| chip.into()).collect();
    driver().version = 13_020;
    for (device, (chip, code)) in (0..).zip(chips) {
        let info = describe(device);
        assert_eq!(
            (name_of(&info), info.memory_bytes),
            (chip.name.into(), chip.memory_bytes as i64)
        );
        assert_eq!(
            (10 * info.major + info.minor, info.code),
            (chip.capability as i32, code as i32)
        );
        assert_eq!(info.driver_version, 13_020);
    }
    set_variable("CUDA_FORCE_PTX_JIT", "1");
    assert_eq!(describe(0).code, RECORE_CODE_PTX as i32);
    assert!(driver().live_contexts().is_empty());

    let mut info = recore_device_info::default();
    let (right, size) = (&raw mut info, size_of_val(&info));
    for (device, info, size, cause) in [
        (-1, right, size, "device is -1"),
        (3, right, size, "numbered 0 to 2"),
        (0, ptr::null_mut(), size, "info is null"),
        (0, right, size - 1, "the size of info"),
    ] {
        // SAFETY: the pointer is null or to a local that is large enough.
        unsafe { recore_describe_device(device, info, size) };
        assert_refused(cause);
    }
}

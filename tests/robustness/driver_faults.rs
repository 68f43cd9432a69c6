//! Fails each driver call of each export in turn, from a process's first call on.
//!
//! The driver is the double, which runs no kernels: only results from the CPU are looked at.

use recore::ffi::common::recore_backend::{self, *};
use recore::ffi::common::recore_status::*;
use recore::ffi::library::*;
use testkit::calls::{Call, EXPORTS, Export, Results, Setup};
use testkit::device::create_context;
use testkit::double::{self, *};
use testkit::process::{alone, forked, set_variable};
use testkit::{Memory, Side, Trial, assert_ok, cuda, last_error};

use crate::need_kernels;

const CODES: [i32; 3] = [OUT_OF_MEMORY, CONTEXT_LOST, CODE_FROM_THE_FUTURE];

/// Shapes and iterations for which pageable data goes to the GPU unasked, most of it by staging.
const LARGE: [(&str, [usize; 3], i32); 8] = [
    ("recore_tv_denoise", [200, 170, 1], 20),
    ("recore_tv_denoise/resumed", [40, 30, 15], 20),
    ("recore_tv_solve", [200, 170, 1], 20),
    ("TV_FGP_GPU_main", [400, 340, 1], 5),
    ("recore_ccpi_fgp", [100, 60, 1], 100),
    ("recore_poisson_blend", [200, 170, 1], 0),
    ("your_blend", [60, 50, 1], 0),
    ("recore_srad", [400, 340, 1], 8),
];

#[derive(Clone, Copy, Debug)]
struct Scene {
    memory: Memory,
    backend: recore_backend,
    has_pools: bool,
    /// The caller has a context of its own current, which is not that of the data.
    own_context: bool,
    /// A job has run before, so that this one pins memory. It gets no arena, as a larger one would not.
    is_second: bool,
}

impl Scene {
    fn has_arena(&self) -> bool {
        self.memory == Memory::Pageable && !self.is_second
    }
}

const SCENES: [Scene; 5] = {
    let plain = Scene {
        memory: Memory::Pageable,
        backend: RECORE_BACKEND_AUTO,
        has_pools: true,
        own_context: false,
        is_second: false,
    };
    [
        plain,
        Scene { is_second: true, ..plain },
        Scene { memory: Memory::Managed, ..plain },
        Scene { memory: Memory::Pinned, backend: RECORE_BACKEND_CUDA, has_pools: false, ..plain },
        Scene { memory: Memory::Device, own_context: true, ..plain },
    ]
};

pub fn tests() -> Vec<Trial> {
    let sweeps = EXPORTS.iter().map(|export| {
        alone(&format!("driver_faults::{}", export.name), move || {
            need_kernels();
            double::install();
            SCENES.iter().for_each(|scene| sweep(export, scene));
        })
    });
    let others = [
        alone("driver_faults::recore_device_count", device_count),
        alone("driver_faults::recore_release_memory", release_memory),
    ];
    sweeps.chain(others).collect()
}

/// One export in one scene.
struct Sweep<'a> {
    export: &'static Export,
    scene: &'a Scene,
    setup: Setup,
    on_cpu: Results,
}

fn sweep(export: &'static Export, scene: &Scene) {
    let large = LARGE.iter().find(|(name, ..)| *name == export.name);
    let large = large.filter(|_| scene.memory == Memory::Pageable);
    if scene.is_second && large.is_none() {
        return;
    }
    let (_, shape, iterations) = *large.unwrap_or(&("", [20, 90, 1], 6));
    let Scene { memory, backend, .. } = *scene;
    let setup =
        Setup { memory, backend, iterations, in_place: true, ..Setup::new(Side::Cpu, shape) };
    set_variable("RECORE_BACKEND", "cpu");
    let sweep = Sweep { export, scene, on_cpu: export.results(&setup.on_cpu()), setup };
    let insists = scene.backend == RECORE_BACKEND_CUDA;
    set_variable("RECORE_BACKEND", if insists { "cuda" } else { "auto" });
    set_variable("RECORE_CACHE_MIB", if scene.has_arena() { "" } else { "0" });
    driver().gpus[0].has_pools = scene.has_pools;
    let begin = || _ = scene.is_second.then(|| sweep.undisturbed());

    // A child can tell its parent only by what it prints.
    let printed = forked(|| {
        begin();
        let (outcome, calls) = sweep.undisturbed();
        eprint!("\n{outcome}\n{calls}");
    });
    let [calls, usual] = [0, 1].map(|back| printed.lines().nth_back(back).unwrap());
    assert!(large.is_none() || usual.contains("launched on Some"), "the job stayed on the CPU");
    for at in 0..calls.parse().unwrap() {
        for code in CODES {
            forked(|| {
                begin();
                sweep.fail(at, code, usual);
                reset_if_lost(scene);
                assert_eq!(sweep.undisturbed().0, usual, "the next call");
                assert_ok(recore_release_memory());
                driver().assert_nothing_is_kept();
            });
        }
    }
}

impl Sweep<'_> {
    /// Makes the arrays and the caller's context, and clears the double's log.
    fn stage(&self) -> Call {
        let call = self.export.prepare(&self.setup);
        if self.scene.own_context && context_stack().is_empty() {
            create_context(0);
        }
        let mut driver = driver();
        (driver.calls, driver.downloaded, driver.launched_on) = (Vec::new(), 0, None);
        call
    }

    /// How a call goes in which nothing fails, and how many driver calls it takes.
    fn undisturbed(&self) -> (String, usize) {
        let call = self.stage();
        let status = call.run();
        let driver = driver();
        (format!("{status:?}, launched on {:?}", driver.launched_on), driver.calls.len())
    }

    fn fail(&self, at: usize, code: i32, usual: &str) {
        let call = self.stage();
        let (stack, arrays) = (context_stack(), driver().allocations());
        driver().fault = Some((at, code));
        let (status, message) = (call.run(), last_error());

        let mut state = driver();
        state.fault = None;
        let failed = state.calls[at];
        eprintln!("{call}\nin {:?}\ncall {at}, {failed}, failed with {code}", self.scene);
        eprintln!("{status:?}: {message}\nafter {:?}", state.calls);
        assert_eq!((context_stack(), state.contexts_pushed), (stack.clone(), stack.len()));
        if code != CONTEXT_LOST {
            let count = |kinds: &[Kind], kind| kinds.iter().filter(|&&it| it == kind).count();
            let gained = |kind| count(&state.allocations(), kind) - count(&arrays, kind);
            let arenas = usize::from(self.scene.has_arena());
            assert_eq!((gained(Kind::Pooled), gained(Kind::Managed)), (0, 0), "memory leaked");
            assert!(gained(Kind::Device) <= arenas, "plain memory leaked");
        }
        // What a job reads back to decide on its next step is far smaller than any result.
        let result_came = state.downloaded > 1000 || self.scene.memory != Memory::Pageable;
        let is_after_survey = self.is_after_survey(&state.calls[..at]);
        let was_lost = std::mem::take(&mut state.is_lost);
        drop(state);
        call.assert_no_write_goes_unreported();

        match status {
            RECORE_OK if recore_last_backend() == RECORE_BACKEND_CUDA => {
                assert!(is_dispensable(at, code), "the failure went unnoticed");
            }
            // The CPU went on from a range that the double has made up.
            RECORE_OK if is_after_survey => assert!(!call.wrote_nothing()),
            RECORE_OK => call.assert_results(&self.on_cpu),
            RECORE_OUT_OF_MEMORY | RECORE_CUDA_ERROR if message.contains("(CUDA error") => {
                assert!(message.starts_with(call.function()));
                assert!(message.contains(&format!("(CUDA error {code})")));
                assert_eq!(status == RECORE_OUT_OF_MEMORY, code == OUT_OF_MEMORY);
                assert!(result_came || call.wrote_nothing(), "the input is lost");
                let before_result = ["cuLaunch", "cuModule", "cuMemAlloc", "cuInit", "cuDevice"];
                let could_fall_back = before_result.iter().any(|it| failed.starts_with(it));
                assert!(result_came || !could_fall_back, "the CPU could have done it");
            }
            // The job objected to the double's rubbish or to its limit, as it does with no failure.
            _ => assert!(usual.starts_with(&format!("{status:?}")), "usually {usual}"),
        }
        assert!(call.wrote_only_outputs());
        drop(call);
        driver().is_lost = was_lost;
    }

    /// A certified run surveys managed memory on the GPU, in a step before its iterations.
    fn is_after_survey(&self, calls: &[&str]) -> bool {
        let mut from_launch = calls.iter().skip_while(|&&it| it != "cuLaunchKernelEx");
        self.export.name.starts_with("recore_tv_solve")
            && self.scene.memory == Memory::Managed
            && from_launch.any(|&it| it == "cuCtxPopCurrent_v2")
    }
}

/// Whether a job can do without the call at this place in the log, or has another way.
fn is_dispensable(at: usize, code: i32) -> bool {
    let calls = driver().calls.split_off(at);
    let function = calls[0];
    let questions = ["cuPointerGetAttributes", "cuCtxGetCurrent", "cuCtxGetId", "cuCtxGetDevice"];
    let tidying = ["cuCtxPopCurrent_v2", "cuMemFreeAsync", "cuMemFree_v2", "cuEventDestroy_v2"];
    // Without pools, each free waits first. A job that runs out of memory tries with less.
    let frees_next =
        calls[1..].iter().find(|&&it| it != "cuGetErrorString") == Some(&"cuMemFree_v2");
    // The arena goes back after a wait of its own, which follows the job's.
    let waits_again = function == "cuStreamSynchronize" && driver().calls.last() == Some(&function);
    questions.contains(&function)
        || waits_again
        || tidying.contains(&function)
        || frees_next
        || code == OUT_OF_MEMORY
}

/// What a caller has to do about a lost context.
fn reset_if_lost(scene: &Scene) {
    if !driver().is_lost {
        return;
    }
    // SAFETY: the signatures are the driver's, and the pointer is to a local.
    unsafe {
        cuda!(cuInit(0 => u32));
        cuda!(cuDevicePrimaryCtxReset_v2(0 => i32));
        if scene.memory != Memory::Pageable {
            cuda!(cuDevicePrimaryCtxRetain(&mut 0 => *mut usize, 0 => i32));
        }
    }
}

fn device_count() {
    need_kernels();
    double::install();
    for (at, code) in (0..2).flat_map(|at| CODES.map(|code| (at, code))) {
        forked(|| {
            driver().fault = Some((at, code));
            assert_eq!(recore_device_count(), 0);
            assert!(last_error().contains(&format!("(CUDA error {code})")), "{}", last_error());
            assert_eq!(recore_device_count(), 1);
        });
    }
}

fn release_memory() {
    need_kernels();
    double::install();
    let use_gpu = || {
        // The first call pins nothing.
        for _ in 0..2 {
            Export::named("recore_srad").results(&Setup::new(Side::GpuFromHost, [400, 400, 1]));
        }
        let kept = driver().allocations();
        assert!(kept.contains(&Kind::Pinned) && kept.contains(&Kind::Device));
        driver().calls.clear();
    };
    let calls = forked(|| {
        use_gpu();
        assert_ok(recore_release_memory());
        eprint!("{}", driver().calls.len());
    });
    for (at, code) in (0..calls.parse().unwrap()).flat_map(|at| CODES.map(|code| (at, code))) {
        forked(|| {
            use_gpu();
            driver().fault = Some((at, code));
            let status = recore_release_memory();
            assert!(status == RECORE_OK || last_error().contains(&format!("(CUDA error {code})")));
            assert_eq!((context_stack().len(), driver().contexts_pushed), (0, 0));
            driver().fault = None;
            reset_if_lost(&SCENES[0]);
            use_gpu();
            assert_ok(recore_release_memory());
            driver().assert_nothing_is_kept();
        });
    }
}

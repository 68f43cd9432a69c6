//! Calls made while a stream is being captured. Each is recorded in the graph, works beside it, or is
//! refused, and the capture always survives.

use std::mem::MaybeUninit;

use recore::ffi::common::recore_status::*;
use recore::ffi::library::*;
use testkit::calls::{Call, EXPORTS, Export, Setup, WHOLE_JOBS};
use testkit::capture::{Graph, Mode};
use testkit::device::{self, Stream};
use testkit::double::driver;
use testkit::process::{alone, forked};
use testkit::{Memory, Side, Trial, assert_ok, last_error};

use crate::Driver;

/// On device arrays and without optional outputs, these only queue work.
const CAPTURABLE: [&str; 9] = [
    "recore_tv_denoise",
    "recore_rof_denoise",
    "recore_pd_denoise",
    "recore_sb_denoise",
    "recore_tgv_denoise",
    "recore_llt_denoise",
    "recore_ndf_denoise",
    "recore_diff4_denoise",
    "recore_dtv_denoise",
];

#[derive(Clone, Copy, Debug)]
struct Scene {
    mode: Mode,
    memory: Memory,
    /// The call names the captured stream, if it can, and not the legacy one.
    names_the_stream: bool,
    /// The legacy stream waits for the captured one.
    is_blocking: bool,
    captures_elsewhere: bool,
    has_optional_outputs: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Outcome {
    Recorded,
    Beside,
    Refused,
}

pub fn tests() -> Vec<Trial> {
    let mut tests = Vec::new();
    for (driver, prefix) in [(Driver::Double, "capture"), (Driver::Real, "capture::real_driver")] {
        for mode in Mode::ALL {
            tests.extend(Memory::ALL.map(|memory| {
                let name = format!("{prefix}::every_export::{mode:?}::{memory:?}");
                alone(&name, move || every_export(driver, Scene::plain(mode, memory)))
            }));
            let name = format!("{prefix}::the_first_call_of_a_process::{mode:?}");
            tests.push(alone(&name, move || the_first_call_of_a_process(driver, mode)));
        }
        let name = format!("{prefix}::a_release_and_questions_work_beside_it");
        tests.push(alone(&name, move || a_release_and_questions_work_beside_it(driver)));
    }
    tests.push(alone("capture::a_gpu_without_pools_refuses", a_gpu_without_pools_refuses));
    tests
}

fn every_export(driver: Driver, plain: Scene) {
    driver.install();
    // Each export is cold in the first of these, and warm in the others.
    let scenes = [
        plain,
        Scene { is_blocking: true, ..plain },
        Scene { is_blocking: true, captures_elsewhere: true, has_optional_outputs: true, ..plain },
        Scene { names_the_stream: false, captures_elsewhere: true, ..plain },
        Scene { names_the_stream: false, is_blocking: true, has_optional_outputs: true, ..plain },
    ];
    for scene in scenes {
        EXPORTS.iter().for_each(|export| scene.check(driver, export));
    }
}

fn the_first_call_of_a_process(driver: Driver, mode: Mode) {
    driver.install();
    let mut names: Vec<&str> = EXPORTS.iter().map(|export| export.name).collect();
    // A real process takes half a second to start CUDA.
    names.retain(|name| {
        driver == Driver::Double || WHOLE_JOBS.contains(name) && !name.contains('/')
    });
    for export in names.into_iter().map(Export::named) {
        for memory in [Memory::Pageable, Memory::Device] {
            forked(|| Scene::plain(mode, memory).check(driver, export));
        }
    }
}

fn a_release_and_questions_work_beside_it(driver: Driver) {
    driver.install();
    for (mode, is_blocking) in Mode::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        // These leave pinned buffers, pooled memory, and a job on the stream that is then captured.
        let stream = Stream::new(is_blocking);
        let calls = [Side::GpuFromHost, Side::Gpu].map(|side| {
            let setup = Setup { stream: stream.0.addr(), ..Setup::new(side, [200, 170, 1]) };
            WHOLE_JOBS.map(|name| Export::named(name).prepare(&setup))
        });
        calls.iter().flatten().for_each(Call::succeed);
        let graph = Graph::capture(&stream, mode, || {
            assert_ok(recore_release_memory());
            assert!(recore_device_count() > 0);
            let mut info = MaybeUninit::uninit();
            // SAFETY: the pointer is to a local of that size.
            assert_ok(unsafe { recore_describe_device(0, info.as_mut_ptr(), size_of_val(&info)) });
        });
        assert_eq!(graph.nodes(), 0);
    }
}

/// Plain device memory would be freed before the graph ran.
fn a_gpu_without_pools_refuses() {
    Driver::Double.install();
    driver().gpus[0].has_pools = false;
    let (scene, stream) = (Scene::plain(Mode::Global, Memory::Device), Stream::default());
    let export = Export::named(CAPTURABLE[0]);
    let call = export.prepare(&scene.setup(export, &stream));
    let graph = Graph::capture(&stream, scene.mode, || {
        assert_eq!(call.run(), RECORE_INVALID_ARGUMENT);
        assert!(last_error().contains("no memory pools"), "{}", last_error());
    });
    assert_eq!(graph.nodes(), 0);
}

impl Scene {
    fn plain(mode: Mode, memory: Memory) -> Self {
        Self {
            mode,
            memory,
            names_the_stream: true,
            is_blocking: false,
            captures_elsewhere: false,
            has_optional_outputs: false,
        }
    }

    fn setup(&self, export: &Export, stream: &Stream) -> Setup {
        // The larger shape needs staged copies.
        let shape = if export.name.starts_with("cuda_c_") { [40, 30, 1] } else { [200, 170, 1] };
        Setup {
            memory: self.memory,
            stream: if self.names_the_stream { stream.0.addr() } else { 0 },
            omits_optional_outputs: !self.has_optional_outputs,
            ..Setup::new(Side::Gpu, shape)
        }
    }

    fn allowed(&self, export: &Export, call: &Call) -> &'static [Outcome] {
        let uses_legacy_stream = !(self.names_the_stream && call.has_placement());
        match self.memory {
            memory if memory == Memory::Pageable || !call.has_arrays_in(memory) => {
                &[Outcome::Beside]
            }
            _ if uses_legacy_stream && self.is_blocking => &[Outcome::Refused],
            _ if uses_legacy_stream => &[Outcome::Beside],
            Memory::Device if CAPTURABLE.contains(&export.name) && !self.has_optional_outputs => {
                &[Outcome::Recorded]
            }
            Memory::Device => &[Outcome::Recorded, Outcome::Refused],
            _ => &[Outcome::Refused],
        }
    }

    fn check(&self, driver: Driver, export: &'static Export) {
        let stream = Stream::new(self.is_blocking);
        let call = export.prepare(&self.setup(export, &stream));
        eprintln!("{} in {self:?}", export.name);
        let (mut status, mut message) = (RECORE_OK, String::new());
        let run = || (status, message) = (call.run(), last_error());
        let graph = if self.captures_elsewhere {
            Graph::capture_elsewhere(&stream, self.mode, run)
        } else {
            Graph::capture(&stream, self.mode, run)
        };
        device::synchronise();

        let outcome = match status {
            RECORE_INVALID_ARGUMENT if message.contains("is being captured") => Outcome::Refused,
            _ if graph.nodes() > 0 => Outcome::Recorded,
            _ => Outcome::Beside,
        };
        if outcome == Outcome::Refused {
            assert!(self.allowed(export, &call).contains(&outcome), "{message}");
            assert_eq!(graph.nodes(), 0, "it queued work before this: {message}");
            return assert!(call.wrote_nothing(), "it wrote before this: {message}");
        }
        assert!(outcome == Outcome::Beside || call.wrote_nothing(), "it wrote outside the graph");
        let got = call.results();

        // Some jobs object to the double's rubbish, or to their limit on memory, in any scene.
        call.restore();
        assert_eq!(call.run(), status, "under capture: {message}");
        device::synchronise();
        if status != RECORE_OK {
            return assert_eq!(graph.nodes(), 0, "{message}");
        }
        assert!(self.allowed(export, &call).contains(&outcome), "{outcome:?}");
        let want = call.results();
        match (driver, outcome) {
            (Driver::Double, _) => {}
            (Driver::Real, Outcome::Beside) => {
                assert!(got == want, "the capture changed the result")
            }
            // The graph must not rely on memory that recore keeps.
            (Driver::Real, _) => graph.instantiate(|replay| {
                for _ in 0..2 {
                    assert_ok(recore_release_memory());
                    call.restore();
                    replay();
                    assert!(call.results() == want, "the replay gave another result");
                }
            }),
        }
    }
}

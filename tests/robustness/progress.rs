//! Cancelling a job, and what a call reports of its writes.

use std::ffi::c_void;
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{iter, ptr};

use recore::ffi::common::recore_progress;
use recore::ffi::common::recore_status::{self, *};
use recore::ffi::library::*;
use recore::ffi::tv::{recore_tv_denoise, recore_tv_options};
use testkit::calls::{EXPORTS, Export, Setup};
use testkit::denoisers::{Denoiser, Pixels, Run};
use testkit::double::driver;
use testkit::{Memory, Side, assert_ok, cancel_beyond, named, noise};

use crate::{Driver, hide_gpus};

const SIDE: usize = 128;

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("progress":
        a_batch_can_be_cancelled_after_the_caller_has_done_its_share,
        a_job_cancelled_at_its_start_has_not_written,
        a_batch_cancelled_after_its_first_image_has_written,
        slow_launches_do_not_put_off_a_cancel,
        every_export_says_whether_it_wrote_on_the_cpu,
        every_export_says_whether_it_wrote_on_the_gpu,
        each_thread_has_its_own_answer,
    )
}

struct Countdown {
    reports_left: u32,
    caller: ThreadId,
}

/// In place. A flat image meets the tolerance at once, and a noisy one would take days.
fn denoise_until_report(images: &mut [f32], last_report: u32) -> recore_status {
    unsafe extern "C" fn count_down(_: f64, countdown: *mut c_void) -> i32 {
        // SAFETY: it is the local below.
        let countdown = unsafe { &mut *countdown.cast::<Countdown>() };
        assert_eq!(thread::current().id(), countdown.caller);
        countdown.reports_left -= 1;
        (countdown.reports_left == 0).into()
    }
    let mut countdown = Countdown { reports_left: last_report, caller: thread::current().id() };
    let options = recore_tv_options {
        placement: Side::Cpu.placement(),
        progress: recore_progress {
            callback: Some(count_down),
            user_data: (&raw mut countdown).cast(),
        },
        lambda: 3.0,
        tolerance: 1e-30,
        iterations: i32::MAX.into(),
        batch: (images.len() / (SIDE * SIDE)) as i64,
        ..Default::default()
    };
    let (start, side) = (images.as_mut_ptr(), SIDE as i64);
    // SAFETY: the array holds the batch.
    unsafe { recore_tv_denoise(start, start, side, side, 1, &options, ptr::null_mut()) }
}

fn flat_then_noisy(level: f32) -> Vec<f32> {
    iter::repeat_n(level, SIDE * SIDE).chain(noise(1).take(SIDE * SIDE)).collect()
}

/// Which thread takes which image is left to chance, so both orders come several times.
fn a_batch_can_be_cancelled_after_the_caller_has_done_its_share() {
    assert_ok(recore_set_num_threads(2));
    for turn in 0..8 {
        let mut images = flat_then_noisy(0.0);
        images.rotate_left(turn % 2 * SIDE * SIDE);
        assert_eq!(denoise_until_report(&mut images, 3), RECORE_CANCELLED);
    }
}

fn a_job_cancelled_at_its_start_has_not_written() {
    let mut images = flat_then_noisy(0.0);
    assert_eq!(denoise_until_report(&mut images, 1), RECORE_CANCELLED);
    assert_eq!(recore_last_call_wrote(), 0);
    assert_eq!(images, flat_then_noisy(0.0));
}

fn a_batch_cancelled_after_its_first_image_has_written() {
    assert_ok(recore_set_num_threads(1));
    // Reports are 50 ms apart, and a busy machine may need several for the first image.
    let has_written_by = |report| {
        assert_eq!(denoise_until_report(&mut flat_then_noisy(1.0), report), RECORE_CANCELLED);
        recore_last_call_wrote() == 1
    };
    assert!([5, 25, 125].into_iter().any(has_written_by));
}

fn slow_launches_do_not_put_off_a_cancel() {
    Driver::Double.install();
    // A report is due after five of these.
    driver().launch_time = Duration::from_millis(10);
    let run = Run { progress: cancel_beyond(0.0), ..Run::new(Side::Gpu, [SIDE, SIDE, 1], 1 << 20) };
    let image = &run.side.array(&vec![0.0; run.pixels()]);
    for method in Denoiser::defaults() {
        driver().calls.clear();
        let status = method.call(&run, Pixels::Arrays { input: image, output: image }, &mut []);
        assert_eq!(status, RECORE_CANCELLED, "{method:?}");
        let calls = driver().calls.clone();
        let after_launches: Vec<_> =
            calls.split(|&call| call == "cuLaunchKernelEx").skip(1).collect();
        assert!(after_launches.len() <= 10, "{method:?}: {} launches", after_launches.len());
        assert!(after_launches.last().unwrap().contains(&"cuStreamSynchronize"), "{method:?}");
    }
}

fn assert_writes_are_reported(setup: &Setup) {
    let without_outputs = ["recore_box_levels", "recore_check_backend", "recore_set_num_threads"];
    for export in EXPORTS {
        let call = export.prepare(setup);
        if call.run() == RECORE_OK {
            let has_outputs = !without_outputs.contains(&export.name);
            assert_eq!(recore_last_call_wrote(), has_outputs.into(), "{call}");
        }
        call.assert_no_write_goes_unreported();
    }
}

fn every_export_says_whether_it_wrote_on_the_cpu() {
    hide_gpus();
    assert_writes_are_reported(&Setup::new(Side::Cpu, [40, 30, 1]));
}

fn every_export_says_whether_it_wrote_on_the_gpu() {
    Driver::Double.install();
    for memory in Memory::ALL {
        // The second shape needs staged copies.
        for shape in [[40, 30, 1], [200, 170, 1]] {
            let setup = Setup::new(Side::Gpu, shape);
            assert_writes_are_reported(&Setup { memory, omits_optional_outputs: true, ..setup });
        }
    }
}

fn each_thread_has_its_own_answer() {
    Export::named("recore_srad").results(&Setup::new(Side::Cpu, [40, 30, 1]));
    let other = thread::spawn(|| (recore_last_call_wrote(), recore_set_num_threads(0)));
    assert_eq!(other.join().unwrap(), (0, RECORE_OK));
    assert_eq!(recore_last_call_wrote(), 1);
}

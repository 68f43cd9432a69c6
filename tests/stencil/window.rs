//! The sliding window, which must give the bits of a run in one piece.

use std::ffi::c_void;
use std::time::Duration;
use std::{ptr, thread};

use proptest::prelude::*;
use recore::ffi::common::{recore_progress, recore_status};
use recore::ffi::tv::{recore_tv_denoise, recore_tv_options};
use testkit::denoisers::{Denoiser, Pixels, Run};
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_close, assert_ok, for_all, last_error};

use crate::methods::tolerance_met_early;

/// Deep enough for the CPU to choose a window.
pub const DEEP: [[usize; 3]; 2] = [[70, 9000, 1], [40, 12, 900]];

/// Room for so many copies of the image. No method runs in one piece with fewer than 3.
pub fn limit_of(volumes: f64, run: &Run) -> usize {
    (volumes * (run.pixels() * size_of::<f32>()) as f64) as usize
}

fn in_place(method: Denoiser, run: &Run, input: &[f32]) -> (recore_status, Vec<f32>) {
    let array = &run.side.array(input);
    (method.call(run, Pixels::Arrays { input: array, output: array }, &mut []), array.to_vec())
}

pub fn the_window_equals_the_run_in_one_piece() {
    let narrow = |most: usize| prop_oneof![1..5_usize, 1..most];
    let shapes = prop_oneof![
        (narrow(300), 900..1500_usize, Just(1)),
        (narrow(70), narrow(50), 400..500_usize)
    ];
    for method in Denoiser::all() {
        let cases = (Just(method), shapes.clone(), 1..90_usize, any::<bool>(), 2.0..2.9);
        for_all(16, cases, |(method, shape, iterations, stops, volumes)| {
            let (run, input) = (
                Run::new(Side::GpuFromHost, shape.into(), iterations),
                noisy_bands(shape.into(), 1),
            );
            let tolerance =
                if stops { tolerance_met_early(method, &run, &input) / 4.0 } else { 0.0 };
            let want = method.run(&Run { tolerance, ..run }, &input);
            // A plane of state is padded to 4 pixels, which only tells in the narrowest.
            let padded = Run { shape: [shape.0 + 3, shape.1, shape.2], ..run };
            let limited = Run { tolerance, device_memory_limit: limit_of(volumes, &padded), ..run };
            method.run(&limited, &input).assert_same(&want);
            assert_eq!(in_place(method, &limited, &input), (recore_status::RECORE_OK, want.image));
        });
    }
}

/// The smaller window has no room for a trial, so it goes sweep by sweep until the rule stops it.
pub fn a_window_minds_no_count_of_iterations_past_the_stop() {
    let (method, input) = (Denoiser::all()[0], noisy_bands(DEEP[1], 1));
    let run = Run::new(Side::GpuFromHost, DEEP[1], i32::MAX as usize);
    let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
    for volumes in [0.6, 2.0] {
        let limited = Run { device_memory_limit: limit_of(volumes, &run), ..run };
        method.run(&limited, &input).assert_same(&method.run(&run, &input));
    }
}

/// With a tolerance, even one that is never met, so small an image stays in one piece.
pub fn the_cpu_s_window_equals_the_run_in_one_piece() {
    let minds_checks = |it: &Denoiser| matches!(it, Denoiser::Pd(it) if it.checks_reset_dual != 0);
    let methods = Denoiser::all().into_iter().filter(|it| !minds_checks(it));
    for (method, shape) in methods.flat_map(|it| DEEP.map(|shape| (it, shape))) {
        for iterations in [1, 27] {
            let (run, input) = (Run::new(Side::Cpu, shape, iterations), noisy_bands(shape, 1));
            let want = method.run(&Run { tolerance: 1e-30, ..run }, &input).image;
            assert_close(&method.run(&run, &input).image, &want, 0.0);
            assert_eq!(in_place(method, &run, &input), (recore_status::RECORE_OK, want));
        }
    }
}

/// Rows are padded, so this column's state is too large for one piece. A row's is not.
pub fn the_cpu_s_window_stops_where_the_rule_does() {
    const LEN: usize = 4_300_000;
    let (method, input) = (Denoiser::Ndf(Default::default()), noisy_bands([LEN, 1, 1], 1));
    let row = Run::new(Side::Cpu, [LEN, 1, 1], i32::MAX as usize);
    let row = Run { tolerance: 1.5 * tolerance_met_early(method, &row, &input), ..row };
    let want = method.run(&row, &input);
    assert_eq!(want.reports[0].stopped, 1);
    method.run(&Run { shape: [1, LEN, 1], ..row }, &input).assert_same(&want);
}

/// A large image from the host goes through a window even if it fits.
pub fn overlapped_copies_change_nothing() {
    let cases = [
        ([3001, 2850, 1], 1),
        ([3001, 2850, 1], 62),
        ([61_000, 140, 1], 45),
        ([200, 190, 230], 22),
    ];
    for (method, (shape, iterations)) in
        Denoiser::all().into_iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let (run, input) = (Run::new(Side::GpuFromHost, shape, iterations), noisy_bands(shape, 1));
        let want = method.run(&Run { side: Side::Gpu, ..run }, &input).image;
        assert!(
            in_place(method, &run, &input) == (recore_status::RECORE_OK, want),
            "{method:?} {shape:?}"
        );
    }
}

pub fn a_plane_that_does_not_fit_is_refused() {
    for method in Denoiser::all() {
        let (run, input) =
            (Run::new(Side::GpuFromHost, [90, 80, 40], 20), noisy_bands([90, 80, 40], 1));
        let (status, after) =
            in_place(method, &Run { device_memory_limit: limit_of(0.05, &run), ..run }, &input);
        assert_eq!(status, recore_status::RECORE_OUT_OF_MEMORY);
        assert!(last_error().contains("not even a window fits"), "{}", last_error());
        assert_close(&after, &input, 0.0);
    }
}

pub fn a_job_that_is_cancelled_midway_keeps_its_input(side: Side) {
    /// Reports come 50 ms apart, so this one slows the job down until some of it is done.
    extern "C" fn cancel_once_begun(fraction: f64, _: *mut c_void) -> i32 {
        thread::sleep(Duration::from_millis(1));
        (fraction > 0.3).into()
    }
    let progress =
        recore_progress { callback: Some(cancel_once_begun), user_data: ptr::null_mut() };
    let (method, shape) = (Denoiser::all()[0], [64, 40, 3000]);
    let input = noisy_bands(shape, 1);
    // However fast the machine, some run is long enough to be cancelled.
    for iterations in (0..).map(|doublings| 20 << doublings) {
        let run = Run { progress, ..Run::new(side, shape, iterations) };
        let (status, after) =
            in_place(method, &Run { device_memory_limit: limit_of(2.5, &run), ..run }, &input);
        if status == recore_status::RECORE_CANCELLED {
            return assert_close(&after, &input, 0.0);
        }
        assert_ok(status);
    }
}

pub fn an_output_that_overlaps_the_input_askew_is_right(side: Side) {
    let (run, input) = (Run::new(side, DEEP[1], 9), noisy_bands(DEEP[1], 1));
    let (want, shift) = (Denoiser::all()[0].run(&run, &input).image, input.len() / 3);
    let device_memory_limit = limit_of(2.5, &run) as i64;
    let options = recore_tv_options {
        placement: side.placement(),
        iterations: 9,
        device_memory_limit,
        ..Default::default()
    };
    let [width, height, depth] = run.shape.map(|side| side as i64);
    for (from, to) in [(0, shift), (shift, 0)] {
        let mut both = vec![0.0; input.len() + shift];
        both[from..][..input.len()].copy_from_slice(&input);
        // SAFETY: both arrays lie within the vector.
        assert_ok(unsafe {
            let start = both.as_mut_ptr();
            recore_tv_denoise(
                start.add(from),
                start.add(to),
                width,
                height,
                depth,
                &options,
                ptr::null_mut(),
            )
        });
        assert_close(&both[to..][..input.len()], &want, 0.0);
    }
}

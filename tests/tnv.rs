//! Total nuclear variation through the C ABI.

use std::ptr;

use recore::ffi::common::recore_status::RECORE_CANCELLED;
use recore::ffi::library::recore_last_status;
use recore::ffi::stencil::recore_report;
use recore::ffi::tnv::{recore_tnv_denoise, recore_tnv_options as Options};
use testkit::reference::tnv::{self as reference, Solution};
use testkit::reference::tv::noisy_bands;
use testkit::{
    Side, assert_close, assert_ok, assert_refused, assert_threads_change_nothing, cancel_beyond,
    for_all,
};

testkit::tests! {
    in_place: [
        any_shape_matches_the_reference,
        no_steps_give_the_input,
        the_output_may_overlap_the_input,
        cancelling_leaves_the_output_untouched,
    ],
    once: [
        steps_that_are_too_long_are_dropped,
        bright_channels_that_are_alike_keep_their_difference,
        the_tolerance_stops_the_run,
        a_black_image_stops_at_once,
        the_defaults_reach_the_minimum,
        bad_options_are_refused,
        threads_change_no_bit,
    ],
}

/// Of the largest value.
const TOLERANCE: f64 = 1e-5;
const UNTOUCHED: f32 = -7.0;
const SHAPE: [usize; 3] = [37, 22, 3];

fn options(lambda: f32, iterations: i64) -> Options {
    Options { lambda, iterations, ..Options::default() }
}

fn attempt(
    side: Side,
    image: &[f32],
    shape: [usize; 3],
    options: &Options,
) -> (Vec<f32>, recore_report) {
    let (input, output) = (side.array(image), side.array(&vec![UNTOUCHED; image.len()]));
    let ([width, height, channels], mut report) = (shape.map(|it| it as i64), Default::default());
    // SAFETY: both arrays hold the whole image.
    unsafe {
        recore_tnv_denoise(input.ptr(), output.ptr(), width, height, channels, options, &mut report)
    };
    (output.to_vec(), report)
}

fn denoised(
    side: Side,
    image: &[f32],
    shape: [usize; 3],
    options: &Options,
) -> (Vec<f32>, recore_report) {
    let outcome = attempt(side, image, shape, options);
    assert_ok(recore_last_status());
    Side::Cpu.assert_ran();
    outcome
}

#[track_caller]
fn check(side: Side, image: &[f32], shape: [usize; 3], lambda: f32, iterations: i64) -> Solution {
    let want = reference::denoise(image, shape, lambda.into(), iterations as usize);
    let (got, report) = denoised(side, image, shape, &options(lambda, iterations));
    let largest = image.iter().fold(0.0, |largest, it| it.abs().max(largest));
    assert_close(&got, &want.image, TOLERANCE * f64::from(largest));
    assert_eq!((report.iterations, report.stopped), (iterations, 0));
    want
}

fn any_shape_matches_the_reference(side: Side) {
    for_all(40, ([1..50_usize, 1..20, 1..6], 0.01..0.5_f32, 1..20_i64), |(shape, lambda, n)| {
        check(side, &noisy_bands(shape, 1), shape, lambda, n);
    });
    // Whole groups of columns, a lone pixel, and several bands.
    for shape in [[32, 5, 2], [33, 5, 2], [1, 1, 2], [150, 130, 3]] {
        check(side, &noisy_bands(shape, 1), shape, 0.04, 12);
    }
}

fn steps_that_are_too_long_are_dropped() {
    assert!(check(Side::Cpu, &noisy_bands(SHAPE, 2), SHAPE, 2.0, 20).dropped_steps > 0);
}

/// Each pixel's two singular values are orders of magnitude apart.
fn bright_channels_that_are_alike_keep_their_difference() {
    let shared = noisy_bands([SHAPE[0], SHAPE[1], 1], 3).repeat(SHAPE[2]);
    let own = noisy_bands(SHAPE, 4);
    let image: Vec<f32> =
        shared.iter().zip(own).map(|(shared, own)| 6e4 * shared + 20.0 * own).collect();
    check(Side::Cpu, &image, SHAPE, 10.0, 20);
}

fn the_tolerance_stops_the_run() {
    let image = noisy_bands(SHAPE, 5);
    let residuals = reference::denoise(&image, SHAPE, 0.04, 10).residuals;
    let options = Options { tolerance: 1.02 * residuals[9] as f32, ..Options::default() };
    let (got, report) = denoised(Side::Cpu, &image, SHAPE, &options);
    assert_eq!((report.iterations, report.stopped), (10, 1), "{residuals:?}");
    assert_close(&[report.change], &residuals[9..], 1e-3 * residuals[9]);
    assert_close(&got, &reference::denoise(&image, SHAPE, 0.04, 10).image, TOLERANCE);
}

fn a_black_image_stops_at_once() {
    let options = Options { tolerance: 1e-6, ..Options::default() };
    let report = recore_report { iterations: 1, change: 0.0, stopped: 1 };
    assert_eq!(denoised(Side::Cpu, &[0.0; 24], [4, 3, 2], &options), (vec![0.0; 24], report));
}

fn the_defaults_reach_the_minimum() {
    let image = noisy_bands(SHAPE, 6);
    let minimum = reference::denoise(&image, SHAPE, Options::default().lambda.into(), 1000).image;
    assert_close(&denoised(Side::Cpu, &image, SHAPE, &Options::default()).0, &minimum, 2e-3);
}

fn no_steps_give_the_input(side: Side) {
    let image = noisy_bands(SHAPE, 7);
    for options in [options(0.0, 10), options(0.04, 0)] {
        assert_eq!(denoised(side, &image, SHAPE, &options), (image.clone(), Default::default()));
    }
}

fn the_output_may_overlap_the_input(side: Side) {
    let (image, options) = (noisy_bands(SHAPE, 8), options(0.04, 10));
    let (both, [width, height, channels]) = (side.array(&image), SHAPE.map(|it| it as i64));
    // SAFETY: the array holds the whole image.
    assert_ok(unsafe {
        recore_tnv_denoise(
            both.ptr(),
            both.ptr(),
            width,
            height,
            channels,
            &options,
            ptr::null_mut(),
        )
    });
    assert_eq!(both.to_vec(), denoised(side, &image, SHAPE, &options).0);
}

fn cancelling_leaves_the_output_untouched(side: Side) {
    let options = Options { progress: cancel_beyond(0.0), ..options(0.04, i32::MAX.into()) };
    assert_eq!(attempt(side, &noisy_bands([4, 3, 2], 9), [4, 3, 2], &options).0, [UNTOUCHED; 24]);
    assert_eq!(recore_last_status(), RECORE_CANCELLED);
}

fn bad_options_are_refused() {
    for (options, cause) in [
        (options(-1.0, 5), "lambda is -1"),
        (options(0.04, -1), "iterations is -1"),
        (Options { tolerance: -1.0, ..Options::default() }, "tolerance is -1"),
        (Options { placement: Side::Gpu.placement(), ..Options::default() }, "on the CPU alone"),
    ] {
        assert_eq!(attempt(Side::Cpu, &[0.5; 24], [4, 3, 2], &options).0, [UNTOUCHED; 24]);
        assert_refused(cause);
    }
}

fn threads_change_no_bit() {
    let shape = [300, 400, 3];
    let image = noisy_bands(shape, 10);
    assert_threads_change_nothing(|| denoised(Side::Cpu, &image, shape, &options(0.3, 15)));
}

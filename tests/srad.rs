//! SRAD through the C ABI: the whole job, and the original's two halves.

use std::ffi::c_void;
use std::{array, ptr};

use proptest::prelude::*;
use recore::ffi::common::{recore_progress, recore_status};
use recore::ffi::legacy::rodinia::{srad_cuda_1, srad_cuda_2};
use recore::ffi::library::{recore_last_status, recore_set_num_threads};
use recore::ffi::srad::{recore_srad, recore_srad_options as Options};
use testkit::reference::srad as reference;
use testkit::{
    Array, Memory, Side, assert_close, assert_ok, assert_refused, device, for_all, noise,
};

testkit::tests! {
    every_side: [
        any_shape_and_region_matches_the_reference,
        any_mask_matches_the_reference,
        looks_set_a_falling_speckle_scale,
        decibels_filter_the_intensity,
        the_region_is_found_in_an_even_part,
        a_hundred_iterations_stay_close,
        thin_images_work,
        black_and_flat_areas_stay_finite,
        a_faint_texture_on_a_bright_ground_is_measured_right,
        a_black_or_flat_region_changes_nothing,
        the_log_scale_maps_there_and_back,
        huge_and_tiny_values_are_filtered_alike,
        a_fill_value_changes_nothing_beyond_its_reach,
        bright_targets_anywhere_give_the_reference,
        a_fill_value_that_can_reach_the_region_is_refused_by_position,
        values_that_only_resemble_a_fill_value_are_filtered,
        a_fill_value_past_the_log_scale_is_refused_by_position,
        no_steps_give_the_input,
        the_output_may_overlap_the_input,
        bad_pixels_are_refused_by_position,
        cancelling_leaves_the_output_untouched,
    ],
    in_place: [
        the_pair_matches_the_reference,
        the_pair_is_right_in_any_unit_and_beside_fill_values,
        the_pair_keeps_black_and_flat_areas_finite,
        the_pair_keeps_coefficients_in_range_among_denormals,
    ],
    once: [bad_arguments_are_refused, the_pair_refuses_bad_arguments, threads_change_no_bit],
    gpu_only: [a_stream_gives_the_same_bits_each_time, the_pair_takes_any_mix_of_memory],
}

/// Of the largest value.
const TOLERANCE: f64 = 2e-5;
const UNTOUCHED: f32 = -7.0;
/// What files hold where they have no data. Beside pixels of 1e-30, 1 is as far off.
const FILL_VALUES: [f32; 5] = [1.0, 1e14, 1e20, 9.969_21e36, f32::MAX];

fn speckled(pixels: usize, seed: u64) -> Vec<f32> {
    let ground = |index: usize| [20.0, 90.0, 45.0][index / 37 % 3];
    noise(seed).take(pixels).enumerate().map(|(index, it)| ground(index) * it.exp()).collect()
}

/// A fan of speckle on black, as an ultrasound probe sees it.
fn sector(side: usize) -> Vec<f32> {
    let lit = |index: usize| (index % side).abs_diff(side / 2) * 2 < index / side;
    let image = speckled(side * side, 3).into_iter().enumerate();
    image.map(|(index, pixel)| if lit(index) { pixel } else { 0.0 }).collect()
}

fn widened(image: &[f32]) -> Vec<f64> {
    image.iter().copied().map(f64::from).collect()
}

fn tolerance(image: &[f64]) -> f64 {
    TOLERANCE * image.iter().copied().fold(0.0, f64::max)
}

/// Holds each pixel to its own size, where a share of the largest would let any result pass.
#[track_caller]
fn assert_each_close(got: &[f32], want: &[f64], share: f64) {
    let ratios: Vec<_> =
        got.iter().zip(want).map(|(&got, want)| (f64::from(got) / want) as f32).collect();
    assert_close(&ratios, &vec![1.0; want.len()], share);
}

fn options(side: Side, iterations: i64) -> Options {
    Options { placement: side.placement(), iterations, ..Options::default() }
}

fn with_region(
    [region_x, region_y, region_width, region_height]: [i64; 4],
    rest: Options,
) -> Options {
    Options { region_x, region_y, region_width, region_height, ..rest }
}

fn attempt(side: Side, image: &[f32], width: usize, options: &Options) -> Vec<f32> {
    let (input, output) = (side.array(image), side.array(&vec![UNTOUCHED; image.len()]));
    // SAFETY: both arrays hold the whole image.
    unsafe {
        recore_srad(input.ptr(), output.ptr(), width as i64, (image.len() / width) as i64, options)
    };
    output.to_vec()
}

fn filtered(side: Side, image: &[f32], width: usize, options: &Options) -> Vec<f32> {
    let result = attempt(side, image, width, options);
    assert_ok(recore_last_status());
    side.assert_ran();
    result
}

fn expected(image: &[f64], width: usize, options: &Options) -> Vec<f64> {
    let span = |start: i64, length: i64, extent| {
        start as usize..if length == 0 { extent } else { (start + length) as usize }
    };
    let columns = span(options.region_x, options.region_width, width);
    let rows = span(options.region_y, options.region_height, image.len() / width);
    reference::srad(
        image,
        width,
        (columns, rows),
        options.lambda.into(),
        options.iterations as usize,
    )
}

#[track_caller]
fn check(side: Side, image: &[f32], width: usize, options: &Options) -> Vec<f32> {
    let (got, want) =
        (filtered(side, image, width, options), expected(&widened(image), width, options));
    assert_close(&got, &want, tolerance(&want));
    got
}

fn any_mask_matches_the_reference(side: Side) {
    let fills = proptest::sample::select(vec![f32::NAN, -9999.0, 1e20, 0.0]);
    let units = proptest::sample::select(vec![1.0, 1e-20, 1e20]);
    let cases = (1..260_usize, 1..45_usize, 0.0..1.2_f32, fills, units, 0..99_u64);
    for_all(40, cases, |(width, height, share, fill, unit, seed)| {
        let mask: Vec<u8> =
            noise(seed + 100).take(width * height).map(|it| (it < share).into()).collect();
        let pixels = speckled(mask.len(), seed).into_iter().zip(&mask);
        let holed: Vec<f32> =
            pixels.map(|(it, &is_in)| if is_in == 1 { it * unit } else { f32::NAN }).collect();
        let image: Vec<f32> = holed.iter().map(|&it| if it.is_nan() { fill } else { it }).collect();
        let on_side = side.array(&mask);
        let options =
            Options { mask: on_side.ptr(), region_x: width as i64 / 3, ..options(side, 5) };
        let (got, want) =
            (filtered(side, &image, width, &options), expected(&widened(&holed), width, &options));
        for ((got, want), is_in) in got.into_iter().zip(want).zip(mask) {
            let is_close = (f64::from(got) - want).abs() <= TOLERANCE * 250.0 * f64::from(unit);
            assert!(
                if is_in == 1 { is_close } else { got.to_bits() == fill.to_bits() },
                "{got}, not {want}"
            );
        }
    });
}

fn looks_set_a_falling_speckle_scale(side: Side) {
    for (width, height) in [(1, 9), (131, 37)] {
        let image = speckled(width * height, 1);
        let step = |image: Vec<f64>, n| {
            reference::step(&image, width, 0.5, 0.25 / (1.0 + 0.625 * f64::from(n)))
        };
        let want = (0..8).fold(widened(&image), step);
        let got = filtered(side, &image, width, &Options { looks: 4.0, ..options(side, 8) });
        assert_close(&got, &want, tolerance(&want));
    }
    attempt(side, &[1.0; 4], 2, &Options { looks: 4.0, region_x: 1, ..options(side, 1) });
    assert_refused("only one of");
    attempt(side, &[1.0; 4], 2, &Options { looks: f32::NAN, ..options(side, 1) });
    assert_refused("looks is NaN");
}

fn decibels_filter_the_intensity(side: Side) {
    let mut levels: Vec<f32> =
        speckled(125 * 19, 2).iter().map(|it| 10.0 * it.log10() - 45.0).collect();
    let options = Options { decibels: 1, ..options(side, 6) };
    let intensities: Vec<f64> = widened(&levels).iter().map(|it| 10_f64.powf(it / 10.0)).collect();
    let want: Vec<f64> =
        expected(&intensities, 125, &options).iter().map(|it| 10.0 * it.log10()).collect();
    assert_close(&filtered(side, &levels, 125, &options), &want, 1e-3);
    assert_eq!(filtered(side, &levels, 125, &Options { iterations: 0, ..options }), levels);
    attempt(side, &levels, 125, &Options { decibels: 0, ..options });
    assert_refused("set decibels");
    levels[127] = -9999.0;
    attempt(side, &levels, 125, &options);
    assert_refused("x = 2, y = 1 is not from -300 to 300 decibels");
}

/// Black, a saturated band and two levels of the same speckle lie side by side.
fn the_region_is_found_in_an_even_part(side: Side) {
    let speckle_of = |image: &[f32], width: usize| {
        let mut speckle = -1.0;
        let options = Options { auto_region: 1, speckle: &raw mut speckle, ..options(side, 1) };
        filtered(side, image, width, &options);
        speckle
    };
    for (width, height) in [(400, 70), (250, 133)] {
        let pixel = |(index, chance): (usize, f32)| match index % width * 10 / width {
            0..4 => 0.0,
            4 => 255.0,
            5..8 => 30.0 * (0.5 + chance),
            _ => 90.0 * (0.5 + chance),
        };
        let image: Vec<f32> = noise(5).take(width * height).enumerate().map(pixel).collect();
        assert_close(&[speckle_of(&image, width)], &[1.0 / 12.0], 0.01);
    }
    assert_eq!(speckle_of(&[0.0; 900], 30), 0.0);
    assert_close(&[speckle_of(&[1.0, 3.0], 2)], &[0.25], 1e-6);
}

fn any_shape_and_region_matches_the_reference(side: Side) {
    let widths = prop_oneof![1..12_usize, 116..126_usize, 1..1100_usize];
    let region = proptest::option::of(proptest::array::uniform4(0..1_i64 << 20));
    let cases = (widths, 1..100_usize, region, 0.0..=1.0_f32, 1..5_i64, any::<u64>());
    for_all(60, cases, |(width, height, region, lambda, iterations, seed)| {
        let [x, y, columns, rows] = region.unwrap_or_default();
        let (x, y) = (x % width as i64, y % height as i64);
        let region = [x, y, columns % (width as i64 - x + 1), rows % (height as i64 - y + 1)];
        let options = with_region(region, Options { lambda, ..options(side, iterations) });
        check(side, &speckled(width * height, seed), width, &options);
    });
}

fn a_hundred_iterations_stay_close(side: Side) {
    for region in [[0; 4], [3, 5, 30, 20]] {
        check(side, &speckled(148 * 70, 1), 148, &with_region(region, options(side, 100)));
    }
}

/// The tallest has more than 65,535 rows of tiles, the next gets tall tiles on any GPU, and the
/// last ends in a CPU band of one row.
fn thin_images_work(side: Side) {
    for (width, height) in [(1, 1), (70_001, 1), (1, 1_100_000), (125, 30_003), (1024, 65)] {
        check(side, &speckled(width * height, 2), width, &options(side, 2));
    }
}

/// The front that creeps into the black passes through the denormals.
fn black_and_flat_areas_stay_finite(side: Side) {
    let result = check(side, &sector(96), 96, &Options { lambda: 1.0, ..options(side, 60) });
    assert!(result.iter().all(|&pixel| pixel >= 0.0));
}

/// Its variance is a 10⁸th of its mean squared: plain sums of squares in floats would lose it.
fn a_faint_texture_on_a_bright_ground_is_measured_right(side: Side) {
    let image: Vec<f32> = noise(4).take(130 * 40).map(|it| 3000.0 + it).collect();
    let options = options(side, 5);
    let want = expected(&widened(&image), 130, &options);
    assert_close(&filtered(side, &image, 130, &options), &want, 2e-3);
}

fn a_black_or_flat_region_changes_nothing(side: Side) {
    for level in [0.0, 0.1] {
        let mut image = speckled(50 * 50, 5);
        image[..50 * 10].fill(level);
        let result = filtered(side, &image, 50, &with_region([0, 0, 0, 8], options(side, 10)));
        assert_close(&result, &image, 1e-9);
        let flat = [level; 35];
        assert_eq!(filtered(side, &flat, 7, &options(side, 10)), flat);
    }
}

fn the_log_scale_maps_there_and_back(side: Side) {
    for log_scale in [255.0, 8.0] {
        let (image, scale) = (sector(40), f64::from(log_scale));
        let options = Options { log_scale, ..options(side, 10) };
        let values: Vec<f64> = widened(&image).iter().map(|pixel| (pixel / scale).exp()).collect();
        let want: Vec<f64> =
            expected(&values, 40, &options).iter().map(|it| it.ln() * scale).collect();
        assert_close(&filtered(side, &image, 40, &options), &want, tolerance(&want));
    }
    attempt(side, &[1.0, 255.0], 2, &Options { log_scale: 1.0, ..options(side, 1) });
    assert_refused("input reaches 255.0, more than 32 times the log_scale of 1.0");
}

fn huge_and_tiny_values_are_filtered_alike(side: Side) {
    for scale in [1e-38, 1e-22, 1e-5, 3e11, 1e20, 1e36] {
        let image: Vec<f32> = sector(30).iter().map(|pixel| pixel * scale).collect();
        check(side, &image, 30, &options(side, 5));
    }
    check(side, &[f32::MAX, 0.0, f32::MAX, f32::MAX], 2, &options(side, 5));
}

/// An iteration reaches two pixels. The taller image gets tall tiles on any GPU.
fn a_fill_value_changes_nothing_beyond_its_reach(side: Side) {
    let options = with_region([5, 3, 30, 20], options(side, 10));
    let check = |height: usize, unit: f32, fills: &[f32]| {
        let mut image: Vec<f32> = speckled(74 * height, 16).iter().map(|it| it * unit).collect();
        let far = 74 * (height - 30);
        let want = widened(&filtered(side, &image, 74, &options)[..far]);
        for &fill in fills {
            image[74 * (height - 9) + 30] = fill;
            assert_each_close(&filtered(side, &image, 74, &options)[..far], &want, TOLERANCE);
        }
    };
    for unit in [1e-37, 1e-30, 1e-18, 1e-9, 1.0, 1e15] {
        check(80, unit, &FILL_VALUES);
    }
    check(60_000, 1.0, &[1e20]);
}

/// As bright as fill values, but not all alike. They lie outside the region, in it, or spread into it.
fn bright_targets_anywhere_give_the_reference(side: Side) {
    let places = (0..129_usize, 0..40_usize, 2..6_usize);
    let regions = prop_oneof![1 => Just([0, 0, 130, 40]), 3 => Just([40, 10, 60, 20])];
    let cases = (-34..30, 0..FILL_VALUES.len(), places, regions, any::<u64>());
    for_all(60, cases, |(exponent, fill, (x, y, block), region, seed)| {
        let unit = 10_f32.powi(exponent);
        let mut image: Vec<f32> = speckled(130 * 40, seed).iter().map(|it| it * unit).collect();
        for row in image.chunks_mut(130).skip(y).take(block) {
            row[x..130.min(x + block)].fill(FILL_VALUES[fill]);
            row[x] *= 0.5;
        }
        let options = with_region(region, options(side, 6));
        let want = expected(&widened(&image), 130, &options);
        // What is lost in the rounding of the region's mean counts as black.
        let [x, y, columns, rows] = region.map(|it| it as usize);
        let rows = image.chunks(130).skip(y).take(rows).flat_map(|row| &row[x..][..columns]);
        let mean = rows.map(|&it| f64::from(it)).sum::<f64>() / (region[2] * region[3]) as f64;
        let got = filtered(side, &image, 130, &options);
        for (index, (&got, want)) in got.iter().zip(want).enumerate() {
            let is_close = (f64::from(got) - want).abs() <= 1e-4 * want + 1e-6 * mean;
            assert!(is_close, "at {index}: {got}, not {want}");
        }
    });
}

fn a_fill_value_that_can_reach_the_region_is_refused_by_position(side: Side) {
    let places = prop_oneof![[0..250_usize, 0..300], [90..170_usize, 120..180]];
    let regions = prop_oneof![1 => Just([0, 0, 250, 300]), 4 => Just([110, 140, 40, 20])];
    let cases = (-34..5, 1..FILL_VALUES.len(), places, regions, 1..12_i64);
    for_all(100, cases, |(exponent, fill, [x, y], region, iterations)| {
        let (unit, fill) = (10_f32.powi(exponent), FILL_VALUES[fill]);
        let mut image: Vec<f32> = speckled(250 * 300, 18).iter().map(|it| it * unit).collect();
        image[y * 250 + x] = fill;
        image[250 * 300 - 1] = fill;
        let result = attempt(side, &image, 250, &with_region(region, options(side, iterations)));
        let is_near = |at: usize, start: i64, len: i64| {
            (start - iterations..start + len + iterations).contains(&(at as i64))
        };
        if is_near(x, region[0], region[2]) && is_near(y, region[1], region[3]) {
            assert_refused(&format!("input is {fill:?} at x = {x}, y = {y}, and no other value"));
            assert_refused(&format!("choose a region more than {iterations} pixels from it"));
            assert!(result.iter().all(|&pixel| pixel == UNTOUCHED));
        } else {
            assert_ok(recore_last_status());
        }
    });
}

/// A lone point a million times brighter than the rest, and two levels of which one is nearly black.
fn values_that_only_resemble_a_fill_value_are_filtered(side: Side) {
    let mut point = speckled(40 * 40, 19);
    (point[0], point[820]) = (1e-9, 2.5e8);
    let two_levels = sector(40).iter().map(|&it| if it > 0.0 { 1.0 } else { 1e-12 }).collect();
    for image in [point, two_levels] {
        check(side, &image, 40, &options(side, 5));
    }
}

fn a_fill_value_past_the_log_scale_is_refused_by_position(side: Side) {
    let (mut image, options) = (sector(40), Options { log_scale: 255.0, ..options(side, 1) });
    for fill in [8161.0, 1e20, f32::MAX] {
        image[40 * 31 + 7] = fill;
        assert_eq!(attempt(side, &image, 40, &options), [UNTOUCHED; 40 * 40]);
        assert_refused("more than 32 times the log_scale of 255.0, at x = 7, y = 31");
    }
}

fn no_steps_give_the_input(side: Side) {
    let mut image = speckled(33 * 9, 6);
    image[..2].copy_from_slice(&[1e-44, f32::MAX]);
    for (iterations, lambda) in [(0, 0.5), (10, 0.0)] {
        let options = Options { lambda, log_scale: 255.0, ..options(side, iterations) };
        assert_eq!(filtered(side, &image, 33, &options), image);
    }
}

fn the_output_may_overlap_the_input(side: Side) {
    let (image, options) = (speckled(125 * 20, 7), options(side, 3));
    let want = filtered(side, &image, 125, &options);
    for (from, to) in [(1, 1), (1, 2), (3, 0)] {
        let holding = |at, values: &[f32]| {
            let mut all = vec![UNTOUCHED; values.len() + 4];
            all[at..][..values.len()].copy_from_slice(values);
            all
        };
        let mut all = holding(from, &image);
        let array = side.array(&all);
        // SAFETY: the array has room for the image at either offset.
        assert_ok(unsafe {
            recore_srad(array.ptr().add(from), array.ptr().add(to), 125, 20, &options)
        });
        all[to..][..want.len()].copy_from_slice(&want);
        assert_eq!(array.to_vec(), all);
    }
}

fn bad_pixels_are_refused_by_position(side: Side) {
    let mut image = speckled(300 * 250, 8);
    image[0] = -0.0;
    filtered(side, &image, 300, &options(side, 1));
    image[300 * 240] = f32::NAN;
    for (bad, shown) in
        [(-1.5, "-1.5"), (f32::NAN, "NaN"), (f32::INFINITY, "inf"), (-1e-40, "-1e-40")]
    {
        image[300 * 130 + 299] = bad;
        let output = attempt(side, &image, 300, &options(side, 1));
        assert_refused(&format!("input is {shown} at x = 299, y = 130"));
        assert!(output.iter().all(|&pixel| pixel == UNTOUCHED));
    }
}

fn cancelling_leaves_the_output_untouched(side: Side) {
    unsafe extern "C" fn cancel_once_begun(fraction: f64, reports: *mut c_void) -> i32 {
        // SAFETY: this is the vector below, which nothing else uses during the call.
        unsafe { &mut *reports.cast::<Vec<f64>>() }.push(fraction);
        (fraction > 0.0).into()
    }
    let mut reports = Vec::<f64>::new();
    let progress =
        recore_progress { callback: Some(cancel_once_begun), user_data: (&raw mut reports).cast() };
    let output =
        attempt(side, &speckled(64, 9), 8, &Options { progress, ..options(side, 1 << 40) });
    assert_eq!(recore_last_status(), recore_status::RECORE_CANCELLED);
    assert_eq!(output, [UNTOUCHED; 64]);
    assert!(matches!(reports[..], [0.0, later] if 0.0 < later && later < 1.0), "{reports:?}");
}

fn bad_arguments_are_refused() {
    let (image, good) = (speckled(6 * 4, 10), options(Side::Cpu, 1));
    let bad_regions = [
        [-1, 0, 0, 0],
        [6, 0, 0, 0],
        [0, 4, 0, 0],
        [2, 0, 5, 0],
        [0, 0, 0, -1],
        [1, 0, i64::MAX, 0],
    ];
    let bad_options = bad_regions
        .map(|region| (with_region(region, good), "the region is outside the image"))
        .into_iter()
        .chain([-0.1, 1.1, f32::NAN].map(|lambda| (Options { lambda, ..good }, "lambda is")))
        .chain(
            [-1.0, f32::INFINITY, f32::NAN]
                .map(|log_scale| (Options { log_scale, ..good }, "log_scale is")),
        )
        .chain([
            (Options { iterations: -1, ..good }, "iterations is -1"),
            (Options { size: 0, ..good }, "size of options"),
        ]);
    for (options, cause) in bad_options {
        assert_eq!(attempt(Side::Cpu, &image, 6, &options), [UNTOUCHED; 24]);
        assert_refused(cause);
    }
    let mut output = [UNTOUCHED; 24];
    let (from, to) = (image.as_ptr(), output.as_mut_ptr());
    for (from, to, width, height, cause) in [
        (ptr::null(), to, 6, 4, "input is null"),
        (from, ptr::null_mut(), 6, 4, "output is null"),
        (from, to.wrapping_byte_add(1), 2, 2, "output is not aligned"),
        (from, to, 0, 4, "width is 0"),
        (from, to, 6, -4, "height is -4"),
        (from, to, 1, 1 << 31, "neither may exceed"),
        (from, to, i64::MAX, i64::MAX, "too large"),
    ] {
        // SAFETY: each call is refused before any pixel is touched.
        unsafe { recore_srad(from, to, width, height, ptr::null()) };
        assert_refused(cause);
    }
    assert_eq!(output, [UNTOUCHED; 24]);
}

fn threads_change_no_bit() {
    let image = speckled(700 * 500, 11);
    let [alone, together] = [1, 5].map(|threads| {
        assert_ok(recore_set_num_threads(threads));
        filtered(Side::Cpu, &image, 700, &options(Side::Cpu, 10))
    });
    assert_ok(recore_set_num_threads(0));
    assert!(alone == together);
}

/// Large enough that each warp takes several tiles.
fn a_stream_gives_the_same_bits_each_time() {
    let (image, stream) = (speckled(2500 * 1700, 12), device::Stream::default());
    let on_cpu = filtered(Side::Cpu, &image, 2500, &options(Side::Cpu, 3));
    let mut options = options(Side::Gpu, 3);
    options.placement.stream = stream.0;
    let [first, second] = [(); 2].map(|()| {
        let array = Side::Gpu.array(&image);
        // SAFETY: the array holds the image, and lives until the stream is done.
        assert_ok(unsafe { recore_srad(array.ptr(), array.ptr(), 2500, 1700, &options) });
        stream.synchronise();
        array.to_vec()
    });
    assert_close(&first, &on_cpu, tolerance(&widened(&on_cpu)));
    assert!(first == second);
}

/// The pair's arrays in the order of its parameters: E, W, N, S, the image, and C. Each starts
/// `skew` floats into its memory, and has one more after it.
struct Pair {
    arrays: [Array<f32>; 6],
    skew: usize,
    cols: i32,
    rows: i32,
}

impl Pair {
    const IMAGE: usize = 4;
    const COEFFICIENT: usize = 5;

    fn new(memory: [Memory; 6], image: &[f32], width: usize, skew: usize) -> Self {
        let arrays = array::from_fn(|which| {
            let mut values = vec![UNTOUCHED; skew + image.len() + 1];
            if which == Self::IMAGE {
                values[skew..][..image.len()].copy_from_slice(image);
            }
            Array::new(memory[which], &values)
        });
        Self { arrays, skew, cols: width as i32, rows: (image.len() / width) as i32 }
    }

    fn on(side: Side, image: &[f32], width: usize, skew: usize) -> Self {
        let memory = if side == Side::Gpu { Memory::Device } else { Memory::Pageable };
        Self::new([memory; 6], image, width, skew)
    }

    fn pointers(&self) -> [*mut f32; 6] {
        self.arrays.each_ref().map(|array| array.ptr().wrapping_add(self.skew))
    }

    fn contents(&self, which: usize) -> Vec<f32> {
        let mut values = self.arrays[which].to_vec();
        let (after, inside) = (values.pop().unwrap(), values.split_off(self.skew));
        assert!(values.iter().chain([&after]).all(|&outside| outside == UNTOUCHED));
        inside
    }

    fn iterate(&self, lambda: f32, q0sqr: f32) {
        let [e, w, n, s, j, c] = self.pointers();
        // SAFETY: each array holds `rows` rows of `cols`.
        unsafe {
            srad_cuda_1(e, w, n, s, j, c, self.cols, self.rows, q0sqr, 16);
            assert_ok(recore_last_status());
            srad_cuda_2(e, w, n, s, j, c, self.cols, self.rows, lambda, q0sqr, -3);
            assert_ok(recore_last_status());
        }
    }

    fn check(&self, lambda: f32, q0sqr: f32) {
        let (image, width) = (widened(&self.contents(Self::IMAGE)), self.cols as usize);
        self.iterate(lambda, q0sqr);
        let q0sqr = f64::from(q0sqr).max(0.0);
        let terms = reference::terms(&image, width, q0sqr);
        let term = |which: usize| terms.iter().map(|terms| terms[which]).collect::<Vec<_>>();
        (0..4).for_each(|side| assert_close(&self.contents(side), &term(side), tolerance(&image)));
        assert_close(&self.contents(Self::COEFFICIENT), &term(4), TOLERANCE);
        let want = reference::step(&image, width, lambda.into(), q0sqr);
        assert_close(&self.contents(Self::IMAGE), &want, tolerance(&image));
    }
}

fn the_pair_matches_the_reference(side: Side) {
    let widths = prop_oneof![1..10_usize, 1..700_usize, (1..170_usize).prop_map(|quads| 4 * quads)];
    let skews = prop_oneof![Just(0), 1..40_usize];
    let cases = (widths, 1..90_usize, skews, 0.0..1.0_f32, 0.0..0.6_f32, any::<u64>());
    for_all(60, cases, |(width, height, skew, lambda, q0sqr, seed)| {
        Pair::on(side, &speckled(width * height, seed), width, skew).check(lambda, q0sqr);
        side.assert_ran();
    });
}

fn the_pair_is_right_in_any_unit_and_beside_fill_values(side: Side) {
    for (unit, width) in [(1e-30, 48), (1e-20, 47), (1.0, 48), (1e20, 47), (1e36, 48)] {
        let mut image: Vec<f32> = speckled(width * 30, 17).iter().map(|it| it * unit).collect();
        (0..).zip(FILL_VALUES).for_each(|(index, fill)| image[100 + 250 * index] = fill);
        let pair = Pair::on(side, &image, width, 0);
        pair.iterate(0.5, 0.125);
        let terms = reference::terms(&widened(&image), width, 0.125);
        let coefficients: Vec<f64> = terms.iter().map(|terms| terms[4]).collect();
        assert_close(&pair.contents(Pair::COEFFICIENT), &coefficients, TOLERANCE);
        let want = reference::step(&widened(&image), width, 0.5, 0.125);
        assert_each_close(&pair.contents(Pair::IMAGE), &want, TOLERANCE);
    }
}

fn the_pair_keeps_black_and_flat_areas_finite(side: Side) {
    for q0sqr in [0.3, 0.0, -1e-7, 1e12] {
        Pair::on(side, &sector(48), 48, 0).check(0.5, q0sqr);
        Pair::on(side, &[3.0; 25], 5, 0).check(0.5, q0sqr);
    }
}

fn the_pair_keeps_coefficients_in_range_among_denormals(side: Side) {
    let image: Vec<f32> = noise(13).take(200 * 200).map(|it| it * 8e-23).collect();
    for q0sqr in [0.05, 0.3, 1.0] {
        let pair = Pair::on(side, &image, 200, 0);
        pair.iterate(0.5, q0sqr);
        assert!(pair.contents(Pair::COEFFICIENT).iter().all(|it| (0.0..=1.0).contains(it)));
    }
}

fn the_pair_takes_any_mix_of_memory() {
    for first in 0..Memory::ALL.len() {
        let mixed = array::from_fn(|which| Memory::ALL[(first + which) % Memory::ALL.len()]);
        for memory in [mixed, [Memory::ALL[first]; 6]] {
            Pair::new(memory, &speckled(260 * 130, 14), 260, 0).check(0.5, 0.1);
        }
    }
}

fn the_pair_refuses_bad_arguments() {
    let image = speckled(12, 15);
    let pair = Pair::on(Side::Cpu, &image, 4, 0);
    let [e, w, n, s, j, c] = pair.pointers();
    for (north, cols, rows, q0sqr, cause) in [
        (ptr::null_mut(), 4, 3, 0.1, "N_C is null"),
        (j, 4, 3, 0.1, "overlaps"),
        (n, 0, 3, 0.1, "cols is 0"),
        (n, 4, -3, 0.1, "rows is -3"),
        (n, i32::MAX, i32::MAX, 0.1, "too large"),
        (n, 4, 3, f32::NAN, "q0sqr is NaN"),
    ] {
        // SAFETY: each call is refused before any pixel is touched.
        unsafe {
            srad_cuda_1(e, w, north, s, j, c, cols, rows, q0sqr, 16);
            assert_refused(cause);
            srad_cuda_2(e, w, north, s, j, c, cols, rows, 0.5, q0sqr, 16);
            assert_refused(cause);
        }
    }
    // SAFETY: as above.
    unsafe { srad_cuda_2(e, w, n, s, j, c, 4, 3, f32::INFINITY, 0.1, 16) };
    assert_refused("lambda is inf");
    assert_eq!(pair.contents(Pair::IMAGE), image);
    assert_eq!(pair.contents(0), [UNTOUCHED; 12]);
}

//! Non-local total variation.

use recore::ffi::common::recore_status::{self, RECORE_CANCELLED};
use recore::ffi::nonlocal::{recore_nltv_denoise, recore_nltv_options as Options};
use testkit::reference::energy::squared_distance;
use testkit::reference::nonlocal::{self as reference, Neighbour, Point, points};
use testkit::{
    Side, assert_close, assert_ok, assert_refused, assert_threads_change_nothing, cancel_beyond,
    for_all, noise,
};

use crate::patch::Selection;
use crate::tables::{Lists, Tables, image};

const TOLERANCE: f64 = 5e-6;
const UNTOUCHED: f32 = -7.0;

/// Neighbours up to `reach` away along each axis. Some places are left empty.
fn graph(sides: Point, count: usize, reach: i64) -> Lists {
    let mut noise = noise(2);
    let mut neighbour = |own: Point| {
        let mut draw = || noise.next().unwrap();
        let at = [0, 1, 2].map(|axis| {
            let step = (draw() * (2 * reach + 1) as f32) as i64 - reach;
            (own[axis] + step).clamp(0, sides[axis] - 1)
        });
        if draw() < 0.1 { Neighbour::default() } else { Neighbour { at, weight: draw() } }
    };
    points(sides).map(|own| (0..count).map(|_| neighbour(own)).collect()).collect()
}

fn options(lambda: f32, iterations: i64) -> Options {
    Options { lambda, iterations, ..Options::default() }
}

fn call(
    side: Side,
    [input, output]: [*mut f32; 2],
    [width, height, depth]: Point,
    lists: &Lists,
    options: &Options,
) -> recore_status {
    let tables = Tables::new(side, if depth > 1 { 3 } else { 2 }, lists);
    let ([x, y, z], weights, count) =
        (tables.coordinates(), tables.weights.ptr(), tables.count as i64);
    // SAFETY: each test passes arrays of these sizes.
    unsafe {
        recore_nltv_denoise(input, output, x, y, z, weights, width, height, depth, count, options)
    }
}

fn attempt(
    side: Side,
    sides: Point,
    lists: &Lists,
    options: &Options,
) -> (recore_status, Vec<f32>) {
    let (input, output) = (side.array(&image(sides)), side.array(&vec![UNTOUCHED; lists.len()]));
    (call(side, [input.ptr(), output.ptr()], sides, lists, options), output.to_vec())
}

fn denoised(side: Side, sides: Point, lists: &Lists, options: &Options) -> Vec<f32> {
    let (status, output) = attempt(side, sides, lists, options);
    assert_ok(status);
    output
}

#[track_caller]
fn check(side: Side, sides: Point, lists: &Lists, lambda: f32, iterations: usize) {
    let want = reference::denoise(&image(sides), sides, lists, lambda.into(), iterations);
    assert_close(
        &denoised(side, sides, lists, &options(lambda, iterations as i64)),
        &want,
        TOLERANCE,
    );
}

pub fn any_graph_is_denoised_as_by_the_reference(side: Side) {
    let cases = ([1..40_i64, 1..30, 1..4], 1..20_usize, 0.01..0.3_f32, 1..6_usize);
    for_all(24, cases, |(sides, count, lambda, iterations)| {
        check(side, sides, &graph(sides, count, 3), lambda, iterations);
    });
}

/// Large enough for several sweeps at once, unless neighbours lie anywhere.
pub fn sweeps_keep_the_order_of_memory(side: Side) {
    for (sides, reach) in [([310, 290, 1], 7), ([310, 290, 1], 300), ([70, 61, 25], 2)] {
        check(side, sides, &graph(sides, 5, reach), 0.04, 4);
    }
}

pub fn no_sweeps_give_the_input(side: Side) {
    let sides = [17, 12, 1];
    for options in [options(0.0, 3), options(0.04, 0)] {
        assert_eq!(denoised(side, sides, &graph(sides, 4, 3), &options), image(sides));
    }
}

pub fn the_output_may_overlap_the_input(side: Side) {
    let (sides, options) = ([17, 12, 1], Options::default());
    let (lists, both) = (graph(sides, 4, 3), side.array(&image(sides)));
    assert_ok(call(side, [both.ptr(); 2], sides, &lists, &options));
    assert_eq!(both.to_vec(), denoised(side, sides, &lists, &options));
}

pub fn bad_tables_are_refused_by_position(side: Side) {
    let sides = [6, 5, 4];
    for (at, weight, cause) in [
        ([6, 0, 0], 0.5, "x[127] is 6, outside the image: width is 6"),
        ([0, 5, 0], 0.0, "y[127] is 5"),
        ([0, 0, 65535], 0.5, "z[127] is 65535"),
        ([0, 0, 0], -0.5, "weights[127] is -0.5"),
        ([0, 0, 0], f32::NAN, "weights[127] is NaN"),
        ([0, 0, 0], f32::INFINITY, "weights[127] is inf"),
    ] {
        let mut lists = graph(sides, 3, 2);
        lists[7][1] = Neighbour { at, weight };
        assert_eq!(attempt(side, sides, &lists, &Options::default()).1, [UNTOUCHED; 120]);
        assert_refused(cause);
    }
}

pub fn cancelled_sweeps_leave_the_output_untouched(side: Side) {
    let options = Options { progress: cancel_beyond(0.0), ..options(0.04, i32::MAX.into()) };
    let outcome = attempt(side, [8, 8, 1], &graph([8, 8, 1], 3, 2), &options);
    assert_eq!(outcome, (RECORE_CANCELLED, vec![UNTOUCHED; 64]));
}

pub fn threads_change_no_sweep() {
    let sides = [400, 350, 1];
    let lists = graph(sides, 4, 7);
    assert_threads_change_nothing(|| denoised(Side::Cpu, sides, &lists, &options(0.04, 6)));
}

pub fn the_defaults_remove_noise() {
    let sides = [64, 48, 1];
    let clean: Vec<f32> = points(sides).map(|[x, y, _]| ((x + y) / 9 % 3) as f32 * 0.4).collect();
    let noisy: Vec<f32> =
        clean.iter().zip(noise(3)).map(|(it, noise)| it + (noise - 0.5) * 0.17).collect();
    let (lists, mut image) = (Selection::new(Side::Cpu, sides, 15).run(&noisy), noisy.clone());
    assert_ok(call(Side::Cpu, [image.as_mut_ptr(); 2], sides, &lists, &Options::default()));
    let [before, after] = [noisy, image].map(|image| squared_distance(&image, &clean));
    assert!(after < before / 3.0, "from {before} to {after}");
}

//! Calls `recore_tv_denoise` the way a test wants to.

use std::ptr;

use recore::ffi::common::recore_status;
use recore::ffi::tv::{recore_tv_denoise, recore_tv_options, recore_tv_report};
use testkit::denoisers::assert_same_reports;
use testkit::reference::tv::Problem;
use testkit::{Array, Side, assert_ok};

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub image: Vec<f32>,
    pub dual: Vec<f32>,
    pub lead: Vec<f32>,
    pub reports: Vec<recore_tv_report>,
}

pub fn options(side: Side, problem: &Problem) -> recore_tv_options {
    recore_tv_options {
        placement: side.placement(),
        lambda: problem.lambda,
        tolerance: problem.tolerance,
        iterations: problem.iterations as i64,
        anisotropic: problem.anisotropic.into(),
        nonnegative: problem.nonnegative.into(),
        step_divisor: problem.step_divisor.into(),
        ..Default::default()
    }
}

/// Without reports, and whatever comes of it.
pub fn attempt(
    input: &Array<f32>,
    output: &Array<f32>,
    problem: &Problem,
    options: &recore_tv_options,
) -> recore_status {
    let [width, height, depth] = problem.shape.map(|side| side as i64);
    // SAFETY: the tests make their arrays for the problem and the options.
    unsafe {
        recore_tv_denoise(input.ptr(), output.ptr(), width, height, depth, options, ptr::null_mut())
    }
}

/// The image alone, which takes the paths that keep no state.
pub fn image(side: Side, problem: &Problem, input: &[f32]) -> Vec<f32> {
    let output = side.array(&vec![f32::NAN; input.len()]);
    assert_ok(attempt(&side.array(input), &output, problem, &options(side, problem)));
    side.assert_ran();
    output.to_vec()
}

/// Everything that a call can give, for as many images as `input` holds.
pub fn run(
    side: Side,
    problem: &Problem,
    input: &[f32],
    adjust: impl FnOnce(&mut recore_tv_options),
) -> Outcome {
    let blank = |each: usize| side.array(&vec![f32::NAN; each * input.len()]);
    let (output, dual, lead) = (blank(1), blank(problem.rank()), blank(problem.rank()));
    let mut reports = vec![recore_tv_report::default(); input.len() / problem.pixels()];
    let mut options = recore_tv_options {
        batch: reports.len() as i64,
        final_dual: dual.ptr(),
        final_lead: lead.ptr(),
        ..options(side, problem)
    };
    adjust(&mut options);
    let (input, [width, height, depth]) =
        (side.array(input), problem.shape.map(|side| side as i64));
    // SAFETY: every array was made above for this shape and batch.
    assert_ok(unsafe {
        let reports = reports.as_mut_ptr();
        recore_tv_denoise(input.ptr(), output.ptr(), width, height, depth, &options, reports)
    });
    side.assert_ran();
    Outcome { image: output.to_vec(), dual: dual.to_vec(), lead: lead.to_vec(), reports }
}

#[track_caller]
pub fn assert_same(got: &Outcome, want: &Outcome) {
    testkit::assert_close(&got.image, &want.image, 0.0);
    testkit::assert_close(&got.dual, &want.dual, 0.0);
    testkit::assert_close(&got.lead, &want.lead, 0.0);
    assert_same_reports(&got.reports, &want.reports);
}

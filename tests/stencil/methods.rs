//! Each method's arithmetic and stop rule.

use proptest::prelude::*;
use proptest::sample::select;
use recore::ffi::library::recore_set_num_threads;
use recore::ffi::stencil::recore_report;
use recore::ffi::{diff4::*, dtv::*, llt::*, ndf::*, pd::*, rof::*, sb::*, tgv::*};
use testkit::denoisers::{Denoiser, Outcome, Pixels, Run};
use testkit::reference::stencil::widened;
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_close, assert_refused, for_all};

const TOLERANCE: f64 = 2e-5;
/// One of each rank, large enough for several tiles.
pub const USUAL: [[usize; 3]; 2] = [[300, 41, 1], [41, 44, 23]];

fn shapes() -> impl Strategy<Value = [usize; 3]> {
    let side = |most: usize| prop_oneof![1 => 1..4_usize, 3 => 1..most];
    prop_oneof![(side(330), side(70), Just(1)), (side(70), side(45), side(20))].prop_map(Into::into)
}

/// A rough method may be off by a few times what its reference is on an input that is rounded
/// differently.
#[track_caller]
fn assert_right(method: Denoiser, run: &Run, input: &[f32]) {
    let (got, want) = (method.run(run, input).image, method.solve(run, input).image);
    if !method.is_rough() {
        return assert_close(&got, &want, TOLERANCE);
    }
    let nudged =
        input.iter().zip(testkit::noise(3)).map(|(value, noise)| value + (noise - 0.5) * 1e-6);
    let other = method.solve(run, &nudged.collect::<Vec<_>>()).image;
    let mean_error = |image: &[f64]| {
        image.iter().zip(&want).map(|(a, b)| (a - b).abs()).sum::<f64>() / want.len() as f64
    };
    let (error, allowed) = (mean_error(&widened(&got)), 3.0 * mean_error(&other));
    assert!(
        error <= allowed,
        "{method:?} is off by {error:e} on average, and may be by {allowed:e}"
    );
    assert_close(&got, &want, 1e-3);
}

/// Every method, on both usual shapes.
pub fn usual_runs(side: Side, iterations: usize) -> impl Iterator<Item = (Denoiser, Run)> {
    let on_both = move |method| USUAL.map(|shape| (method, Run::new(side, shape, iterations)));
    Denoiser::all().into_iter().flat_map(on_both)
}

pub fn each_method_matches_its_reference(side: Side) {
    for method in Denoiser::all() {
        for_all(8, (Just(method), shapes(), 1..24_usize), |(method, shape, iterations)| {
            let (run, input) = (Run::new(side, shape, iterations), noisy_bands(shape, 1));
            assert_right(method, &run, &input);
        });
    }
}

/// The CPU has a loop of its own for the inside of wide rows.
pub fn wide_rows_match_the_references() {
    for width in [191, 192, 193, 208, 209] {
        for shape in [[width, 6, 1], [width, 2, 4], [width, 5, 4]] {
            let (run, input) = (Run::new(Side::Cpu, shape, 7), noisy_bands(shape, 1));
            Denoiser::all().into_iter().for_each(|method| assert_right(method, &run, &input));
        }
    }
}

/// A tolerance midway between the changes at a run's third and fourth checks.
pub fn tolerance_met_early(method: Denoiser, run: &Run, input: &[f32]) -> f32 {
    let [third, fourth] = [11, 16].map(|iterations| {
        let trial = Run { iterations, tolerance: 1e-30, batch: 1, ..*run };
        method.run(&trial, &input[..run.pixels()]).reports[0].change
    });
    (third * fourth).sqrt()
}

pub fn each_method_stops_where_its_reference_does(side: Side) {
    for (method, run) in usual_runs(side, 200) {
        let input = noisy_bands(run.shape, 1);
        let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
        let (Outcome { reports, .. }, want) =
            (method.run(&run, &input), method.solve(&run, &input));
        assert!(want.stopped && !want.is_a_close_call(run.tolerance), "{method:?}");
        assert_eq!((reports[0].iterations as usize, reports[0].stopped), (want.iterations, 1));
        let change = want.changes[want.changes.len() - 1];
        assert_close(&[reports[0].change], &[change], 0.01 * change);
        assert_right(method, &run, &input);
    }
}

pub fn ndf_matches_the_reference_with_each_penalty(side: Side) {
    let cases = (1..=5_i64, select(&[0.0, 0.1, 0.3]), shapes());
    for_all(30, cases, |(penalty, sigma, shape)| {
        let options = recore_ndf_options { penalty, sigma, lambda: 0.2, ..Default::default() };
        // The truncated fluxes jump, so that rounding could decide in a longer run.
        let run = Run::new(side, shape, if penalty > 3 { 1 } else { 9 });
        let (method, input) = (Denoiser::Ndf(options), noisy_bands(shape, 1));
        assert_right(method, &run, &input);
    });
}

pub fn the_unit_changes_neither_the_result_nor_the_stop(side: Side) {
    for (method, run) in usual_runs(side, 200) {
        let input = noisy_bands(run.shape, 1);
        let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
        let want = method.run(&run, &input);
        for unit in [1e-30, 1e-20, 1e-9, 65535.0, 1e20, 1e30] {
            let scaled: Vec<f32> = input.iter().map(|value| value * unit).collect();
            let Some(twin) = method.scaled(unit) else { break };
            let Outcome { image, reports } = twin.run(&Run { guide_unit: unit, ..run }, &scaled);
            assert_eq!(reports[0].iterations, want.reports[0].iterations, "{method:?} in {unit:e}");
            assert_close(&[reports[0].change / want.reports[0].change], &[1.0], 1e-3);
            assert_close(
                &image.iter().map(|it| it / unit).collect::<Vec<_>>(),
                &want.image,
                TOLERANCE,
            );
        }
    }
}

/// The change too, so that where a run stops cannot vary.
pub fn every_run_gives_the_same_bits(side: Side) {
    for (method, shape) in
        Denoiser::all().into_iter().flat_map(|it| [(it, [900, 700, 1]), (it, [90, 80, 70])])
    {
        let (run, input) =
            (Run { tolerance: 1e-12, ..Run::new(side, shape, 16) }, noisy_bands(shape, 1));
        let first = method.run(&run, &input);
        assert!(first.reports[0].change > 0.0);
        assert!((0..4).all(|_| method.run(&run, &input) == first), "{method:?}");
    }
}

pub fn a_batch_equals_its_images_alone(side: Side) {
    for (method, run) in usual_runs(side, 60) {
        // Brighter and brighter, so that they stop at different times.
        let images = [0.0, 1.0, 30.0]
            .map(|level| noisy_bands(run.shape, 1).iter().map(|it| it + level).collect::<Vec<_>>());
        let run = Run { tolerance: tolerance_met_early(method, &run, &images[0]) / 3.0, ..run };
        let alone = images.each_ref().map(|image| method.run(&run, image));
        assert!(alone[0].reports[0].iterations > alone[2].reports[0].iterations, "{method:?}");
        let want = Outcome {
            image: alone.iter().flat_map(|it| it.image.clone()).collect(),
            reports: alone.iter().map(|it| it.reports[0]).collect(),
        };
        method.run(&Run { batch: 3, ..run }, &images.concat()).assert_same(&want);
    }
}

pub fn no_iterations_copy_the_input(side: Side) {
    for (method, run) in usual_runs(side, 0) {
        let image = noisy_bands(run.shape, 1);
        let got = method.run(&Run { tolerance: 1e-3, ..run }, &image);
        assert_eq!(got, Outcome { image, reports: vec![Default::default()] }, "{method:?}");
    }
}

pub fn other_options_match_the_references(side: Side) {
    use Denoiser::*;
    for method in [
        Pd(recore_pd_options { nonnegative: 1, lipschitz: 20.0, ..Default::default() }),
        Sb(recore_sb_options { anisotropic: 1, ..Default::default() }),
        Tgv(recore_tgv_options { lambda: 0.3, alpha1: 0.2, alpha0: 0.02, ..Default::default() }),
        Tgv(recore_tgv_options { alpha0: 0.0, ..Default::default() }),
        Tgv(recore_tgv_options { lambda: 0.0, ..Default::default() }),
        Diff4(recore_diff4_options { sigma: 0.0, ..Default::default() }),
        Dtv(recore_dtv_options { anisotropic: 1, nonnegative: 1, ..Default::default() }),
        Dtv(recore_dtv_options { eta: 0.0, ..Default::default() }),
    ] {
        for shape in [[37, 21, 1], [19, 9, 11]] {
            let (run, mut input) = (Run::new(side, shape, 13), noisy_bands(shape, 1));
            // Where nothing varies, a careless formula divides 0 by 0.
            input[..4 * shape[0]].fill(0.5);
            assert_right(method, &run, &input);
        }
    }
}

pub fn a_side_may_be_one_pixel(side: Side) {
    for shape in [[1, 1, 1], [1, 70, 1], [70, 1, 1], [12, 1, 9], [1, 14, 23], [1, 1, 2]] {
        for method in Denoiser::all() {
            let (run, input) = (Run::new(side, shape, 7), noisy_bands(shape, 1));
            assert_right(method, &run, &input);
        }
    }
}

/// A run that ends on a check cannot know, as it writes, whether that check will stop it.
pub fn the_last_iteration_may_be_the_one_that_stops(side: Side) {
    for (method, run) in
        usual_runs(side, 200).filter(|(method, _)| matches!(method, Denoiser::Pd(_)))
    {
        let input = noisy_bands(run.shape, 1);
        let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
        let stop = method.solve(&run, &input).iterations;
        for run in [stop - 5, stop, stop + 1].map(|iterations| Run { iterations, ..run }) {
            assert_right(method, &run, &input);
        }
    }
}

pub fn a_black_image_stops_with_no_change(side: Side) {
    for (method, run) in usual_runs(side, 50) {
        let image = vec![0.0; run.pixels()];
        let reports = vec![recore_report { iterations: 16, change: 0.0, stopped: 1 }];
        assert_eq!(
            method.run(&Run { tolerance: 1e-4, ..run }, &image),
            Outcome { image, reports },
            "{method:?}"
        );
    }
}

pub fn no_weight_gives_the_input_and_no_iterations(side: Side) {
    use Denoiser::*;
    let (run, input) = (Run::new(side, USUAL[0], 9), noisy_bands(USUAL[0], 1));
    for (method, floor) in [
        (Pd(recore_pd_options { lambda: 0.0, ..Default::default() }), f32::MIN),
        (Pd(recore_pd_options { lambda: 0.0, nonnegative: 1, ..Default::default() }), 0.0),
        (Sb(recore_sb_options { lambda: 0.0, ..Default::default() }), f32::MIN),
        (Dtv(recore_dtv_options { lambda: 0.0, nonnegative: 1, ..Default::default() }), 0.0),
    ] {
        let image = input.iter().map(|value| value.max(floor)).collect();
        assert_eq!(
            method.run(&run, &input),
            Outcome { image, reports: vec![Default::default()] },
            "{method:?}"
        );
    }
}

pub fn the_defaults_halve_a_little_noise() {
    for shape @ [width, _, _] in [[90, 80, 1], [30, 24, 20]] {
        let clean = |at: usize| if at % width < width / 2 { 0.2 } else { 0.7 };
        let pixels = testkit::noise(1).take(shape.iter().product()).enumerate();
        let noisy: Vec<f32> = pixels.map(|(at, noise)| clean(at) + (noise - 0.5) * 0.17).collect();
        let error = |image: &[f32]| {
            image.iter().enumerate().map(|(at, it)| (it - clean(at)).powi(2)).sum::<f32>().sqrt()
        };
        for method in Denoiser::defaults() {
            // A reference without edges.
            let run =
                Run { guide_unit: 0.0, ..Run::new(Side::Cpu, shape, method.default_iterations()) };
            let left = error(&method.run(&run, &noisy).image) / error(&noisy);
            assert!(left < 0.5, "{method:?} leaves {left} of the noise in {shape:?}");
        }
    }
}

pub fn bad_parameters_are_refused() {
    use Denoiser::*;
    let (run, input) = (Run::new(Side::Cpu, [4, 5, 1], 3), &Side::Cpu.array(&[7.0; 20]));
    for (cause, method) in [
        ("penalty", Ndf(recore_ndf_options { penalty: 0, ..Default::default() })),
        ("penalty", Ndf(recore_ndf_options { penalty: 6, ..Default::default() })),
        ("lambda", Ndf(recore_ndf_options { lambda: -1.0, ..Default::default() })),
        ("sigma", Diff4(recore_diff4_options { sigma: f32::NAN, ..Default::default() })),
        ("time_step", Rof(recore_rof_options { time_step: f32::INFINITY, ..Default::default() })),
        ("lambda_llt", Llt(recore_llt_options { lambda_llt: -1.0, ..Default::default() })),
        ("lipschitz", Pd(recore_pd_options { lipschitz: 0.0, ..Default::default() })),
        ("lipschitz", Tgv(recore_tgv_options { lipschitz: 0.0, ..Default::default() })),
        ("lambda", Sb(recore_sb_options { lambda: f32::NAN, ..Default::default() })),
        ("reference is null", Dtv(Default::default())),
    ] {
        method.call_as_is(&run, Pixels::Arrays { input, output: input }, &mut []);
        assert_refused(cause);
        assert_eq!(input.to_vec(), [7.0; 20]);
    }
}

pub fn threads_that_cut_both_axes_change_no_bit() {
    testkit::process::forked(|| {
        let on_both = |method| [(method, [40, 130, 110]), (method, [200, 70, 66])];
        for (method, shape) in Denoiser::defaults().into_iter().flat_map(on_both) {
            let (run, input) = (Run::new(Side::Cpu, shape, 12), noisy_bands(shape, 1));
            for run in [run, Run { tolerance: 1e-30, ..run }] {
                let [one, others @ ..] = [1, 6, 16].map(|threads| {
                    testkit::assert_ok(recore_set_num_threads(threads));
                    method.run(&run, &input)
                });
                others.iter().for_each(|outcome| outcome.assert_same(&one));
            }
        }
    });
}

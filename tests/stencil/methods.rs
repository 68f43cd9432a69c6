//! Each method's arithmetic and stop rule.

use proptest::prelude::*;
use proptest::sample::select;
use recore::ffi::ndf::recore_ndf_options;
use testkit::denoisers::{Denoiser, Outcome, Run};
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_close, for_all};

const TOLERANCE: f64 = 2e-5;
/// One of each rank, large enough for several tiles.
pub const USUAL: [[usize; 3]; 2] = [[300, 41, 1], [41, 44, 23]];

fn shapes() -> impl Strategy<Value = [usize; 3]> {
    let side = |most: usize| prop_oneof![1 => 1..4_usize, 3 => 1..most];
    prop_oneof![(side(330), side(70), Just(1)), (side(70), side(45), side(20))].prop_map(Into::into)
}

/// Every method, on both usual shapes.
pub fn usual_runs(side: Side, iterations: usize) -> impl Iterator<Item = (Denoiser, Run)> {
    let on_both = move |method| USUAL.map(|shape| (method, Run::new(side, shape, iterations)));
    Denoiser::all().into_iter().flat_map(on_both)
}

pub fn each_method_matches_its_reference(side: Side) {
    for method in Denoiser::all() {
        for_all(12, (Just(method), shapes(), 1..24_usize), |(method, shape, iterations)| {
            let (run, input) = (Run::new(side, shape, iterations), noisy_bands(shape, 1));
            assert_close(
                &method.run(&run, &input).image,
                &method.solve(&run, &input).image,
                TOLERANCE,
            );
        });
    }
}

/// A tolerance that a run meets at about its fourth check.
pub fn tolerance_met_early(method: Denoiser, run: &Run, input: &[f32]) -> f32 {
    let trial = Run { iterations: 16, tolerance: 1e-30, batch: 1, ..*run };
    1.03 * method.run(&trial, &input[..run.pixels()]).reports[0].change
}

pub fn each_method_stops_where_its_reference_does(side: Side) {
    for (method, run) in usual_runs(side, 200) {
        let input = noisy_bands(run.shape, 1);
        let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
        let (Outcome { image, reports }, want) =
            (method.run(&run, &input), method.solve(&run, &input));
        assert!(want.stopped && !want.is_a_close_call(run.tolerance), "{method:?}");
        assert_eq!((reports[0].iterations as usize, reports[0].stopped), (want.iterations, 1));
        let change = want.changes[want.changes.len() - 1];
        assert_close(&[reports[0].change], &[change], 0.01 * change);
        assert_close(&image, &want.image, TOLERANCE);
    }
}

pub fn ndf_matches_the_reference_with_each_penalty(side: Side) {
    let cases = (1..=5_i64, select(&[0.0, 0.1, 0.3]), shapes());
    for_all(30, cases, |(penalty, sigma, shape)| {
        let options = recore_ndf_options { penalty, sigma, lambda: 0.2, ..Default::default() };
        // The truncated fluxes jump, so that rounding could decide in a longer run.
        let run = Run::new(side, shape, if penalty > 3 { 1 } else { 9 });
        let (method, input) = (Denoiser::Ndf(options), noisy_bands(shape, 1));
        assert_close(&method.run(&run, &input).image, &method.solve(&run, &input).image, TOLERANCE);
    });
}

pub fn the_unit_changes_neither_the_result_nor_the_stop(side: Side) {
    for (method, run) in usual_runs(side, 200) {
        let input = noisy_bands(run.shape, 1);
        let run = Run { tolerance: tolerance_met_early(method, &run, &input), ..run };
        let want = method.run(&run, &input);
        for unit in [1e-30, 1e-20, 1e-9, 65535.0, 1e20, 1e30] {
            let scaled: Vec<f32> = input.iter().map(|value| value * unit).collect();
            let Outcome { image, reports } = method.scaled(unit).run(&run, &scaled);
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

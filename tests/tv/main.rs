//! TV denoising on both back ends, against the plain reference and the original's own results.

mod call;

use std::ffi::c_void;
use std::ptr;

use call::{Outcome, assert_same, attempt, image, options, run};
use proptest::prelude::*;
use recore::ffi::common::{recore_progress, recore_status};
use recore::ffi::legacy::ccpi::TV_FGP_GPU_main;
use recore::ffi::library::recore_set_num_threads;
use recore::ffi::tv::recore_tv_options;
use testkit::device::Stream;
use testkit::reference::tv::{Problem, noisy_bands};
use testkit::{Array, Memory, Side, assert_close, assert_ok, assert_refused, for_all};

testkit::tests! {
    every_side: [
        matches_the_reference,
        matches_the_reference_at_tile_edges,
        stops_where_the_reference_does,
        a_batch_equals_its_images_alone,
        starts_warm_like_the_reference,
        a_warm_start_is_closer_to_the_answer,
        resumes_exactly,
        works_in_place,
        copies_when_there_is_nothing_to_do,
        a_black_image_stops_with_no_change,
        scales_with_the_image,
        nan_spreads_one_pixel_an_iteration,
        cancelling_keeps_the_input,
    ],
    once: [fields_pass_through_the_cpu_s_window_unchanged, matches_the_original, ignores_the_thread_count, refuses_bad_options],
    gpu_only: [
        fields_pass_through_the_window_unchanged,
        a_limit_splits_a_batch,
        device_data_past_the_limit_is_refused,
        a_crowd_of_images_equals_each_alone,
        large_images_get_the_cpu_result,
        takes_any_memory_and_stream,
    ],
}

const TOLERANCE: f64 = 2e-5;

/// Mostly plain shapes, but also those that make a back end turn its axes.
fn shapes() -> impl Strategy<Value = [usize; 3]> {
    let side = |most: usize| prop_oneof![1 => 1..4_usize, 4 => 1..most];
    prop_oneof![(side(330), side(130), Just(1)), (side(60), side(75), side(40))]
        .prop_map(Into::into)
}

fn problems() -> impl Strategy<Value = (Problem, u64)> {
    let choices = (shapes(), 1..48_usize, any::<[bool; 3]>(), any::<u64>());
    choices.prop_map(|(shape, iterations, [anisotropic, nonnegative, long_step], seed)| {
        let step_divisor = if long_step { 12 } else { 26 };
        (
            Problem { anisotropic, nonnegative, step_divisor, ..Problem::new(shape, iterations) },
            seed,
        )
    })
}

/// One of each rank, large enough for several tiles.
fn usual(iterations: usize) -> [Problem; 2] {
    [[150, 70, 1], [41, 44, 33]].map(|shape| Problem::new(shape, iterations))
}

fn matches_the_reference(side: Side) {
    for_all(24, problems(), |(problem, seed)| {
        let input = noisy_bands(problem.shape, seed);
        assert_close(
            &image(side, &problem, &input),
            &problem.solve(&input, None).0.image,
            TOLERANCE,
        );
    });
}

fn matches_the_reference_at_tile_edges(side: Side) {
    let flat = [1, 16, 32, 127, 128, 129, 224, 225].map(|width| [width, 31, 1]);
    let deep = [[32, 40, 2], [33, 41, 32], [54, 32, 33], [55, 71, 32], [1, 1, 2], [3000, 2, 2]];
    for shape in flat.into_iter().chain(deep).chain([[1, 1, 1], [2, 9000, 1], [33, 9000, 1]]) {
        let (problem, input) = (Problem::new(shape, 17), noisy_bands(shape, 1));
        assert_close(
            &image(side, &problem, &input),
            &problem.solve(&input, None).0.image,
            TOLERANCE,
        );
    }
}

fn stops_where_the_reference_does(side: Side) {
    let lengths = prop_oneof![1..30_usize, Just(500)];
    for_all(
        12,
        (problems(), lengths, 1e-3..6e-3_f32),
        |((problem, seed), iterations, tolerance)| {
            let problem = Problem { iterations, tolerance, ..problem };
            let input = noisy_bands(problem.shape, seed);
            let (want, dual) = problem.solve(&input, None);
            if want.is_a_close_call(tolerance) {
                return;
            }
            let got = run(side, &problem, &input, |_| {});
            let report = got.reports[0];
            assert_eq!(
                (report.iterations as usize, report.stopped == 1),
                (want.iterations, want.stopped)
            );
            let change = want.changes[want.changes.len() - 1];
            assert_close(&[report.change], &[change], 0.02 * change + 1e-7);
            assert_close(&got.image, &want.image, TOLERANCE);
            assert_close(&got.dual, &dual, 1e-3);
        },
    );
}

/// Brighter and brighter images, which stop at different times.
fn batch(problem: &Problem) -> Vec<f32> {
    let image = |index: u64| {
        let level = 3.0_f32.powi(index as i32) - 1.0;
        noisy_bands(problem.shape, index).into_iter().map(move |value| value + level)
    };
    (0..5).flat_map(image).collect()
}

fn a_batch_equals_its_images_alone(side: Side) {
    for shape in [[40, 21, 1], [9, 10, 11]] {
        let problem = Problem { tolerance: 2e-6, ..Problem::new(shape, 420) };
        let input = batch(&problem);
        let alone: Vec<Outcome> = input
            .chunks(problem.pixels())
            .map(|image| run(side, &problem, image, |_| {}))
            .collect();
        let joined =
            |part: fn(&Outcome) -> &Vec<f32>| alone.iter().flat_map(part).copied().collect();
        let want = Outcome {
            image: joined(|it| &it.image),
            dual: joined(|it| &it.dual),
            lead: joined(|it| &it.lead),
            reports: alone.iter().map(|it| it.reports[0]).collect(),
        };
        assert!(want.reports[0].iterations > want.reports[4].iterations, "{:?}", want.reports);
        assert_same(&run(side, &problem, &input, |_| {}), &want);
    }
}

fn starts_warm_like_the_reference(side: Side) {
    for_all(8, problems(), |(problem, seed)| {
        let input = noisy_bands(problem.shape, seed);
        // Not zero at the far edges, as a field of the caller's own may not be.
        let field = testkit::noise(seed).map(|value| value - 0.5);
        let dual: Vec<f32> = field.take(problem.rank() * input.len()).collect();
        let given = side.array(&dual);
        let got = run(side, &problem, &input, |options| options.initial_dual = given.ptr());
        let (want, dual) = problem.solve(&input, Some(&dual));
        assert_close(&got.image, &want.image, TOLERANCE);
        assert_close(&got.dual, &dual, 1e-3);
    });
}

fn a_warm_start_is_closer_to_the_answer(side: Side) {
    let (long, short) = (Problem::new([60, 50, 1], 300), Problem::new([60, 50, 1], 10));
    let first = noisy_bands(long.shape, 1);
    let second: Vec<f32> =
        first.iter().zip(testkit::noise(2)).map(|(a, b)| a + b / 500.0).collect();
    let answer = image(side, &long, &second);
    let distance =
        |image: &[f32]| image.iter().zip(&answer).map(|(a, b)| (a - b).abs()).sum::<f32>();
    let dual = side.array(&run(side, &long, &first, |_| {}).dual);
    let warm = run(side, &short, &second, |options| options.initial_dual = dual.ptr());
    assert!(distance(&warm.image) < distance(&image(side, &short, &second)) / 10.0);
}

fn resumes_exactly(side: Side) {
    for_all(8, (problems(), 1..25_usize), |((first, seed), more)| {
        let input = noisy_bands(first.shape, seed);
        let want =
            run(side, &Problem { iterations: first.iterations + more, ..first }, &input, |_| {});
        let paused = run(side, &first, &input, |_| {});
        let (dual, lead) = (side.array(&paused.dual), side.array(&paused.lead));
        let got = run(side, &Problem { iterations: more, ..first }, &input, |options| {
            (options.initial_dual, options.final_dual) = (dual.ptr(), dual.ptr());
            (options.initial_lead, options.final_lead) = (lead.ptr(), lead.ptr());
            options.iterations_done = first.iterations as i64;
        });
        assert_close(&got.image, &want.image, 0.0);
        assert_close(&dual.to_vec(), &want.dual, 0.0);
        assert_close(&lead.to_vec(), &want.lead, 0.0);
    });
}

fn works_in_place(side: Side) {
    for problem in usual(60).map(|problem| Problem { tolerance: 4e-3, ..problem }) {
        let input = noisy_bands(problem.shape, 1);
        let array = side.array(&input);
        assert_ok(attempt(&array, &array, &problem, &options(side, &problem)));
        assert_close(&array.to_vec(), &image(side, &problem, &input), 0.0);
    }
}

fn copies_when_there_is_nothing_to_do(side: Side) {
    for problem in usual(0).into_iter().chain(usual(9).map(|it| Problem { lambda: 0.0, ..it })) {
        let input = noisy_bands(problem.shape, 1);
        let got = run(side, &Problem { tolerance: 1e-4, ..problem }, &input, |_| {});
        assert_close(&got.image, &input, 0.0);
        assert_eq!(got.reports, [Default::default()]);
        let clamped: Vec<f32> = input.iter().map(|value| value.max(0.0)).collect();
        assert_close(
            &image(side, &Problem { nonnegative: true, ..problem }, &input),
            &clamped,
            0.0,
        );
    }
}

fn a_black_image_stops_with_no_change(side: Side) {
    for problem in usual(50).map(|problem| Problem { tolerance: 1e-4, ..problem }) {
        let black = vec![0.0; problem.pixels()];
        let Outcome { image, reports, .. } = run(side, &problem, &black, |_| {});
        assert_close(&image, &black, 0.0);
        assert_eq!((reports[0].iterations, reports[0].change, reports[0].stopped), (16, 0.0, 1));
    }
}

fn scales_with_the_image(side: Side) {
    let problem = Problem::new([50, 40, 1], 30);
    let input = noisy_bands(problem.shape, 1);
    let want = problem.solve(&input, None).0.image;
    for scale in [1e-20, 1e-6, 65535.0, 1e30] {
        let scaled: Vec<f32> = input.iter().map(|value| value * scale).collect();
        let got = image(side, &Problem { lambda: problem.lambda * scale, ..problem }, &scaled);
        assert_close(&got.iter().map(|value| value / scale).collect::<Vec<_>>(), &want, TOLERANCE);
    }
    assert_close(&image(side, &Problem { lambda: 1e-44, ..problem }, &input), &input, 1e-30);
}

fn nan_spreads_one_pixel_an_iteration(side: Side) {
    for problem in usual(7) {
        let ([width, height, depth], mut input) = (problem.shape, noisy_bands(problem.shape, 1));
        let clean = image(side, &problem, &input);
        let spot = [width / 2, height - 32, depth / 2];
        input[spot[0] + width * (spot[1] + height * spot[2])] = f32::NAN;
        for (at, (got, want)) in image(side, &problem, &input).into_iter().zip(clean).enumerate() {
            let place = [at % width, at / width % height, at / width / height];
            let is_near = (0..3).all(|axis| place[axis].abs_diff(spot[axis]) < problem.iterations);
            assert!(got == want || is_near, "{got} at {place:?}");
            assert!(got.is_nan() || place != spot);
        }
    }
}

fn cancelling_keeps_the_input(side: Side) {
    extern "C" fn cancel(_: f64, _: *mut c_void) -> i32 {
        1
    }
    let [problem, _] = usual(50);
    let input = noisy_bands(problem.shape, 1);
    let array = side.array(&input);
    let progress = recore_progress { callback: Some(cancel), user_data: ptr::null_mut() };
    let options = recore_tv_options { progress, ..options(side, &problem) };
    assert_eq!(attempt(&array, &array, &problem, &options), recore_status::RECORE_CANCELLED);
    assert_close(&array.to_vec(), &input, 0.0);
}

fn matches_the_original() {
    let lines = include_str!("original.txt").lines().filter(|line| !line.starts_with('#'));
    let numbers = |line: &str| line.split(' ').map(|word| word.parse().unwrap()).collect();
    let lines: Vec<Vec<f32>> = lines.map(numbers).collect();
    assert!(!lines.is_empty());
    for (case, side) in lines.chunks(4).flat_map(|case| Side::available().map(move |it| (case, it)))
    {
        let [arguments, input, want, want_info] = case else { panic!("a case is cut short") };
        let whole = |index: usize| arguments[index] as i32;
        let (input, output, mut info) = (side.array(input), side.array(input), [f32::NAN; 2]);
        // SAFETY: the fixture's arrays have the sides that it states.
        let status = unsafe {
            let (from, to, info) = (input.ptr(), output.ptr(), info.as_mut_ptr());
            let (lambda, epsil, [x, y, z]) = (arguments[0], arguments[2], [5, 6, 7].map(whole));
            TV_FGP_GPU_main(from, to, info, lambda, whole(1), epsil, whole(3), whole(4), x, y, z)
        };
        assert_eq!((status, info[0]), (0, want_info[0]));
        assert_close(&info[1..], &want_info[1..], 0.02 * f64::from(want_info[1]));
        assert_close(&output.to_vec(), want, TOLERANCE);
    }
}

fn ignores_the_thread_count() {
    for (shape, tolerance) in [([700, 410, 1], 0.0), ([700, 410, 1], 3e-3), ([300, 45, 90], 3e-3)] {
        let problem = Problem { tolerance, ..Problem::new(shape, 43) };
        let input = noisy_bands(shape, 1);
        let [one, others @ ..] = [1, 2, 3, 7].map(|threads| {
            assert_ok(recore_set_num_threads(threads));
            run(Side::Cpu, &problem, &input, |_| {})
        });
        assert_ok(recore_set_num_threads(0));
        assert_close(&one.image, &problem.solve(&input, None).0.image, TOLERANCE);
        assert!(others.iter().all(|outcome| *outcome == one), "{problem:?}");
    }
}

fn refuses_bad_options() {
    let problem = Problem::new([4, 5, 1], 10);
    let [input, output, field] = [0; 3].map(|_| Side::Cpu.array(&[7.0; 80]));
    let good = options(Side::Cpu, &problem);
    for (cause, options) in [
        ("lambda", recore_tv_options { lambda: -1.0, ..good }),
        ("lambda", recore_tv_options { lambda: f32::NAN, ..good }),
        ("lambda", recore_tv_options { lambda: f32::INFINITY, ..good }),
        ("tolerance", recore_tv_options { tolerance: f32::NAN, ..good }),
        ("iterations", recore_tv_options { iterations: -1, ..good }),
        ("iterations", recore_tv_options { iterations: i64::MAX, ..good }),
        ("batch", recore_tv_options { batch: 0, ..good }),
        ("too large", recore_tv_options { batch: i64::MAX, ..good }),
        ("step_divisor", recore_tv_options { step_divisor: 8, ..good }),
        ("device_memory_limit", recore_tv_options { device_memory_limit: -1, ..good }),
        ("initial_lead", recore_tv_options { initial_lead: field.ptr(), ..good }),
        ("resuming", recore_tv_options { iterations: 0, iterations_done: 3, ..good }),
        ("overlaps", recore_tv_options { final_dual: input.ptr(), ..good }),
        (
            "overlaps",
            recore_tv_options { final_dual: field.ptr(), final_lead: field.ptr(), ..good },
        ),
    ] {
        attempt(&input, &output, &problem, &options);
        assert_refused(cause);
        assert_eq!(output.to_vec(), [7.0; 80]);
    }
}

/// With a tolerance, even one that is never met, so small an image stays in one piece.
fn fields_pass_through_the_cpu_s_window_unchanged() {
    for shape in [[70, 9000, 1], [40, 12, 900]] {
        let (problem, input) = (Problem::new(shape, 23), noisy_bands(shape, 1));
        let dual: Vec<f32> = testkit::noise(2).take(problem.rank() * input.len()).collect();
        let [got, want] = [problem, Problem { tolerance: 1e-30, ..problem }]
            .map(|it| run(Side::Cpu, &it, &input, |options| options.initial_dual = dual.as_ptr()));
        assert_same(&Outcome { reports: want.reports.clone(), ..got }, &want);
    }
}

fn fields_pass_through_the_window_unchanged() {
    let side = Side::GpuFromHost;
    let shapes = prop_oneof![
        (1..140_usize, 500..700_usize, Just(1)),
        (1..40_usize, 1..40_usize, 200..260_usize)
    ];
    let tolerances = prop_oneof![Just(0.0), 2e-3..9e-3_f32];
    let cases = (shapes, 1..70_usize, tolerances, 5..11_usize, any::<bool>());
    for_all(16, cases, |(shape, iterations, tolerance, volumes, warm)| {
        let problem = Problem { tolerance, ..Problem::new(shape.into(), iterations) };
        let input = noisy_bands(problem.shape, 1);
        let dual: Vec<f32> = testkit::noise(2).take(problem.rank() * input.len()).collect();
        let initial_dual = if warm { dual.as_ptr() } else { ptr::null() };
        let device_memory_limit = (volumes * size_of_val(&input[..])) as i64 - 1;
        let limited = |it: &mut recore_tv_options| {
            *it = recore_tv_options { initial_dual, device_memory_limit, ..*it };
        };
        let want = run(side, &problem, &input, |options| options.initial_dual = initial_dual);
        assert_same(&run(side, &problem, &input, limited), &want);

        let (array, mut options) = (side.array(&input), options(side, &problem));
        limited(&mut options);
        assert_ok(attempt(&array, &array, &problem, &options));
        assert_close(&array.to_vec(), &want.image, 0.0);
    });
}

fn a_limit_splits_a_batch() {
    let problem = Problem::new([64, 40, 1], 20);
    let input = batch(&problem);
    let limited = |options: &mut recore_tv_options| options.device_memory_limit = 300_000;
    for side in [Side::GpuFromHost, Side::Gpu] {
        assert_same(&run(side, &problem, &input, limited), &run(side, &problem, &input, |_| {}));
    }
}

fn device_data_past_the_limit_is_refused() {
    let [problem, _] = usual(5);
    let input = noisy_bands(problem.shape, 1);
    let array = Side::Gpu.array(&input);
    let options =
        recore_tv_options { device_memory_limit: 200_000, ..options(Side::Gpu, &problem) };
    assert_eq!(attempt(&array, &array, &problem, &options), recore_status::RECORE_OUT_OF_MEMORY);
    assert_close(&array.to_vec(), &input, 0.0);
}

/// A small image alone goes in patches, but a crowd of them in strips, as a large image does.
fn a_crowd_of_images_equals_each_alone() {
    const CROWD: usize = 700;
    let flat = problems().prop_filter("2D", |(problem, _)| problem.rank() == 2);
    for_all(12, (flat, prop_oneof![Just(0.0), 4e-3..2e-2_f32]), |((problem, seed), tolerance)| {
        let (problem, input) = (Problem { tolerance, ..problem }, noisy_bands(problem.shape, seed));
        let Outcome { image, dual, lead, reports } = run(Side::Gpu, &problem, &input, |_| {});
        let [image, dual, lead] = [image, dual, lead].map(|values| values.repeat(CROWD));
        let want = Outcome { image, dual, lead, reports: reports.repeat(CROWD) };
        assert_same(&run(Side::Gpu, &problem, &input.repeat(CROWD), |_| {}), &want);
    });
}

/// Only there are strips cut into segments, and do a volume's two copies of the state overlap.
fn large_images_get_the_cpu_result() {
    let flat = [([1501, 1400, 1], 0.0), ([1400, 1501, 1], 0.02)];
    for (shape, tolerance) in
        flat.into_iter().chain([([300, 310, 47], 0.0), ([700, 500, 32], 0.02)])
    {
        let problem = Problem { tolerance, ..Problem::new(shape, 38) };
        let input = noisy_bands(shape, 1);
        let [got, want] = [Side::Gpu, Side::Cpu].map(|side| run(side, &problem, &input, |_| {}));
        assert_eq!(got.reports[0].iterations, want.reports[0].iterations);
        assert_close(&got.image, &want.image, TOLERANCE);
        assert_close(&got.dual, &want.dual, 1e-3);
    }
}

fn takes_any_memory_and_stream() {
    let [problem, _] = usual(20);
    let (input, stream) = (noisy_bands(problem.shape, 1), Stream::default());
    let want = image(Side::Gpu, &problem, &input);
    let mut options = options(Side::Gpu, &problem);
    options.placement.stream = stream.0;
    for (from, to) in Memory::ALL.into_iter().flat_map(|from| Memory::ALL.map(|to| (from, to))) {
        let (input, output) = (Array::new(from, &input), Array::new(to, &input));
        assert_ok(attempt(&input, &output, &problem, &options));
        stream.synchronise();
        assert_close(&output.to_vec(), &want, 0.0);
    }
}

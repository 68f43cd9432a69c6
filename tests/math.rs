//! The forty arithmetic functions, through the C ABI.

use std::ptr::{null, null_mut};
use std::thread;

use proptest::prelude::*;
use recore::ffi::legacy::ilab::*;
use recore::ffi::library::{recore_last_status, recore_set_num_threads};
use testkit::reference::math as reference;
use testkit::{Array, Memory, Side, assert_close, assert_ok, assert_refused, for_all, noise};

testkit::tests! {
    in_place: [
        maps_round_as_scalar_code_does,
        a_result_may_overlap_its_inputs,
        a_flat_range_normalises_to_nmin,
        extremes_match_the_reference,
        extremes_skip_nan_and_take_the_first_of_equals,
        an_index_above_16_million_is_exact,
        sums_are_accurate_wherever_the_image_lies,
        threads_may_reduce_at_once,
        borders_match_the_reference,
    ],
    once: [sums_do_not_depend_on_the_thread_count, bad_arguments_are_refused, size_0_does_nothing],
    gpu_only: [kinds_of_memory_may_be_mixed],
}

const TILE: i32 = 256;
/// Surrounds every array, to show a write outside it.
const FENCE: f32 = 77.0;
const VALUE: f32 = 1.7;
const OLD_RANGE: [f32; 2] = [VALUE, 4.5];

/// Floats that begin `skew` elements into their memory.
struct Image {
    array: Array<f32>,
    skew: usize,
}

impl Image {
    fn new(side: Side, values: &[f32], skew: usize) -> Self {
        Self { array: side.array(&[&vec![FENCE; skew], values, &[FENCE]].concat()), skew }
    }

    fn ptr(&self) -> *mut f32 {
        self.array.ptr().wrapping_add(self.skew)
    }

    fn values(&self) -> Vec<f32> {
        let mut values = self.array.to_vec();
        assert_eq!(values.pop(), Some(FENCE));
        assert!(values.drain(..self.skew).all(|value| value == FENCE));
        values
    }
}

/// Equal to the bit, except that any NaN matches any other.
#[track_caller]
fn assert_same(got: &[f32], want: &[f32], what: &str) {
    assert_eq!(got.len(), want.len());
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let same = got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan());
        assert!(same, "{what} at {index}: {got:e}, not {want:e}");
    }
}

/// Mostly ordinary numbers, with some of every other kind.
fn awkward_values(len: usize, seed: u64) -> Vec<f32> {
    const ODD: [f32; 8] =
        [0.0, -0.0, 1e-41, -1e-41, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let pick = |chance: f32| *ODD.get((chance * 100.0) as usize).unwrap_or(&(chance * 9.0 - 5.0));
    noise(seed).take(len).map(pick).collect()
}

/// What a map may use: two images, the scalars `OLD_RANGE`, and a result.
#[derive(Clone, Copy)]
struct Arguments {
    a: *mut f32,
    b: *const f32,
    scalars: *const f32,
    result: *mut f32,
    len: i32,
}

struct Map {
    name: &'static str,
    call: unsafe fn(Arguments),
    formula: fn(f32, f32) -> f32,
    in_place: bool,
}

#[rustfmt::skip]
fn maps() -> [Map; 33] {
    macro_rules! table {
        ($x:ident: $($function:ident($($argument:expr),*) = $formula:expr;)*) => {[$(Map {
            name: stringify!($function),
            // SAFETY: whoever calls this vouches for the arguments.
            call: |$x| unsafe { $function($($argument,)* TILE, $x.len) },
            formula: $formula,
            in_place: !stringify!($($argument)*).contains("result"),
        }),*]};
    }
    table! { x:
        cuda_c_inplaceAddScalar(x.a, x.scalars) = |a, _| a + VALUE;
        cuda_c_inplaceSubtractScalar(x.a, x.scalars) = |a, _| a - VALUE;
        cuda_c_inplaceMultiplyScalar(x.a, x.scalars) = |a, _| a * VALUE;
        cuda_c_inplaceDivideScalar(x.a, x.scalars) = |a, _| a / VALUE;
        cuda_c_inplaceAddHostScalar(x.a, 0.3) = |a, _| a + 0.3;
        cuda_c_inplaceSubtractHostScalar(x.a, 0.3) = |a, _| a - 0.3;
        cuda_c_inplaceMultiplyHostScalar(x.a, 0.3) = |a, _| a * 0.3;
        cuda_c_inplaceDivideHostScalar(x.a, 0.3) = |a, _| a / 0.3;
        cuda_c_inplaceAddImages(x.a, x.b) = |a, b| a + b;
        cuda_c_inplaceSubtractImages(x.a, x.b) = |a, b| a - b;
        cuda_c_inplaceMultiplyImages(x.a, x.b) = |a, b| a * b;
        cuda_c_inplaceDivideImages(x.a, x.b) = |a, b| a / b;
        cuda_c_addScalar(x.a, x.scalars, x.result) = |a, _| a + VALUE;
        cuda_c_subtractScalar(x.a, x.scalars, x.result) = |a, _| a - VALUE;
        cuda_c_multiplyScalar(x.a, x.scalars, x.result) = |a, _| a * VALUE;
        cuda_c_divideScalar(x.a, x.scalars, x.result) = |a, _| a / VALUE;
        cuda_c_addHostScalar(x.a, 0.3, x.result) = |a, _| a + 0.3;
        cuda_c_subtractHostScalar(x.a, 0.3, x.result) = |a, _| a - 0.3;
        cuda_c_multiplyHostScalar(x.a, 0.3, x.result) = |a, _| a * 0.3;
        cuda_c_divideHostScalar(x.a, 0.3, x.result) = |a, _| a / 0.3;
        cuda_c_addImages(x.a, x.b, x.result) = |a, b| a + b;
        cuda_c_subtractImages(x.a, x.b, x.result) = |a, b| a - b;
        cuda_c_multiplyImages(x.a, x.b, x.result) = |a, b| a * b;
        cuda_c_divideImages(x.a, x.b, x.result) = |a, b| a / b;
        cuda_c_takeMax(x.a, x.b, x.result) = |a, b| if a > b { a } else { b };
        cuda_c_quadEnergy(x.a, x.b, x.result) = |a, b| (a * a + b * b).sqrt();
        cuda_c_squared(x.a, x.result) = |a, _| a * a;
        cuda_c_sqrt(x.a, x.result) = |a, _| a.sqrt();
        cuda_c_abs(x.a) = |a, _| a.abs();
        cuda_c_clear(x.a, 0.3) = |_, _| 0.3;
        cuda_c_inplaceRectify(x.a) = |a, _| if a < 0.0 { 0.0 } else { a };
        cuda_c_inplaceClamp(x.a, -1.0, 2.0) = |a, _| a.clamp(-1.0, 2.0);
        cuda_c_inplaceNormalize(x.a, x.scalars, x.scalars.add(1), 5.0, 255.0) =
            |a, _| 5.0 + (a - OLD_RANGE[0]) * (250.0 / (OLD_RANGE[1] - OLD_RANGE[0]));
    }
}

impl Map {
    fn of(&self, a: &[f32], b: &[f32]) -> Vec<f32> {
        a.iter().zip(b).map(|(&a, &b)| (self.formula)(a, b)).collect()
    }
}

fn maps_round_as_scalar_code_does(side: Side) {
    let check = |len: usize, skews: [usize; 3], seed: u64| {
        let (a, b) = (awkward_values(len, seed), awkward_values(len, seed + 1));
        let [first, second, result] = skews.map(|skew| Image::new(side, &b, skew));
        let scalars = side.array(&OLD_RANGE);
        for map in maps() {
            first.array.write(&[&vec![FENCE; first.skew], &a[..], &[FENCE]].concat());
            let (scalars, len) = (scalars.ptr(), len as i32);
            let arguments =
                Arguments { a: first.ptr(), b: second.ptr(), scalars, result: result.ptr(), len };
            // SAFETY: the images hold `len` floats.
            unsafe { (map.call)(arguments) };
            side.assert_ran();
            let written = if map.in_place { &first } else { &result };
            assert_same(&written.values(), &map.of(&a, &b), map.name);
        }
    };
    let len = prop_oneof![1..40_usize, 1..9000_usize];
    for_all(16, (len, [0..35_usize, 0..5, 0..35], 0..99_u64), |(len, skews, seed)| {
        check(len, skews, seed)
    });
    check(140_001, [0; 3], 0);
}

fn a_result_may_overlap_its_inputs(side: Side) {
    const LEN: usize = 70_000;
    let values: Vec<f32> = noise(1).take(LEN + 9).collect();
    for [a, b, result] in [[0, 0, 0], [0, 9, 0], [9, 0, 0], [0, 9, 4]] {
        let image = Image::new(side, &values, 0);
        let at = |index| image.ptr().wrapping_add(index);
        // SAFETY: each range lies in the image.
        unsafe { cuda_c_subtractImages(at(a), at(b), at(result), TILE, LEN as i32) };
        let want: Vec<f32> = (0..LEN).map(|i| values[a + i] - values[b + i]).collect();
        assert_same(&image.values()[result..][..LEN], &want, "the difference");
    }
    let image = Image::new(side, &values, 0);
    // SAFETY: the scalar is one of the image's own pixels.
    unsafe { cuda_c_inplaceDivideScalar(image.ptr(), image.ptr(), TILE, values.len() as i32) };
    let want: Vec<f32> = values.iter().map(|value| value / values[0]).collect();
    assert_same(&image.values(), &want, "the quotient");
}

fn a_flat_range_normalises_to_nmin(side: Side) {
    let (image, level) = (side.array(&[3.0; 9]), side.array(&[3.0]));
    // SAFETY: the image holds nine floats.
    unsafe { cuda_c_inplaceNormalize(image.ptr(), level.ptr(), level.ptr(), 10.0, 20.0, TILE, 9) };
    assert_eq!(image.to_vec(), [10.0; 9]);
}

type Get = unsafe extern "C" fn(*const f32, *mut f32, *mut f32, i32, i32);
type Find = unsafe extern "C" fn(*const f32, *mut f32, *mut i32, i32, i32);

/// The tile is so long that `buf` need hold only one element.
fn get(side: Side, function: Get, image: &Image, len: usize) -> f32 {
    let [dest, buf] = [(); 2].map(|()| Image::new(side, &[FENCE], 0));
    // SAFETY: the tests pass an image of `len` floats.
    unsafe { function(image.ptr(), dest.ptr(), buf.ptr(), i32::MAX, len as i32) };
    side.assert_ran();
    buf.values();
    dest.values()[0]
}

fn check_extremes(side: Side, values: &[f32], skew: usize) {
    let image = Image::new(side, values, skew);
    let check = |get_it: Get, find_it: Find, beats| {
        let want = reference::position_of_extreme(values, beats);
        let (buf, loc) = (Image::new(side, &[FENCE], 0), side.array(&[-1; 2]));
        // SAFETY: the tile is so long that `buf` and `loc` need hold only one element.
        unsafe { find_it(image.ptr(), buf.ptr(), loc.ptr(), i32::MAX, values.len() as i32) };
        assert_eq!(loc.to_vec(), [want as i32, -1]);
        let got = [buf.values()[0], get(side, get_it, &image, values.len())];
        assert_same(&got, &[values[want]; 2], "the extreme");
    };
    check(cuda_c_getMin, cuda_c_findMin, f32::lt);
    check(cuda_c_getMax, cuda_c_findMax, f32::gt);
}

fn any_len() -> impl Strategy<Value = usize> {
    prop_oneof![1..40_usize, 1..9000_usize, 1..300_000_usize]
}

fn extremes_match_the_reference(side: Side) {
    // The fewer the levels, the more ties.
    for_all(30, (any_len(), 0..5_usize, 1..24, 0..99_u64), |(len, skew, bits, seed)| {
        let level = |chance: f32| ((chance - 0.5) * 2_f32.powi(bits)).round();
        check_extremes(side, &noise(seed).take(len).map(level).collect::<Vec<_>>(), skew);
    });
}

fn extremes_skip_nan_and_take_the_first_of_equals(side: Side) {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let cases: [&[f32]; 8] = [
        &[4.5],
        &[nan],
        &[nan, 2.0, 5.0, nan, 1.0],
        &[nan, infinity, infinity],
        &[nan, -infinity, -infinity],
        &[0.0, -0.0],
        &[-0.0, 0.0],
        &[1e-41, 2e-41, -1e-41],
    ];
    for values in cases {
        check_extremes(side, values, 0);
        let far_apart: Vec<f32> = values.iter().flat_map(|&value| [value; 33_001]).collect();
        check_extremes(side, &far_apart, 0);
    }
}

fn an_index_above_16_million_is_exact(side: Side) {
    let mut values = vec![0.5; (1 << 24) + 4];
    (values[(1 << 24) + 1], values[(1 << 24) + 3]) = (2.0, -1.0);
    check_extremes(side, &values, 0);
}

fn sums_are_accurate_wherever_the_image_lies(side: Side) {
    let check = |values: Vec<f32>| {
        let (len, sum) = (values.len(), reference::sum(&values));
        let [aligned, skewed] = [0, 1].map(|skew| Image::new(side, &values, skew));
        for (function, want) in [(cuda_c_getSum as Get, sum), (cuda_c_getAvg, sum / len as f64)] {
            let got = get(side, function, &aligned, len);
            assert_close(&[got], &[want], 1e-6 * want);
            assert_eq!(get(side, function, &skewed, len), got);
        }
    };
    for_all(20, (any_len(), 0..99_u64), |(len, seed)| check(noise(seed).take(len).collect()));
    // A running float would drift by a tenth here.
    check(vec![0.1; 10_000_000]);
}

fn threads_may_reduce_at_once(side: Side) {
    const LEN: usize = 70_000;
    let work = |thread: usize| {
        let mut values = vec![thread as f32; LEN];
        values[thread * 999] += 8.0;
        let image = Image::new(side, &values, 0);
        let (sums, maxima) = (side.array(&[0.0; 20]), side.array(&[0.0; 20]));
        let places = side.array(&[0; 20]);
        for round in 0..20 {
            // SAFETY: each call has an element of the outputs to itself.
            unsafe {
                let (sum, max) = (sums.ptr().add(round), maxima.ptr().add(round));
                cuda_c_getSum(image.ptr(), sum, max, i32::MAX, LEN as i32);
                cuda_c_findMax(image.ptr(), max, places.ptr().add(round), i32::MAX, LEN as i32);
            }
        }
        assert_eq!(sums.to_vec(), [(thread * LEN + 8) as f32; 20]);
        assert_eq!(maxima.to_vec(), [thread as f32 + 8.0; 20]);
        assert_eq!(places.to_vec(), [thread as i32 * 999; 20]);
    };
    thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

fn borders_match_the_reference(side: Side) {
    let check = |width: usize, height: usize, border: i32| {
        let values: Vec<f32> = noise(2).take(width * height).collect();
        let image = Image::new(side, &values, 1);
        // SAFETY: the image has this size.
        unsafe {
            cuda_c_inplaceAttenuateBorders(image.ptr(), border, TILE, width as i32, height as i32)
        };
        assert_ok(recore_last_status());
        let want = reference::attenuate_borders(&values, width, border as usize);
        assert_close(&image.values(), &want, 3e-7);
    };
    for_all(60, (1..70_usize, 1..70_usize, 0..40), |(width, height, border)| {
        check(width, height, border)
    });
    check(3, 70_001, 2);
    check(5, 4, i32::MAX);
}

fn sums_do_not_depend_on_the_thread_count() {
    // The halves all but cancel, so that the result shows the order of the additions.
    let half: Vec<f32> = noise(3).take(500_000).map(|chance| (chance * 60.0).exp()).collect();
    let values: Vec<f32> = half.iter().copied().chain(half.iter().map(|value| -value)).collect();
    let image = Image::new(Side::Cpu, &values, 0);
    let sums = [1, 3, 7, 0].map(|threads| {
        assert_ok(recore_set_num_threads(threads));
        get(Side::Cpu, cuda_c_getSum, &image, values.len())
    });
    assert_eq!(sums, [sums[0]; 4]);
}

fn bad_arguments_are_refused() {
    let mut values = [FENCE; 4];
    let good = values.as_mut_ptr();
    let all_good = Arguments { a: good, b: good, scalars: good, result: good, len: 4 };
    // SAFETY: each call is refused before it follows a pointer.
    unsafe {
        for map in maps() {
            (map.call)(Arguments { a: null_mut(), ..all_good });
            assert_refused("is null");
            assert_refused(map.name);
            (map.call)(Arguments { a: good.byte_add(2), ..all_good });
            assert_refused("is not aligned");
            (map.call)(Arguments { len: -1, ..all_good });
            assert_refused("sz is -1");
        }
        cuda_c_addImages(good, null(), good, TILE, 4);
        assert_refused("im2 is null");
        cuda_c_addScalar(good, null(), good, TILE, 4);
        assert_refused("offset is null");
        cuda_c_inplaceNormalize(good, good, null(), 0.0, 1.0, TILE, 4);
        assert_refused("omax is null");
        cuda_c_clear(good, 0.0, 0, 4);
        assert_refused("tile_len is 0");
        cuda_c_getSum(null(), good, good, TILE, 4);
        assert_refused("src is null");
        cuda_c_getMin(good, null_mut(), good, TILE, 4);
        assert_refused("dest is null");
        cuda_c_findMax(good, good, null_mut(), TILE, 4);
        assert_refused("loc is null");
        cuda_c_inplaceAttenuateBorders(good, -1, TILE, 2, 2);
        assert_refused("borderSize is -1");
        cuda_c_inplaceAttenuateBorders(good, 1, TILE, 2, -2);
        assert_refused("h is -2");
        cuda_c_inplaceAttenuateBorders(good, 1, TILE, i32::MAX, i32::MAX);
        assert_refused("too large");
    }
    assert_eq!(values, [FENCE; 4]);
}

fn size_0_does_nothing() {
    let (mut value, mut place) = (FENCE, -1);
    // SAFETY: with a size of 0, no pointer is followed.
    unsafe {
        cuda_c_getAvg(null(), &mut value, null_mut(), TILE, 0);
        assert_ok(recore_last_status());
        cuda_c_findMin(null(), &mut value, &mut place, TILE, 0);
        assert_ok(recore_last_status());
        cuda_c_inplaceAttenuateBorders(&mut value, 1, TILE, 0, 5);
        assert_ok(recore_last_status());
    }
    assert_eq!((value, place), (FENCE, -1));
}

fn kinds_of_memory_may_be_mixed() {
    let kinds = |choice: usize| [1, 4, 16].map(|digit| Memory::ALL[choice / digit % 4]);
    for [first, second, third] in (0..64).map(kinds) {
        let (a, b) = (Array::new(first, &[1.0, 9.0, 4.0]), Array::new(second, &[2.0, 3.0, 8.0]));
        let (result, loc) = (Array::new(third, &[0.0; 3]), Array::new(second, &[0]));
        // SAFETY: the images hold three floats.
        unsafe {
            cuda_c_addImages(a.ptr(), b.ptr(), result.ptr(), TILE, 3);
            cuda_c_inplaceMultiplyScalar(result.ptr(), b.ptr(), TILE, 3);
            cuda_c_getSum(result.ptr(), b.ptr(), a.ptr(), TILE, 3);
            cuda_c_findMax(result.ptr(), a.ptr(), loc.ptr(), TILE, 3);
        }
        let got = (result.to_vec(), b.to_vec()[0], a.to_vec()[0], loc.to_vec()[0]);
        assert_eq!(got, (vec![6.0, 24.0, 24.0], 54.0, 24.0, 1), "{first:?}, {second:?}, {third:?}");
    }
}

//! The energy of TV denoising through the C ABI.

use std::ptr;

use recore::ffi::common::recore_status::{self, RECORE_CANCELLED};
use recore::ffi::energy::{recore_tv_energy, recore_tv_energy_options as Options};
use testkit::reference::energy::{squared_distance, variation};
use testkit::reference::tv::noisy_bands;
use testkit::{Array, Side, assert_ok, assert_threads_change_nothing, cancel_beyond, for_all};

testkit::tests! {
    in_place: [any_shape_matches_the_reference],
    once: [millions_of_pixels_lose_no_digits, threads_change_no_bit, it_can_be_cancelled],
}

/// Relative.
const TOLERANCE: f64 = 1e-6;
const UNTOUCHED: f64 = -7.0;

fn attempt(
    side: Side,
    image: &[f32],
    original: Option<&[f32]>,
    shape: [usize; 3],
    options: &Options,
) -> (recore_status, f64) {
    let (image, original) = (side.array(image), original.map(|it| side.array(it)));
    let (energy, [width, height, depth]) = (side.array(&[UNTOUCHED]), shape.map(|it| it as i64));
    let original = original.as_ref().map_or(ptr::null_mut(), Array::ptr);
    // SAFETY: each array holds the whole image.
    let status = unsafe {
        recore_tv_energy(image.ptr(), original, width, height, depth, options, energy.ptr())
    };
    (status, energy.to_vec()[0])
}

fn check(side: Side, shape: [usize; 3]) {
    let [image, original] = [1, 2].map(|seed| noisy_bands(shape, seed));
    let options = Options { lambda: 0.25, ..Options::default() };
    let (first, second) = (0.5 * variation(&image, shape), squared_distance(&image, &original));
    for (original, want) in [(None, first), (Some(&original[..]), first + second)] {
        let (status, got) = attempt(side, &image, original, shape, &options);
        assert_ok(status);
        assert!((got - want).abs() <= TOLERANCE * want, "{shape:?}: {got}, not {want}");
    }
}

fn any_shape_matches_the_reference(side: Side) {
    for_all(60, [1..70_usize, 1..9, 1..4], |shape| check(side, shape));
    for shape in [[1, 1, 1], [1, 9, 1], [1, 1, 9], [16, 2, 2], [1025, 3, 1], [70_000, 2, 1]] {
        check(side, shape);
    }
}

fn millions_of_pixels_lose_no_digits() {
    check(Side::Cpu, [2500, 1700, 1]);
    check(Side::Cpu, [190, 170, 110]);
}

fn threads_change_no_bit() {
    let shape = [900, 700, 1];
    let image = noisy_bands(shape, 3);
    assert_threads_change_nothing(|| {
        let (status, energy) = attempt(Side::Cpu, &image, None, shape, &Options::default());
        assert_ok(status);
        energy
    });
}

fn it_can_be_cancelled() {
    let options = Options { progress: cancel_beyond(-1.0), ..Options::default() };
    assert_eq!(
        attempt(Side::Cpu, &[0.5; 6], None, [3, 2, 1], &options),
        (RECORE_CANCELLED, UNTOUCHED)
    );
}

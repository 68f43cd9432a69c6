//! Resizing through the C ABI.

use std::ptr;

use recore::ffi::common::recore_status::RECORE_CANCELLED;
use recore::ffi::resize::{recore_resize, recore_resize_options as Options};
use testkit::reference::resize as reference;
use testkit::{Side, assert_close, assert_ok, cancel_beyond, for_all, noise};

testkit::tests! {
    in_place: [any_sizes_match_the_reference, the_output_may_overlap_the_input],
    once: [it_can_be_cancelled],
}

fn check(side: Side, sides: [usize; 2], new_sides: [usize; 2], overlap: bool) {
    let (pixels, new_pixels) = (sides[0] * sides[1], new_sides[0] * new_sides[1]);
    let image: Vec<f32> = noise(1).take(pixels).collect();
    let memory = side.array(&[image.clone(), vec![f32::NAN; new_pixels]].concat());
    let start = if overlap { 0 } else { pixels };
    let ([width, height], [new_width, new_height]) =
        (sides.map(|it| it as i64), new_sides.map(|it| it as i64));
    // SAFETY: the array holds both images.
    assert_ok(unsafe {
        let output = memory.ptr().wrapping_add(start);
        recore_resize(memory.ptr(), output, width, height, new_width, new_height, ptr::null())
    });
    let want = reference::resize(&image, sides, new_sides);
    assert_close(&memory.to_vec()[start..][..new_pixels], &want, 3e-7);
}

fn any_sizes_match_the_reference(side: Side) {
    for_all(60, ([1..30_usize, 1..30], [1..50_usize, 1..50]), |(sides, new_sides)| {
        check(side, sides, new_sides, false);
    });
    for sides in [[1, 1], [9, 1], [1, 9], [300_001, 2]] {
        check(side, sides, [701, 150], false);
    }
}

fn the_output_may_overlap_the_input(side: Side) {
    check(side, [20, 10], [33, 27], true);
}

fn it_can_be_cancelled() {
    let options = Options { progress: cancel_beyond(-1.0), ..Options::default() };
    let mut output = [-7.0; 4];
    // SAFETY: the arrays are of these sizes.
    let status = unsafe { recore_resize(&0.5, output.as_mut_ptr(), 1, 1, 2, 2, &options) };
    assert_eq!((status, output), (RECORE_CANCELLED, [-7.0; 4]));
}

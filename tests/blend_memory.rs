//! A blend's memory follows the cells that its mask covers, and not the box round them.

use std::collections::HashSet;
use std::sync::Mutex;

use recore::ffi::blend::{RECORE_BLEND_CONVERGE, recore_blend_options, recore_poisson_blend};
use recore::ffi::library::{recore_release_memory, recore_set_num_threads};
use testkit::reference::blend::THIN_MASKS;
use testkit::{Side, assert_ok, device, heap};

#[global_allocator]
static HEAP: heap::Counted = heap::Counted;

testkit::tests! { every_side: [thin_masks_take_memory_by_their_cells] }

const SIDE: usize = 3000;
const CELL: usize = 16;
/// Iterations, and the most bytes that they may take for each pixel of a covered cell.
const METHODS: [(i64, usize); 2] = [(RECORE_BLEND_CONVERGE, 150), (20, 45)];
/// For the tables of cells, and two threads' scratch.
const FIXED_BYTES: usize = 2 << 20;
/// Device memory comes in steps of this size.
const POOL_STEP: usize = 32 << 20;

fn thin_masks_take_memory_by_their_cells(side: Side) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    assert_ok(recore_set_num_threads(2));
    let free_on_device = || if side == Side::Cpu { 0 } else { device::free_memory() };
    let [source, dest, output] =
        [10, 200, 0].map(|level| side.array(&vec![level; 3 * SIDE * SIDE]));
    for (name, is_masked) in THIN_MASKS {
        let points = (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (x, y)));
        let mask: Vec<u8> = points.clone().map(|(x, y)| is_masked(x, y, SIDE).into()).collect();
        let masked = points.zip(&mask).filter(|(_, byte)| **byte != 0);
        let cells: HashSet<_> = masked.map(|((x, y), _)| (x / CELL, y / CELL)).collect();
        let (covered, mask) = (cells.len() * CELL * CELL, side.array(&mask));

        for (iterations, per_pixel) in METHODS {
            let options = recore_blend_options {
                placement: side.placement(),
                iterations,
                ..Default::default()
            };
            let (source, mask, dest, output) = (source.ptr(), mask.ptr(), dest.ptr(), output.ptr());
            let n = SIDE as i64;
            // SAFETY: all four arrays have that size.
            let blend = || unsafe {
                assert_ok(recore_poisson_blend(source, mask, n, n, dest, output, n, n, 3, &options))
            };
            // The first call loads the kernels. The pool then keeps what the second has used.
            blend();
            assert_ok(recore_release_memory());
            let before = free_on_device();
            let on_host = heap::peak_of(blend);
            let on_device = before.saturating_sub(free_on_device());

            let most = per_pixel * covered + FIXED_BYTES;
            let taken = format!(
                "{name}, {covered} pixels in cells, {iterations} iterations: {on_host} bytes on the \
                 host and {on_device} on the device"
            );
            eprintln!("{taken}");
            assert!(on_host <= most && on_device <= most + POOL_STEP, "{taken}");
        }
    }
}

//! Patch selection.

use proptest::prelude::*;
use recore::ffi::common::recore_status::{self, RECORE_CANCELLED};
use recore::ffi::nonlocal::{recore_patch_select, recore_patch_select_options as Options};
use testkit::reference::nonlocal::{self as reference, Neighbour, Point};
use testkit::{
    Side, assert_ok, assert_refused, assert_threads_change_nothing, cancel_beyond, for_all,
};

use crate::tables::{Lists, Tables, image};

/// Of a weight. Neighbours this close may change places.
const TOLERANCE: f32 = 2e-6;
const UNTOUCHED: Neighbour = Neighbour { at: [77, 77, 0], weight: -7.0 };

pub struct Selection {
    side: Side,
    sides: Point,
    axes: u32,
    count: usize,
    options: Options,
}

impl Selection {
    pub fn new(side: Side, sides: Point, count: usize) -> Self {
        let options = Options { placement: side.placement(), ..Options::default() };
        Self { side, sides, axes: if sides[2] > 1 { 3 } else { 2 }, count, options }
    }

    fn with(self, search_radius: i64, patch_radius: i64, h: f32) -> Self {
        Self { options: Options { search_radius, patch_radius, h, ..self.options }, ..self }
    }

    fn tables(&self) -> Tables {
        let pixels = self.sides.iter().product::<i64>() as usize;
        Tables::new(self.side, self.axes, &vec![vec![UNTOUCHED; self.count]; pixels])
    }

    fn call(
        &self,
        input: *const f32,
        [x, y, z]: [*mut u16; 3],
        weights: *mut f32,
    ) -> recore_status {
        let ([width, height, depth], count) = (self.sides, self.count as i64);
        // SAFETY: each test passes arrays of these sizes.
        unsafe {
            recore_patch_select(input, x, y, z, weights, width, height, depth, count, &self.options)
        }
    }

    pub fn run(&self, image: &[f32]) -> Lists {
        let (input, tables) = (self.side.array(image), self.tables());
        assert_ok(self.call(input.ptr(), tables.coordinates(), tables.weights.ptr()));
        self.side.assert_ran();
        tables.lists()
    }

    fn expected(&self, image: &[f32]) -> Lists {
        reference::neighbours(image, self.sides, self.axes, &self.options)
    }

    #[track_caller]
    fn check(&self, image: &[f32]) -> Lists {
        let lists = self.run(image);
        for (pixel, (got, want)) in lists.iter().zip(self.expected(image)).enumerate() {
            for (rank, found) in got.iter().enumerate() {
                let is_close = |it: &Neighbour| (it.weight - found.weight).abs() <= TOLERANCE;
                let is_right = want.get(rank).map_or(*found == Neighbour::default(), |best| {
                    is_close(best)
                        && want.iter().any(|it| it.at == found.at && is_close(it))
                        && got[..rank].iter().all(|it| it.at != found.at)
                });
                assert!(is_right, "pixel {pixel}, rank {rank}: {found:?} for {:?}", want.get(rank));
            }
        }
        lists
    }
}

pub fn any_image_gets_the_best_neighbours(side: Side) {
    let cases = (1..50_i64, 1..20_i64, 0..6_i64, 0..5_i64, 1..20_usize);
    for_all(30, cases, |(width, height, search, radius, count)| {
        let (sides, h) = ([width, height, 1], 0.1 + 0.2 * radius as f32);
        Selection::new(side, sides, count).with(search, radius, h).check(&image(sides));
    });
}

pub fn any_volume_gets_the_best_neighbours(side: Side) {
    let cases = (1..24_i64, 1..8_i64, 1..7_i64, 1..3_i64, 0..3_i64, any::<bool>());
    for_all(12, cases, |(width, height, depth, search, radius, one_slice)| {
        let sides = [width, height, if one_slice { 1 } else { depth }];
        let selection = Selection { axes: 3, ..Selection::new(side, sides, 10) };
        selection.with(search, radius, 0.1 + 0.6 * radius as f32).check(&image(sides));
    });
}

/// The first list is longer than its window.
pub fn wide_windows_and_long_lists_work(side: Side) {
    for (sides, search, count) in
        [([21, 13, 1], 5, 140), ([35, 9, 1], 14, 40), ([530, 1, 1], 511, 4)]
    {
        Selection::new(side, sides, count).with(search, 1, 0.3).check(&image(sides));
    }
}

pub fn a_patch_may_be_one_pixel_or_exceed_the_image(side: Side) {
    let sides = [19, 7, 1];
    for (radius, h) in [(0, 0.1), (20, 3.0)] {
        Selection::new(side, sides, 8).with(3, radius, h).check(&image(sides));
    }
}

/// Every weight is 0, or 1.
pub fn equal_weights_keep_the_order_of_the_scan(side: Side) {
    for sides in [[21, 9, 1], [18, 4, 5]] {
        for h in [1e-30, 1e-6, 1e6, 1e30] {
            let selection = Selection::new(side, sides, 40).with(3, 1, h);
            let mut want = selection.expected(&image(sides));
            want.iter_mut().for_each(|list| list.resize(40, Neighbour::default()));
            assert!(selection.run(&image(sides)) == want, "{sides:?}, h {h}");
        }
    }
}

pub fn patches_within_the_least_distance_are_left_out(side: Side) {
    let sides = [20, 12, 1];
    let faint: Vec<f32> = image(sides).iter().map(|pixel| pixel * 1e-5).collect();
    let mut selection = Selection::new(side, sides, 5).with(3, 2, 1e-5);
    let is_empty = |list: &Vec<Neighbour>| list[0] == Neighbour::default();
    assert!(!selection.check(&faint).iter().any(is_empty));
    assert!(selection.check(&vec![0.5; faint.len()]).iter().all(is_empty));
    selection.options.least_distance = 1e-8;
    assert!(selection.check(&faint).iter().all(is_empty));
}

pub fn a_patch_with_a_nan_is_like_no_other(side: Side) {
    let (sides, at) = ([20, 12, 1], 5 * 20 + 19);
    let mut image = image(sides);
    image[at] = f32::NAN;
    let lists = Selection::new(side, sides, 5).with(3, 2, 0.5).check(&image);
    assert_eq!(lists[at], [Neighbour::default(); 5]);
}

pub fn the_longest_side_works(side: Side) {
    for sides in [[1 << 16, 1, 1], [1, 1 << 16, 1]] {
        Selection::new(side, sides, 2).with(1, 1, 0.3).check(&image(sides));
    }
}

pub fn the_weights_may_overlap_the_input(side: Side) {
    let sides = [40, 30, 1];
    let selection = Selection::new(side, sides, 1).with(2, 1, 0.3);
    let tables = selection.tables();
    tables.weights.write(&image(sides));
    assert_ok(selection.call(tables.weights.ptr(), tables.coordinates(), tables.weights.ptr()));
    assert!(tables.lists() == selection.run(&image(sides)));
}

/// The CPU would take minutes. A GPU may be done before its second report.
pub fn a_selection_can_be_cancelled(side: Side) {
    let sides = [1024, 1024, 1];
    let mut selection = Selection::new(side, sides, 1).with(60, 3, 0.3);
    selection.options.progress = cancel_beyond(if side == Side::Cpu { 0.0 } else { -1.0 });
    let (input, tables) = (side.array(&image(sides)), selection.tables());
    let status = selection.call(input.ptr(), tables.coordinates(), tables.weights.ptr());
    assert_eq!(status, RECORE_CANCELLED);
}

pub fn bad_selections_are_refused() {
    let good = || Selection::new(Side::Cpu, [8, 4, 1], 2);
    let (input, tables) = (image([8, 4, 1]), good().tables());
    let ([x, y, z], weights) = (tables.coordinates(), tables.weights.ptr());
    for (selection, cause) in [
        (good().with(-1, 1, 0.3), "search_radius is -1"),
        (good().with(512, 1, 0.3), "search_radius is 512"),
        (good().with(5, -1, 0.3), "patch_radius is -1"),
        (good().with(5, 64, 0.3), "patch_radius is 64"),
        (good().with(5, 1, 0.0), "h is 0"),
        (Selection { count: 0, ..good() }, "neighbours is 0"),
        (Selection { sides: [65537, 1, 1], ..good() }, "width is 65537"),
        (Selection { sides: [4, 4, 2], ..good() }, "z is null, but depth is 2"),
    ] {
        selection.call(input.as_ptr(), [x, y, z], weights);
        assert_refused(cause);
    }
    good().call(input.as_ptr(), [x, x, z], weights);
    assert_refused("y overlaps x");
    assert!(tables.lists() == good().tables().lists());
}

pub fn threads_change_no_neighbour() {
    let sides = [70, 90, 1];
    assert_threads_change_nothing(|| Selection::new(Side::Cpu, sides, 6).run(&image(sides)));
}

/// Over 2³² comparisons. The CPU checks the rows at both ends.
pub fn several_launches_match_the_cpu() {
    const WIDTH: usize = 1200;
    /// The rows that are compared, and those that they depend on.
    const ROWS: [usize; 2] = [4, 4 + 31];
    let select = |side, image: &[f32]| {
        let sides = [WIDTH as i64, (image.len() / WIDTH) as i64, 1];
        Selection::new(side, sides, 2).with(30, 1, 0.3).run(image)
    };
    let (image, [compared, needed]) = (image([WIDTH as i64, 1000, 1]), ROWS.map(|it| it * WIDTH));
    let weights = |lists: &[Vec<Neighbour>]| -> Vec<f32> {
        lists.iter().flatten().map(|it| it.weight).collect()
    };
    let all = select(Side::Gpu, &image);
    for (start, skipped) in [(0, 0), (image.len() - needed, needed - compared)] {
        let want = weights(&select(Side::Cpu, &image[start..][..needed])[skipped..][..compared]);
        testkit::assert_close(
            &weights(&all[start + skipped..][..compared]),
            &want,
            TOLERANCE.into(),
        );
    }
}

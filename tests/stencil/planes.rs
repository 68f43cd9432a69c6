//! Images that come from a reader and go to a writer.

use std::ffi::c_void;
use std::{ptr, slice};

use recore::ffi::common::recore_status;
use recore::ffi::library::recore_set_num_threads;
use recore::ffi::stencil::{recore_planes, recore_report};
use testkit::denoisers::{Denoiser, Outcome, Pixels, Run};
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_ok, assert_refused, heap, last_error, process};

use crate::methods::tolerance_met_early;
use crate::window::{DEEP, limit_of};

/// Is overwritten by the result, and holds the engine to the order that `recore_planes` promises.
/// Planes past its end repeat the first ones, so that an image may be deeper than the file.
#[derive(Default)]
struct File {
    pixels: Vec<f32>,
    plane: usize,
    read_to: usize,
    written_to: usize,
    /// The plane at which reading fails, and the one at which writing does.
    fails_at: [Option<usize>; 2],
}

impl File {
    fn new(shape: [usize; 3]) -> Self {
        let plane = if shape[2] == 1 { shape[0] } else { shape[0] * shape[1] };
        Self { pixels: noisy_bands(shape, 1), plane, ..Self::default() }
    }

    fn plane(&mut self, number: usize) -> &mut [f32] {
        let start = number * self.plane % self.pixels.len();
        &mut self.pixels[start..start + self.plane]
    }

    fn denoise(&mut self, method: Denoiser, run: &Run) -> (recore_status, recore_report) {
        let user_data = ptr::from_mut(self).cast();
        let planes =
            recore_planes { read: Some(read), write: Some(write), user_data, ..Default::default() };
        let mut reports = [recore_report::default()];
        (method.call(run, Pixels::Planes(&planes), &mut reports), reports[0])
    }
}

unsafe extern "C" fn read(to: *mut f32, first: i64, count: i64, file: *mut c_void) -> i32 {
    let planes = first as usize..(first + count) as usize;
    // SAFETY: `File::denoise` passed the file, and the engine has room for these planes.
    let (to, file) = unsafe {
        let file = &mut *file.cast::<File>();
        (slice::from_raw_parts_mut(to, planes.len() * file.plane), file)
    };
    assert!(
        count > 0 && [0, file.read_to].contains(&planes.start) && planes.start >= file.written_to
    );
    file.read_to = planes.end;
    to.chunks_mut(file.plane)
        .zip(planes.clone())
        .for_each(|(to, z)| to.copy_from_slice(file.plane(z)));
    if file.fails_at[0].is_some_and(|plane| planes.contains(&plane)) { 17 } else { 0 }
}

unsafe extern "C" fn write(from: *const f32, first: i64, count: i64, file: *mut c_void) -> i32 {
    let planes = first as usize..(first + count) as usize;
    // SAFETY: as in `read`.
    let (from, file) = unsafe {
        let file = &mut *file.cast::<File>();
        (slice::from_raw_parts(from, planes.len() * file.plane), file)
    };
    assert!(count > 0 && planes.start == file.written_to);
    file.written_to = planes.end;
    from.chunks(file.plane)
        .zip(planes.clone())
        .for_each(|(from, z)| file.plane(z).copy_from_slice(from));
    if file.fails_at[1].is_some_and(|plane| planes.contains(&plane)) { -3 } else { 0 }
}

pub fn planes_give_the_result_of_arrays(side: Side) {
    let shapes = DEEP.into_iter().chain([[5, 7, 1], [3, 2000, 1], [20, 40, 300], [60, 50, 3]]);
    for (method, shape) in
        shapes.flat_map(|shape| Denoiser::all().into_iter().map(move |it| (it, shape)))
    {
        let (plain, input) = (Run::new(side, shape, 37), noisy_bands(shape, 1));
        for tolerance in [0.0, 2.0 * tolerance_met_early(method, &plain, &input)] {
            let run = Run { tolerance, ..plain };
            let want = method.run(&run, &input);
            let is_deep = shape[1].max(shape[2]) >= 300 && side != Side::Cpu;
            for device_memory_limit in [0].into_iter().chain(is_deep.then(|| limit_of(2.5, &run))) {
                let mut file = File::new(shape);
                let (status, report) = file.denoise(method, &Run { device_memory_limit, ..run });
                assert_ok(status);
                assert_eq!(file.written_to * file.plane, input.len());
                Outcome { image: file.pixels, reports: vec![report] }.assert_same(&want);
            }
        }
    }
}

pub fn a_reader_or_writer_that_fails_ends_the_job(side: Side) {
    let run = Run::new(side, DEEP[1], 12);
    let failures = [
        ([Some(0), None], "read returned 17"),
        ([Some(600), None], "read returned 17"),
        ([None, Some(300)], "write returned -3"),
    ];
    for (fails_at, cause) in failures {
        for device_memory_limit in [0, limit_of(2.5, &run)] {
            let mut file = File { fails_at, ..File::new(run.shape) };
            let (status, _) = file.denoise(Denoiser::all()[0], &Run { device_memory_limit, ..run });
            assert_eq!(status, recore_status::RECORE_IO_ERROR);
            assert!(last_error().contains(cause), "{}", last_error());
            assert!(fails_at[0].is_none_or(|plane| file.written_to <= plane));
        }
    }
}

pub fn bad_planes_are_refused() {
    let (run, method) = (Run::new(Side::Cpu, [4, 5, 6], 3), Denoiser::all()[0]);
    let unfilled = recore_planes { size: 0, ..Default::default() };
    for (planes, cause) in
        [(ptr::null(), "null"), (&recore_planes::default(), "null"), (&unfilled, "size")]
    {
        method.call(&run, Pixels::Planes(planes), &mut []);
        assert_refused(cause);
    }
    for (run, cause) in
        [(Run { batch: 2, ..run }, "batch"), (Run { shape: [1 << 30; 3], ..run }, "too large")]
    {
        let mut file = File::new([4, 5, 6]);
        file.denoise(method, &run);
        assert_refused(cause);
        assert_eq!((file.read_to, file.written_to), (0, 0));
    }
}

pub fn memory_does_not_follow_the_depth() {
    process::forked(|| {
        // More threads take thicker slabs, which the shallow volume would not fill.
        assert_ok(recore_set_num_threads(2));
        // A reference is an array, which would count here.
        for method in Denoiser::defaults().into_iter().filter(|it| !matches!(it, Denoiser::Dtv(_)))
        {
            let [shallow, deep] = [1000, 10_000].map(|depth| {
                let (mut file, run) =
                    (File::new([48, 40, 10]), Run::new(Side::Cpu, [48, 40, depth], 6));
                heap::peak_of(|| assert_ok(file.denoise(method, &run).0))
            });
            assert!(deep <= shallow + (64 << 10), "{method:?}: {shallow} bytes, and then {deep}");
        }
    });
}

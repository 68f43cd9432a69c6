//! TV on more voxels than an `int` can count. The volumes repeat along z, so a volume of three
//! periods shows what the first, the last and any other period must come to.

use std::{ptr, thread};

use recore::ffi::common::recore_status::{self, RECORE_OUT_OF_MEMORY};
use recore::ffi::legacy::ccpi::TV_FGP_GPU_main;
use recore::ffi::library::recore_release_memory;
use recore::ffi::tv::{recore_tv_denoise, recore_tv_options};
use testkit::device::{self, free_memory};
use testkit::process::{self, set_variable};
use testkit::{Side, assert_close, assert_ok, last_error, noise};

use crate::{MIB, need_gpu};

const SIDE: usize = 1024;
/// Deeper than the iterations reach.
const PERIOD_PLANES: usize = 12;
const ITERATIONS: i32 = 10;
const LAMBDA: f32 = 0.1;
const PERIOD: usize = SIDE * SIDE * PERIOD_PLANES;
const PERIOD_BYTES: usize = PERIOD * size_of::<f32>();
/// The last two periods lie wholly past voxel 2^31.
const PERIODS: usize = (1 << 31) / PERIOD + 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Planes {
    OneVolume,
    Batch,
}

/// # Safety
/// Both arrays have so many periods.
unsafe fn denoise(side: Side, arrays: [*mut f32; 2], periods: usize, as_: Planes) -> recore_status {
    let planes = (periods * PERIOD_PLANES) as i64;
    let (depth, batch) = if as_ == Planes::Batch { (1, planes) } else { (planes, 1) };
    let options = recore_tv_options {
        placement: side.placement(),
        lambda: LAMBDA,
        iterations: ITERATIONS.into(),
        step_divisor: 26,
        batch,
        ..Default::default()
    };
    let ([input, output], side) = (arrays, SIDE as i64);
    // SAFETY: passed on to our caller.
    unsafe { recore_tv_denoise(input, output, side, side, depth, &options, ptr::null_mut()) }
}

/// Holds the periods at the ends, and round each power of two that an index may trip on, to the CPU.
fn check(period: &[f32], periods: usize, as_: Planes, read: impl Fn(usize) -> Vec<f32>) {
    let mut small = period.repeat(3);
    // SAFETY: it has three periods.
    assert_ok(unsafe { denoise(Side::Cpu, [small.as_mut_ptr(); 2], 3, as_) });
    let risky = [29, 30, 31].map(|power| (1 << power) / PERIOD).into_iter();
    for index in risky.filter(|&index| index < periods).chain([0, periods - 2, periods - 1]) {
        eprintln!("{as_:?}: period {index} of {periods}");
        let like = usize::from(index > 0) + usize::from(index == periods - 1);
        assert_close(&read(index), &small[like * PERIOD..][..PERIOD], 2e-5);
    }
}

pub fn tv_passes_2_31_voxels_on_the_host() {
    need_gpu();
    if process::available_bytes() < 3 * PERIODS * PERIOD_BYTES {
        process::skip("too little host memory");
    }
    set_variable("RECORE_DEVICE_MEMORY_MIB", "8192");
    let period: Vec<f32> = noise(1).take(PERIOD).collect();
    let [mut input, mut output] = [(); 2].map(|()| vec![0.0_f32; PERIODS * PERIOD]);
    thread::scope(|scope| {
        let shares = [&mut input, &mut output].map(|array| array.chunks_mut(16 * PERIOD));
        for share in shares.into_iter().flatten() {
            process::prefer_huge_pages(share);
            scope.spawn(|| share.chunks_mut(PERIOD).for_each(|it| it.copy_from_slice(&period)));
        }
    });
    let (from, to, none) = (input.as_mut_ptr(), output.as_mut_ptr(), ptr::null_mut());
    let (side, depth) = (SIDE as i32, (PERIODS * PERIOD_PLANES) as i32);
    // SAFETY: both arrays have this shape.
    let status = unsafe {
        TV_FGP_GPU_main(from, to, none, LAMBDA, ITERATIONS, 0.0, 0, 0, side, side, depth)
    };
    assert_eq!(status, 0, "{}", last_error());
    check(&period, PERIODS, Planes::OneVolume, |index| output[index * PERIOD..][..PERIOD].to_vec());
}

pub fn tv_passes_2_31_voxels_on_the_device() {
    need_gpu();
    if free_memory() < 3 * PERIODS * PERIOD_BYTES {
        process::skip("too little device memory");
    }
    let period: Vec<f32> = noise(1).take(PERIOD).collect();
    let arrays =
        [(); 2].map(|()| device::try_allocate(PERIODS * PERIOD_BYTES).unwrap() as *mut f32);
    let [input, output] =
        arrays.map(|array| move |index| array.wrapping_add(index * PERIOD).cast());
    let read = |index| {
        let mut values = vec![0.0; PERIOD];
        // SAFETY: both hold a period.
        unsafe { device::copy(output(index), values.as_mut_ptr().cast(), PERIOD_BYTES) };
        values
    };
    // SAFETY: each copy is of one period, and each call of no more than there are.
    unsafe {
        device::copy(period.as_ptr().cast(), input(0), PERIOD_BYTES);
        (1..PERIODS).for_each(|index| device::copy(input(0), input(index), PERIOD_BYTES));

        assert_ok(denoise(Side::Gpu, arrays, PERIODS, Planes::Batch));
        check(&period, PERIODS, Planes::Batch, read);

        // The state of one volume takes nine more. Even a third of ours needs 64-bit offsets there.
        assert_ok(recore_release_memory());
        let free = free_memory();
        let fitting = free / 10 / PERIOD_BYTES;
        if fitting < PERIODS {
            let status = denoise(Side::Gpu, arrays, PERIODS, Planes::OneVolume);
            assert_eq!(status, RECORE_OUT_OF_MEMORY, "{}", last_error());
            assert!(free_memory() + 256 * MIB > free, "kept {} MiB", (free - free_memory()) / MIB);
        }
        let periods = if fitting < PERIODS { fitting.min(PERIODS / 3) } else { PERIODS };
        assert_ok(denoise(Side::Gpu, arrays, periods, Planes::OneVolume));
        check(&period, periods, Planes::OneVolume, read);
    }
}

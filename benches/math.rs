//! Image arithmetic, in bytes read and written a second, beside what the memory allows.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use recore::ffi::legacy::ilab::{cuda_c_abs, cuda_c_addImages, cuda_c_findMax, cuda_c_getSum};
use recore::ffi::library::recore_last_status;
use testkit::{Side, assert_ok, device, yardstick};

const TILE: i32 = 256;

/// Calls on the device do not wait, so many are timed together.
fn time(side: Side, calls: u64, call: &dyn Fn()) -> Duration {
    let start = Instant::now();
    (0..calls).for_each(|_| call());
    assert_ok(recore_last_status());
    if side == Side::Gpu {
        device::synchronise();
    }
    start.elapsed()
}

fn arithmetic_on(criterion: &mut Criterion, side: Side, len: usize) {
    let mut group = criterion.benchmark_group(format!("math/{}/{len}", side.name()));
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    let ones = vec![1.0_f32; len + 1];
    let images = [(); 3].map(|()| side.array(&ones));
    let places = side.array(&vec![0; len.div_ceil(TILE as usize)]);
    let (name, moved, work) = yardstick(side, &images[0]);
    group.throughput(Throughput::Bytes(moved)).bench_function(name, |it| it.iter(&work));

    for skew in [0, 1] {
        let [a, b, result] = images.each_ref().map(|image| image.ptr());
        let (a, loc, sz) = (a.wrapping_add(skew), places.ptr(), len as i32);
        // SAFETY: each image holds `len` floats, after the skew too.
        let jobs: [(&str, usize, &dyn Fn()); 4] = unsafe {
            [
                ("addImages", 3, &move || cuda_c_addImages(a, b, result, TILE, sz)),
                ("abs", 2, &move || cuda_c_abs(a, TILE, sz)),
                ("getSum", 1, &move || cuda_c_getSum(a, result, result, TILE, sz)),
                ("findMax", 1, &move || cuda_c_findMax(a, result, loc, TILE, sz)),
            ]
        };
        for (name, passes, call) in jobs {
            group.throughput(Throughput::Bytes((passes * len * size_of::<f32>()) as u64));
            group.bench_function(format!("{name} + {skew}"), |it| {
                it.iter_custom(|calls| time(side, calls, call))
            });
        }
    }
}

fn arithmetic(criterion: &mut Criterion) {
    for side in Side::available().filter(|&side| side != Side::GpuFromHost) {
        for len in [640 * 480, 1 << 28] {
            arithmetic_on(criterion, side, len);
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = arithmetic
}
criterion_main!(benches);

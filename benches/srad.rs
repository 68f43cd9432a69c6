//! SRAD's rate in pixel-iterations a second, beside a plain scalar loop.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recore::ffi::legacy::rodinia::{srad_cuda_1, srad_cuda_2};
use recore::ffi::library::recore_last_status;
use recore::ffi::srad::{recore_srad, recore_srad_options};
use testkit::{Array, Side, assert_close, assert_ok, device, noise};

const LAMBDA: f32 = 0.5;
const ITERATIONS: usize = 100;

fn speckled(pixels: usize) -> Vec<f32> {
    noise(0).take(pixels).map(f32::exp).collect()
}

/// Name, width, height, and the floats by which each array is off its alignment.
fn shapes(side: Side) -> [(String, usize, usize, usize); 3] {
    let edge = if side == Side::Gpu { 8192 } else { 2048 };
    [
        (format!("{edge}"), edge, edge, 0),
        (format!("{edge}_odd"), edge - 1, edge, 0),
        (format!("{edge}_unaligned"), edge, edge, 1),
    ]
}

fn wait(side: Side) {
    assert_ok(recore_last_status());
    if side == Side::Gpu {
        device::synchronise();
    }
}

fn filter(side: Side, [input, output]: &[Array<f32>; 2], shape: [usize; 3], iterations: usize) {
    let [width, height, skew] = shape;
    let options = recore_srad_options {
        placement: side.placement(),
        iterations: iterations as i64,
        lambda: LAMBDA,
        ..Default::default()
    };
    // SAFETY: callers make both arrays `skew` floats longer than the image.
    unsafe {
        let (input, output) = (input.ptr().add(skew), output.ptr().add(skew));
        recore_srad(input, output, width as i64, height as i64, &options);
    }
    wait(side);
}

/// One iteration as a textbook has it: statistics, coefficients and update, each a loop of its own.
fn plain_iteration(image: &mut [f32], terms: &mut [[f32; 5]], width: usize) {
    let (height, area) = (image.len() / width, image.len() as f64);
    let (mut sum, mut squares) = (0.0, 0.0);
    for &pixel in &*image {
        sum += f64::from(pixel);
        squares += f64::from(pixel).powi(2);
    }
    let q = (squares * area / (sum * sum) - 1.0) as f32;
    let at = |x: usize, y: usize| y.min(height - 1) * width + x.min(width - 1);
    for y in 0..height {
        for x in 0..width {
            let pixel = image[y * width + x];
            let (e, w) = (image[at(x + 1, y)] - pixel, image[at(x.max(1) - 1, y)] - pixel);
            let (n, s) = (image[at(x, y.max(1) - 1)] - pixel, image[at(x, y + 1)] - pixel);
            let rise = (e + w + n + s) / 4.0;
            let spread = (e * e + w * w + n * n + s * s) / 2.0 - rise * rise;
            let level = (pixel + rise).powi(2);
            let c = q * (1.0 + q) * level / (q * q * level + spread);
            terms[y * width + x] = [e, w, n, s, c.min(1.0)];
        }
    }
    for y in 0..height {
        for x in 0..width {
            let [e, w, n, s, c] = terms[y * width + x];
            let inflow = c * (n + w) + terms[at(x, y + 1)][4] * s + terms[at(x + 1, y)][4] * e;
            image[y * width + x] += LAMBDA / 4.0 * inflow;
        }
    }
}

fn whole_job(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("srad");
    let (_, width, height, _) = shapes(Side::Cpu)[0];
    let start = speckled(width * height);
    let (mut plain, mut terms) = (start.clone(), vec![[0.0; 5]; start.len()]);
    plain_iteration(&mut plain, &mut terms, width);
    for side in Side::available() {
        let arrays = [(); 2].map(|()| side.array(&start));
        filter(side, &arrays, [width, height, 0], 1);
        assert_close(&arrays[1].to_vec(), &plain, 2e-5);
    }
    group.throughput(Throughput::Elements(start.len() as u64));
    group.bench_function(BenchmarkId::new("plain_loop", width), |bencher| {
        bencher.iter(|| plain_iteration(&mut plain, &mut terms, width));
    });

    for side in Side::available() {
        let (_, width, height, _) = shapes(side)[0];
        let image = speckled(width * height + 1);
        let arrays = [(); 2].map(|()| side.array(&image));
        for (name, width, height, skew) in shapes(side) {
            group.throughput(Throughput::Elements((width * height * ITERATIONS) as u64));
            group.bench_function(BenchmarkId::new(side.name(), name), |bencher| {
                bencher.iter(|| filter(side, &arrays, [width, height, skew], ITERATIONS));
            });
        }
    }
}

fn pair(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("srad_pair");
    for side in Side::available().filter(|&side| side != Side::GpuFromHost) {
        let (_, width, height, _) = shapes(side)[0];
        let image = speckled(width * height + 1);
        let arrays = [(); 6].map(|()| side.array(&image));
        for (name, width, height, skew) in shapes(side) {
            let [e, w, n, s, j, c] = arrays.each_ref().map(|array| array.ptr().wrapping_add(skew));
            let (cols, rows) = (width as i32, height as i32);
            group.throughput(Throughput::Elements((width * height) as u64));
            group.bench_function(BenchmarkId::new(side.name(), name), |bencher| {
                bencher.iter(|| {
                    // SAFETY: each array has room for the image after its skew.
                    unsafe {
                        srad_cuda_1(e, w, n, s, j, c, cols, rows, 0.08, 16);
                        srad_cuda_2(e, w, n, s, j, c, cols, rows, LAMBDA, 0.08, 16);
                    }
                    wait(side);
                });
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = whole_job, pair
}
criterion_main!(benches);

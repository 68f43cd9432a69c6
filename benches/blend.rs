//! Blending's rate in masked pixels a second, for the original's 800 steps and to convergence.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recore::ffi::blend::{RECORE_BLEND_CONVERGE, recore_blend_options, recore_poisson_blend};
use testkit::{Side, assert_ok, device, noise};

const CHANNELS: usize = 4;

/// A name, the image's size, and whether a pixel is masked.
type Case = (&'static str, [usize; 2], fn(usize, usize) -> bool);

const CASES: [Case; 5] = [
    ("200x150", [500, 333], |x, y| is_in([5, 5, 200, 150], x, y)),
    ("800x600", [1920, 1080], |x, y| is_in([5, 5, 800, 600], x, y)),
    ("2000x1500", [3840, 2160], |x, y| is_in([900, 300, 2000, 1500], x, y)),
    ("far_apart", [3840, 2160], |x, y| {
        is_in([5, 5, 200, 150], x, y) || is_in([3600, 2000, 200, 150], x, y)
    }),
    ("thin_band", [3000, 3000], |x, y| x.abs_diff(y) < 3),
];

fn is_in([left, top, width, height]: [usize; 4], x: usize, y: usize) -> bool {
    (left..left + width).contains(&x) && (top..top + height).contains(&y)
}

/// A source that is the destination but darker, so that a converged blend gives the destination.
fn images(&(_, [width, height], is_masked): &Case) -> (Vec<u8>, Vec<u8>) {
    let mut dest: Vec<u8> =
        noise(0).take(width * height * CHANNELS).map(|it| 100 + (it * 150.0) as u8).collect();
    dest.chunks_mut(CHANNELS).for_each(|pixel| pixel[3] = 255);
    let mut source = vec![255; dest.len()];
    for pixel in (0..width * height).filter(|pixel| is_masked(pixel % width, pixel / width)) {
        (pixel * CHANNELS..(pixel + 1) * CHANNELS).for_each(|at| source[at] = dest[at] - 100);
    }
    (source, dest)
}

fn blending(criterion: &mut Criterion) {
    for (method, iterations) in [("converged", RECORE_BLEND_CONVERGE), ("800_steps", 800)] {
        let mut group = criterion.benchmark_group(format!("blend_{method}"));
        group.sample_size(10);
        for case @ &(name, size, _) in &CASES {
            let ((source, want), [width, height]) = (images(case), size.map(|side| side as i64));
            let masked = source.chunks(CHANNELS).filter(|pixel| pixel[0] != 255).count();
            group.throughput(Throughput::Elements(masked as u64));
            for side in Side::available() {
                let options = recore_blend_options {
                    placement: side.placement(),
                    iterations,
                    ..Default::default()
                };
                let arrays = [&source, &want, &source].map(|image| side.array(image));
                let [source, dest, output] = arrays.each_ref().map(|array| array.ptr());
                let blend = || {
                    // SAFETY: all three images have that size.
                    assert_ok(unsafe {
                        recore_poisson_blend(
                            source,
                            std::ptr::null(),
                            width,
                            height,
                            dest,
                            output,
                            width,
                            height,
                            CHANNELS as i32,
                            &options,
                        )
                    });
                    if side == Side::Gpu {
                        device::synchronise();
                    }
                };
                group.bench_function(BenchmarkId::new(side.name(), name), |bencher| {
                    bencher.iter(blend);
                    assert!(iterations != RECORE_BLEND_CONVERGE || arrays[2].to_vec() == want);
                });
            }
        }
    }
}

criterion_group!(benches, blending);
criterion_main!(benches);

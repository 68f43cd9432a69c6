//! Blending's rate in masked pixels a second, for the original's 800 steps and to convergence.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recore::ffi::blend::{RECORE_BLEND_CONVERGE, recore_blend_options, recore_poisson_blend};
use testkit::{Side, assert_ok, device, noise};

const CHANNELS: usize = 4;

/// A name, the image's size, the size of each masked rectangle, and their corners.
type Case = (&'static str, [usize; 2], [usize; 2], &'static [[usize; 2]]);

const CASES: [Case; 4] = [
    ("200x150", [500, 333], [200, 150], &[[5, 5]]),
    ("800x600", [1920, 1080], [800, 600], &[[5, 5]]),
    ("2000x1500", [3840, 2160], [2000, 1500], &[[900, 300]]),
    ("far_apart", [3840, 2160], [200, 150], &[[5, 5], [3600, 2000]]),
];

/// A source that is the destination but darker, so that a converged blend gives the destination.
fn images(&(_, [width, height], [wide, tall], corners): &Case) -> (Vec<u8>, Vec<u8>) {
    let mut dest: Vec<u8> =
        noise(0).take(width * height * CHANNELS).map(|it| 100 + (it * 150.0) as u8).collect();
    dest.chunks_mut(CHANNELS).for_each(|pixel| pixel[3] = 255);
    let mut source = vec![255; dest.len()];
    for (x, y) in corners.iter().flat_map(|&[x, top]| (top..top + tall).map(move |y| (x, y))) {
        let start = (y * width + x) * CHANNELS;
        (start..start + wide * CHANNELS).for_each(|at| source[at] = dest[at] - 100);
    }
    (source, dest)
}

fn blending(criterion: &mut Criterion) {
    for (method, iterations) in [("converged", RECORE_BLEND_CONVERGE), ("800_steps", 800)] {
        let mut group = criterion.benchmark_group(format!("blend_{method}"));
        group.sample_size(10);
        for case @ &(name, size, [wide, tall], corners) in &CASES {
            let ((source, want), [width, height]) = (images(case), size.map(|side| side as i64));
            group.throughput(Throughput::Elements((wide * tall * corners.len()) as u64));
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

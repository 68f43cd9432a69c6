//! TV denoising's rate in pixel-iterations a second.

use std::ptr;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recore::ffi::tv::{recore_tv_denoise, recore_tv_options};
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_ok, device};

struct Case {
    name: String,
    shape: [usize; 3],
    options: recore_tv_options,
    /// Floats by which the arrays are off their alignment.
    skew: usize,
}

/// Each rank's round shape, and what should cost about the same.
fn cases(side: Side) -> Vec<Case> {
    let on_gpu = side != Side::Cpu;
    let (flat, deep) = if on_gpu { (4096, 512) } else { (2048, 192) };
    let mut cases = vec![];
    for ([width, height, depth], iterations) in
        [([512, 512, 1], 300), ([flat, flat, 1], 300), ([deep; 3], 100)]
    {
        let plain =
            recore_tv_options { placement: side.placement(), iterations, ..Default::default() };
        let mut add = |variant: &str, width, options, skew| {
            let name = format!("{width}x{height}x{depth}{variant}");
            cases.push(Case { name, shape: [width, height, depth], options, skew });
        };
        add("", width, plain, 0);
        add("_stop_rule", width, recore_tv_options { tolerance: 1e-12, ..plain }, 0);
        match side {
            Side::Gpu => add("_unaligned", width - 1, plain, 1),
            Side::GpuFromHost if depth > 1 => {
                add("_2GiB", width, recore_tv_options { device_memory_limit: 2 << 30, ..plain }, 0);
            }
            _ => {}
        }
        if side == Side::Gpu && width * depth == 512 {
            add("_batch_of_256", width, recore_tv_options { batch: 256, ..plain }, 0);
        }
    }
    cases
}

fn denoise(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tv");
    for side in Side::available() {
        for Case { name, shape, options, skew } in cases(side) {
            let pixels = shape.iter().product::<usize>() * options.batch as usize;
            let mut arrays = None;
            group.throughput(Throughput::Elements(pixels as u64 * options.iterations as u64));
            group.bench_function(BenchmarkId::new(side.name(), name), |bencher| {
                let [input, output] = arrays.get_or_insert_with(|| {
                    let image = noisy_bands(shape, 0).into_iter().cycle().take(pixels + skew);
                    let image: Vec<f32> = image.collect();
                    [side.array(&image), side.array(&image)]
                });
                let [width, height, depth] = shape.map(|side| side as i64);
                bencher.iter(|| {
                    // SAFETY: both arrays have room for the batch after their skew.
                    assert_ok(unsafe {
                        let (input, output) = (input.ptr().add(skew), output.ptr().add(skew));
                        recore_tv_denoise(
                            input,
                            output,
                            width,
                            height,
                            depth,
                            &options,
                            ptr::null_mut(),
                        )
                    });
                    if side == Side::Gpu {
                        device::synchronise();
                    }
                });
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = denoise
}
criterion_main!(benches);

//! Each method's rate in pixel-iterations a second.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use testkit::denoisers::{Denoiser, Pixels, Run};
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_ok, device};

fn denoise(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("denoisers");
    for side in Side::available() {
        let (flat, deep) = if side == Side::Cpu { (1024, 96) } else { (4096, 256) };
        for shape @ [width, height, depth] in [[flat, flat, 1], [deep; 3]] {
            let (run, image) = (Run::new(side, shape, 100), noisy_bands(shape, 0));
            let (input, output) = (&side.array(&image), &side.array(&image));
            group.throughput(Throughput::Elements((run.pixels() * run.iterations) as u64));
            for mut method in Denoiser::defaults() {
                if let Denoiser::Dtv(options) = &mut method {
                    options.reference = input.ptr();
                }
                let name = format!("{}_{width}x{height}x{depth}", method.name().to_lowercase());
                group.bench_function(BenchmarkId::new(side.name(), name), |bencher| {
                    bencher.iter(|| {
                        assert_ok(method.call_as_is(
                            &run,
                            Pixels::Arrays { input, output },
                            &mut [],
                        ));
                        if side == Side::Gpu {
                            device::synchronise();
                        }
                    });
                });
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = denoise
}
criterion_main!(benches);

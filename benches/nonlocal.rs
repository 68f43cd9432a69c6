//! The regularisers that are no stencils, with their defaults, in pixels a second.

use std::ptr;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recore::ffi::common::recore_status;
use recore::ffi::energy::recore_tv_energy;
use recore::ffi::nonlocal::*;
use recore::ffi::tnv::recore_tnv_denoise;
use testkit::reference::tv::noisy_bands;
use testkit::{Side, assert_ok, device};

const NEIGHBOURS: usize = 15;
const CHANNELS: usize = 3;

fn regularisers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("nonlocal");
    for side in Side::available() {
        let len = if side == Side::Cpu { 512 } else { 2048 };
        let (image, entries) = (noisy_bands([len, len, CHANNELS], 0), NEIGHBOURS * len * len);
        let arrays = [&image, &image, &vec![0.0; entries]].map(|values| side.array(values));
        let tables = [(); 2].map(|()| side.array(&vec![0; entries]));
        let [input, output, weights] = arrays.each_ref().map(|array| array.ptr());
        let ([x, y], z) = (tables.each_ref().map(|table| table.ptr()), ptr::null_mut());
        let [n, count, channels] = [len, NEIGHBOURS, CHANNELS].map(|size| size as i64);
        let options =
            recore_patch_select_options { placement: side.placement(), ..Default::default() };

        group.throughput(Throughput::Elements((len * len) as u64));
        let mut time = |name: &str, job: &dyn Fn() -> recore_status| {
            group.bench_function(
                BenchmarkId::new(side.name(), format!("{name}_{len}")),
                |bencher| {
                    bencher.iter(|| {
                        assert_ok(job());
                        if side == Side::Gpu {
                            device::synchronise();
                        }
                    });
                },
            );
        };
        // SAFETY: each array is at least as large as these sizes ask.
        unsafe {
            let select = || recore_patch_select(input, x, y, z, weights, n, n, 1, count, &options);
            time("patch_select", &select);
            if side == Side::Cpu {
                // The tables are needed even if a filter has left out the benchmark above.
                assert_ok(select());
                time("nltv", &|| {
                    recore_nltv_denoise(
                        input,
                        output,
                        x,
                        y,
                        z,
                        weights,
                        n,
                        n,
                        1,
                        count,
                        ptr::null(),
                    )
                });
                time("tnv", &|| {
                    recore_tnv_denoise(input, output, n, n, channels, ptr::null(), ptr::null_mut())
                });
                time("tv_energy", &|| {
                    recore_tv_energy(input, output, n, n, 1, ptr::null(), &mut 0.0)
                });
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = regularisers
}
criterion_main!(benches);

//! Box counting of about 1 GiB, in bytes a second, beside what the memory allows.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use recore::ffi::boxcount::{recore_box_count, recore_box_options};
use testkit::{Side, assert_ok, yardstick};

/// Each with how many bytes it begins past an aligned address.
const GRIDS: [(&[i64], usize); 5] = [
    (&[1024, 1024, 1024], 0),
    (&[1024, 1024, 1024], 1),
    (&[1023, 1025, 1021], 0),
    (&[32768, 32768], 0),
    (&[181, 181, 181, 181], 0),
];
const SET_EVERY: usize = 199;

fn box_counting(criterion: &mut Criterion) {
    let mut bytes = vec![0_u8; (1 << 30) + 1];
    bytes.iter_mut().step_by(SET_EVERY).for_each(|byte| *byte = 1);
    for side in Side::available() {
        let mut group = criterion.benchmark_group(format!("boxcount/{}", side.name()));
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        let array = side.array(&bytes);
        let (name, moved, work) = yardstick(side, &array);
        group.throughput(Throughput::Bytes(moved)).bench_function(name, |it| it.iter(&work));

        let options = recore_box_options { placement: side.placement(), ..Default::default() };
        for (shape, skew) in GRIDS {
            let (grid, voxels) = (array.ptr().wrapping_add(skew), shape.iter().product::<i64>());
            let count = || {
                let (mut counts, rank) = ([0; 16], shape.len() as i32);
                // SAFETY: the array is as large as any of the grids.
                assert_ok(unsafe {
                    recore_box_count(grid, shape.as_ptr(), rank, counts.as_mut_ptr(), 16, &options)
                });
                counts
            };
            let set = (skew + voxels as usize).div_ceil(SET_EVERY) - skew.div_ceil(SET_EVERY);
            assert_eq!(count()[0], set as i64);
            group.throughput(Throughput::Bytes(voxels as u64));
            group.bench_function(format!("{shape:?} + {skew}"), |it| it.iter(count));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = box_counting
}
criterion_main!(benches);

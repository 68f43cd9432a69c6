//! Every export against null, zero, negative, overflowing, misaligned and overlapping arguments,
//! NaN and infinity. A host array ends at a forbidden page, so even a stray read shows.

use std::ptr;

use proptest::prelude::*;
use proptest::sample::Index;
use recore::ffi::blend::recore_poisson_blend;
use recore::ffi::boxcount::recore_box_count;
use recore::ffi::common::recore_status::*;
use recore::ffi::legacy::{ccpi::*, cs344::*, fastbc::*, ilab::*, rodinia::*};
use recore::ffi::library::recore_last_call_wrote;
use recore::ffi::srad::recore_srad;
use recore::ffi::tv::recore_tv_denoise;
use testkit::calls::{EXPORTS, Export, Setup};
use testkit::process::{self, forked};
use testkit::{Side, assert_refused, for_all, last_error, named, why_no_gpu};

use crate::hide_gpus;

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("arguments":
        the_catalogue_has_every_export,
        each_fault_alone,
        faults_together,
        faults_together_on_the_real_driver,
        sizes_past_the_limits_are_refused_before_any_access,
        only_the_original_entry_points_print_their_refusals,
    )
}

fn the_catalogue_has_every_export() {
    let without_arguments = "recore_version recore_last_status recore_last_error \
        recore_last_call_wrote recore_last_backend recore_device_count recore_release_memory \
        recore_num_threads";
    let mut tested: Vec<&str> = EXPORTS.iter().map(Export::symbol).collect();
    tested.extend(without_arguments.split_whitespace());
    // It cannot fail. `tests/dropin/test_cilreg.py` counts the threads.
    tested.push("recore_follow_openmp");
    // It needs a GPU to succeed, so `several_gpus` has its tests.
    tested.push("recore_describe_device");
    let mut exported = include_str!("../../exports.txt").lines();
    assert_eq!(exported.find(|symbol| !tested.contains(symbol)), None);
}

/// A call is refused by name and changes nothing, or works and changes only its outputs. If it
/// works on overlapping arrays, it does so as if its inputs had been copied first.
fn check(export: &'static Export, setup: &Setup) {
    let call = export.prepare(setup);
    eprintln!("{call}");
    let (status, message) = (call.run(), last_error());
    call.assert_no_write_goes_unreported();
    match status {
        RECORE_OK => assert!(!call.must_be_refused(), "{call} was accepted"),
        RECORE_INVALID_ARGUMENT => {
            assert!(!setup.faults.is_empty(), "{call}: {message}");
            assert!(message.starts_with(call.function()), "{call}: {message}");
            assert_eq!(recore_last_call_wrote(), 0, "{call}: {message}");
            return assert!(call.wrote_nothing(), "{call} was refused, but wrote");
        }
        // For a tolerance that no float can meet, and for a limit on memory that no job can.
        RECORE_NOT_CONVERGED | RECORE_OUT_OF_MEMORY if !call.must_be_refused() => {}
        _ => panic!("{call}: {status:?}: {message}"),
    }
    assert!(call.wrote_only_outputs(), "{call} wrote outside its outputs");
    if status == RECORE_OK && call.has_overlap() && !call.outputs_overlap() {
        call.assert_results(&export.results(&Setup { copy_overlaps: true, ..setup.clone() }));
    }
}

fn each_fault_alone() {
    hide_gpus();
    for export in EXPORTS {
        for (seed, shape) in [(1, [19, 9, 1]), (2, [19, 9, 3])] {
            let setup = Setup { seed, ..Setup::new(Side::Cpu, shape) };
            check(export, &setup);
            for fault in 0..export.prepare(&setup).possible_faults() {
                check(export, &Setup { faults: vec![fault], ..setup.clone() });
            }
        }
    }
}

fn check_random_faults(side: Side, cases_per_export: u32) {
    let shapes = [1..40_usize, 1..20, 1..4];
    let faults = prop::collection::vec(any::<Index>(), 1..4);
    for export in EXPORTS {
        // The arithmetic functions have few arguments, and much in common.
        let cases = cases_per_export / if export.name.starts_with("cuda_c_") { 8 } else { 1 };
        let strategy = (shapes.clone(), any::<(u8, bool)>(), faults.clone());
        for_all(cases, strategy, |(shape, (seed, in_place), faults)| {
            let mut setup = Setup { seed: seed.into(), in_place, ..Setup::new(side, shape) };
            let possible = export.prepare(&setup.on_cpu()).possible_faults();
            setup.faults = faults.iter().map(|fault| fault.index(possible)).collect();
            check(export, &setup);
        });
    }
}

fn faults_together() {
    hide_gpus();
    check_random_faults(Side::Cpu, 400);
}

fn faults_together_on_the_real_driver() {
    why_no_gpu().inspect(|reason| process::skip(reason));
    check_random_faults(Side::Gpu, 48);
}

fn sizes_past_the_limits_are_refused_before_any_access() {
    const INT: i32 = i32::MAX;
    // Each array is one element, and any access beyond it would be to a size of exabytes.
    let mut words = [0_u64; 6];
    let [a, b, c, d, e, f] = words.each_mut().map(|word| ptr::from_mut(word).cast::<f32>());
    let too_large = || assert_refused("too large");
    // SAFETY: these sizes must be refused whatever the pointers are.
    unsafe {
        assert_eq!(TV_FGP_GPU_main(a, b, c, 0.1, 1, 0.0, 0, 0, INT, INT, INT), -1);
        too_large();
        your_blend(a.cast(), 1 << 32, 1 << 32, b.cast(), c.cast());
        too_large();
        srad_cuda_1(a, b, c, d, e, f, INT, INT, 0.1, 16);
        too_large();
        srad_cuda_2(a, b, c, d, e, f, INT, INT, 0.5, 0.1, 16);
        too_large();
        cuda_c_inplaceAttenuateBorders(a, 1, 256, INT, INT);
        too_large();
        for count in [CudaBC2D, CudaBC3D, CudaBC4D] {
            assert_eq!(count(a.cast(), 1 << 32, 32, 128, 1, b.cast()), 1);
            too_large();
        }
        // The products wrap round to 0.
        recore_box_count(a.cast(), [1 << 16; 4].as_ptr(), 4, b.cast(), 1, ptr::null());
        too_large();
        recore_tv_denoise(a, b, 1 << 22, 1 << 21, 1 << 21, ptr::null(), ptr::null_mut());
        too_large();

        // One side is too long, though the whole could be addressed.
        recore_tv_denoise(a, a, 1 << 31, 1, 1, ptr::null(), ptr::null_mut());
        assert_refused("2147483647");
        recore_srad(a, a, 1, 1 << 31, ptr::null());
        assert_refused("1073741824");
        let (bytes, long) = (a.cast(), (1 << 30) + 1);
        recore_poisson_blend(bytes, bytes, 1, 1, bytes, bytes, long, 1, 3, ptr::null());
        too_large();
    }
    assert_eq!(words, [0; 6]);
}

fn only_the_original_entry_points_print_their_refusals() {
    for export in EXPORTS {
        let setup = Setup::new(Side::Cpu, [19, 9, 1]);
        let spoiled = |fault| export.prepare(&Setup { faults: vec![fault], ..setup.clone() });
        let call = (0..).map(spoiled).find(|call| call.must_be_refused()).unwrap();
        let printed = forked(|| assert_eq!(call.run(), RECORE_INVALID_ARGUMENT));
        let lines = usize::from(!call.function().starts_with("recore_"));
        assert_eq!(printed.lines().count(), lines, "{call}: {printed}");
        assert_eq!(printed.matches(&format!("recore: {}: ", call.function())).count(), lines);
    }
}

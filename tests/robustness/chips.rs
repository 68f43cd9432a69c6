//! Every kernel and every launch fits each of ten chips, by the chip's published limits and by what
//! the compiler says that the kernel takes.

use std::collections::BTreeSet;

use plankit::{CHIPS, Chip, Resources};
use recore::ffi::common::recore_status::RECORE_INTERNAL_ERROR;
use recore::ffi::library::recore_last_status;
use testkit::calls::{EXPORTS, Setup};
use testkit::double::driver;
use testkit::process::{self, alone};
use testkit::{Side, Trial, last_error};

use crate::Driver;

const TABLE: &str = include_str!(concat!(env!("OUT_DIR"), "/kernel_resources.tsv"));
/// What any chip allows a kernel to declare.
const MAX_STATIC_SHARED_BYTES: usize = 48 << 10;
/// From this chip on, kernels prefetch to shared memory, of which a block has at least 99 KiB.
const AMPERE: u32 = 80;

/// Tiny, odd, thin and large, as flat images and as volumes.
const SHAPES: [[usize; 3]; 8] = [
    [3, 2, 1],
    [203, 171, 1],
    [5, 9000, 1],
    [9000, 5, 1],
    [1536, 1400, 1],
    [3, 4, 5],
    [70, 45, 33],
    [128, 96, 40],
];

pub fn tests() -> Vec<Trial> {
    let test = |chip: &'static Chip| {
        let name = format!("chips::everything_fits_the_{}", chip.name.replace(' ', "_"));
        alone(&name, || everything_fits(chip))
    };
    CHIPS.iter().map(test).collect()
}

fn everything_fits(chip: &Chip) {
    Driver::Double.install();
    let kernels = Resources::on(chip, TABLE);
    for kernel in &kernels {
        assert!(kernel.static_shared_bytes <= MAX_STATIC_SHARED_BYTES, "{kernel:?}");
        let in_registers = kernel.registers * size_of::<u32>();
        assert!(kernel.spilled_bytes <= in_registers / 2, "a third of it is spilled: {kernel:?}");
        // This also covers the variants that no call below reaches. 1024 stands for no launch bound.
        let threads = if kernel.max_threads < 1024 { kernel.max_threads } else { 256 };
        assert!(kernel.resident_blocks(chip, threads, 0) > 0, "{kernel:?}");
    }

    // A chip that is older than all the build's code still lends its limits to the planners.
    let built_for = kernels[0].capability;
    if built_for >= AMPERE && chip.capability < AMPERE {
        process::skip("the build has no code for chips before Ampere");
    }
    driver().gpus[0].chip = Chip { capability: chip.capability.max(built_for), ..*chip };
    driver().kernel_resources = Some(TABLE);
    launch_everything();
    let cores = |names: &mut dyn Iterator<Item = &str>| -> BTreeSet<String> {
        names.map(|name| name.split('_').next().unwrap().into()).collect()
    };
    let launched = cores(&mut driver().launched_kernels.iter().map(String::as_str));
    assert_eq!(launched, cores(&mut kernels.iter().map(|it| it.kernel)));

    if built_for / 10 != chip.capability / 10 || built_for > chip.capability {
        process::skip(&format!(
            "the build has no machine code for it; that for sm_{built_for} fits"
        ));
    }
}

/// The double aborts at a launch that does not fit.
fn launch_everything() {
    let is_alike = |name: &str| name.starts_with("cuda_c_") && name.contains("Scalar");
    for shape in SHAPES {
        let is_large = shape.iter().product::<usize>() > 400_000;
        let is_worth_it =
            |name: &str| !is_alike(name) && (!is_large || name.starts_with("recore_"));
        for export in EXPORTS.iter().filter(|export| is_worth_it(export.name)) {
            export.prepare(&Setup { iterations: 11, ..Setup::new(Side::Gpu, shape) }).run();
            assert_ne!(recore_last_status(), RECORE_INTERNAL_ERROR, "{}", last_error());
        }
    }
}

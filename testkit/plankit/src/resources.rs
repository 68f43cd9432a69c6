//! Reads `kernel_resources.tsv`, in which the build records what each kernel takes of each chip.

use crate::Chip;

#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub kernel: &'static str,
    /// The compute capability that it was compiled for.
    pub capability: u32,
    /// For each thread.
    pub registers: usize,
    /// The local memory of each thread, if the kernel is out of registers, and otherwise 0.
    pub spilled_bytes: usize,
    pub static_shared_bytes: usize,
    pub max_threads: usize,
}

/// The [`Resources`] of all kernels, as built for `chip`. For use in recore's own package.
#[macro_export]
macro_rules! resources_on {
    ($chip:expr) => {
        $crate::Resources::on(
            $chip,
            include_str!(concat!(env!("OUT_DIR"), "/kernel_resources.tsv")),
        )
    };
}

impl Resources {
    /// The rows of the newest code that `chip` can run. If the build has none that old, they are
    /// those of its oldest. Empty for a build without kernels.
    pub fn on(chip: &Chip, table: &'static str) -> Vec<Self> {
        let mut rows: Vec<Self> = table.lines().skip(1).map(Self::parse).collect();
        let built = || rows.iter().map(|row| row.capability);
        let chosen = built().filter(|&it| it <= chip.capability).max().or(built().min());
        rows.retain(|row| Some(row.capability) == chosen);
        rows
    }

    pub fn resident_blocks(&self, chip: &Chip, threads: usize, dynamic_shared: usize) -> usize {
        if threads > self.max_threads {
            return 0;
        }
        chip.resident_blocks(threads, self.registers, self.static_shared_bytes + dynamic_shared)
    }

    fn parse(line: &'static str) -> Self {
        let (kernel, figures) = line.split_once('\t').unwrap();
        let figures: Vec<usize> = figures.split('\t').map(|it| it.parse().unwrap()).collect();
        let [chip, registers, spill_stores, _loads, stack, static_shared_bytes, max_threads] =
            figures.try_into().unwrap();
        let (capability, spilled_bytes) = (chip as u32, if spill_stores > 0 { stack } else { 0 });
        Self { kernel, capability, registers, spilled_bytes, static_shared_bytes, max_threads }
    }
}

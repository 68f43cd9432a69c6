//! The published limits of ten GPUs, and the occupancy that follows from them.
//!
//! The limits of a compute capability are those of NVIDIA's CUDA programming guide, and the units of
//! allocation those of its occupancy calculator.

const KIB: usize = 1 << 10;
const WARP: usize = 32;
/// For a multiprocessor and for a block, on all of these chips.
const REGISTERS: usize = 64 << 10;
/// A warp's registers come in units of this many.
const REGISTER_UNIT: usize = 256;
const MAX_THREADS_PER_BLOCK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    /// Its compute capability, written as 86 for 8.6.
    pub capability: u32,
    pub multiprocessors: usize,
    pub memory_bytes: usize,
    pub threads_per_multiprocessor: usize,
    pub blocks_per_multiprocessor: usize,
    /// In bytes.
    pub shared_per_multiprocessor: usize,
    /// In bytes, for a kernel that has opted in to more than 48 KiB.
    pub shared_per_block: usize,
}

macro_rules! chips {
    ($($id:ident $name:literal $capability:literal $multiprocessors:literal $gib:literal
       $threads:literal $blocks:literal $shared_kib:literal $block_kib:literal)+) => {
        $(pub const $id: Chip = Chip {
            name: $name,
            capability: $capability,
            multiprocessors: $multiprocessors,
            memory_bytes: $gib << 30,
            threads_per_multiprocessor: $threads,
            blocks_per_multiprocessor: $blocks,
            shared_per_multiprocessor: $shared_kib * KIB,
            shared_per_block: $block_kib * KIB,
        };)+
        pub static CHIPS: [Chip; 10] = [$($id),+];
    };
}

chips! {
    //                                     For each multiprocessor:     For a block:
    //                  capability SMs GiB threads blocks shared KiB    shared KiB
    P100     "P100"      60         56  16  2048    32      64            48
    GTX_1080 "GTX 1080"  61         20   8  2048    32      96            48
    V100     "V100"      70         80  16  2048    32      96            96
    T4       "T4"        75         40  16  1024    16      64            64
    A100     "A100"      80        108  40  2048    32     164           163
    RTX_3090 "RTX 3090"  86         82  24  1536    16     100            99
    RTX_4090 "RTX 4090"  89        128  24  1536    24     100            99
    H100     "H100"      90        132  80  2048    32     228           227
    B200     "B200"     100        148 180  2048    32     228           227
    RTX_5090 "RTX 5090" 120        170  32  1536    24     100            99
}

impl Chip {
    /// How many blocks a multiprocessor holds at once. 0 if it cannot run one. `registers` is for
    /// each thread, and `shared_bytes` counts static and dynamic memory.
    pub fn resident_blocks(&self, threads: usize, registers: usize, shared_bytes: usize) -> usize {
        let warps = threads.div_ceil(WARP);
        // A warp's registers lie in one of a multiprocessor's partitions.
        let warps_in = |partitions: usize| {
            let of_warp = (registers.max(1) * WARP).next_multiple_of(REGISTER_UNIT);
            REGISTERS / partitions / of_warp * partitions
        };
        // The P100 has two partitions, but refuses a block that would not fit in four.
        let partitions = if self.capability == 60 { 2 } else { 4 };
        let is_allowed = (1..=MAX_THREADS_PER_BLOCK).contains(&threads)
            && warps <= warps_in(4)
            && shared_bytes <= self.shared_per_block;
        if !is_allowed {
            return 0;
        }
        let (reserved, unit) = if self.capability >= 80 { (KIB, 128) } else { (0, 256) };
        let shared = (shared_bytes + reserved).next_multiple_of(unit).max(1);
        self.blocks_per_multiprocessor
            .min(self.threads_per_multiprocessor / WARP / warps)
            .min(warps_in(partitions) / warps)
            .min(self.shared_per_multiprocessor / shared)
    }
}

//! Launch parameters that were chosen by measurement, for each chip.
//!
//! A tuning only states a preference. What fits comes from the device: `Gpu::resident_blocks` and
//! `Gpu::shared_memory`. A wave is as many blocks as the whole GPU holds at once.

pub struct Tuning {
    /// The most blocks on each multiprocessor for a sum or an extreme.
    pub reduction_blocks: usize,
    /// The most waves in a launch of box counting.
    pub box_waves: usize,
    /// With more patches than this for each multiprocessor, FGP in 2D goes in strips.
    pub fgp_patch_turns: usize,
    /// The most waves in a launch of a blending kernel that strides over its points.
    pub blend_waves: usize,
    /// The halo of a large and of a small Jacobi tile, which is also the steps in a launch.
    /// Multiples of four, and less than half of the tile's sides.
    pub blend_large_halo: usize,
    pub blend_small_halo: usize,
    /// A multiprocessor blends about this many pixels in the time that the launches for one more
    /// region take.
    pub blend_region_overhead: usize,
    /// SRAD takes tall tiles if they make at least this many waves.
    pub srad_tall_waves: usize,
}

/// For a chip that was not measured.
pub const DEFAULT: Tuning = Tuning {
    reduction_blocks: 8,
    box_waves: 8,
    fgp_patch_turns: 1,
    blend_waves: 2,
    blend_large_halo: 16,
    blend_small_halo: 20,
    blend_region_overhead: 4000,
    srad_tall_waves: 1,
};

pub const H100: Tuning = Tuning {
    // 2% faster than 8, 16 or 40.
    reduction_blocks: 4,
    // Evens out the end of a launch: on odd shapes, 4% faster than 4.
    box_waves: 16,
    fgp_patch_turns: 3,
    // From 1 to 8, the times differ by 4% at most.
    blend_waves: 2,
    // 8 and 12 are up to 7% slower.
    blend_large_halo: 16,
    // Small regions are bound by launches: 5% faster than 16.
    blend_small_halo: 20,
    ..DEFAULT
};

/// For a compute capability, written as 90 for 9.0.
pub fn for_chip(chip: u32) -> &'static Tuning {
    match chip {
        90 => &H100,
        _ => &DEFAULT,
    }
}

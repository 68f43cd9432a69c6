//! What `kernels/boxcount.cu` and its launcher share.

pub const BOX_THREADS: u32 = 256;
/// A thread packs this many bytes of each of `BOX_PACK_ROWS` rows at a time.
pub const BOX_CHUNK: u32 = 16;
pub const BOX_PACK_ROWS: u32 = 8;

/// In both structs, `extents` has x first, and rows of bits are padded with zeros to whole words.
#[repr(C)]
pub struct BoxPack {
    pub grid: *const u8,
    pub extents: [usize; 4],
    /// Gets level 1.
    pub bits: *mut u32,
    /// Those of levels 0 and 1, which are added to.
    pub counts: *mut u64,
    /// The threads' work, as a grid of its own: its extents along x and y, and its size.
    pub chunks: u32,
    pub bands: u32,
    pub items: u32,
}

#[repr(C)]
pub struct BoxCoarsen {
    pub from: *mut u32,
    pub extents: [usize; 4],
    /// Gets the next level. Further ones take turns in `from` and here.
    pub to: *mut u32,
    /// Those of the new levels, which are added to.
    pub counts: *mut u64,
    /// More than one needs a grid of a single block.
    pub levels: u32,
}

kernels! {
    file boxcount;
    fn box_pack[_2d _3d _4d](BoxPack);
    fn box_pack_skewed[_2d _3d _4d](BoxPack);
    fn box_coarsen(BoxCoarsen);
}

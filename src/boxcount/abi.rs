//! What `kernels/boxcount.cu` and its launcher share.

pub const BOX_THREADS: u32 = 256;
/// A thread packs this many bytes of each of `BOX_PACK_ROWS` rows at a time.
pub const BOX_CHUNK: u32 = 16;
pub const BOX_PACK_ROWS: u32 = 8;
/// To merge rows or to outline them, a thread takes one word of so many at a time.
pub const BOX_COLUMN_ROWS: u32 = 8;

/// In all structs, `extents` has x first, and rows of bits are padded with zeros to whole words.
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

/// Along one axis, voxel `i` lies in box `(i + shift) / side`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BoxCut {
    pub side: usize,
    pub shift: usize,
}

#[repr(C)]
pub struct BoxBits {
    /// A slab of `rows` rows. All else is of the whole grid.
    pub grid: *const u8,
    pub extents: [usize; 4],
    pub bits: *mut u32,
    /// Unless null, eight maxima: the complement of the object's start along each axis, and its ends.
    pub bounds: *mut u32,
    pub first_row: u32,
    pub rows: u32,
}

#[repr(C)]
pub struct BoxOutline {
    pub from: *const u32,
    pub extents: [usize; 4],
    pub to: *mut u32,
    pub rank: usize,
}

#[repr(C)]
pub struct BoxCrop {
    pub from: *const u32,
    pub extents: [usize; 4],
    /// Where the boxes start. No bit outside them is set.
    pub corner: [usize; 4],
    /// Gets level 1, which has the extents `boxes`.
    pub to: *mut u32,
    pub boxes: [usize; 4],
    /// Those of levels 0 and 1, which are added to.
    pub counts: *mut u64,
}

#[repr(C)]
pub struct BoxMerge {
    pub from: *const u32,
    pub extents: [usize; 4],
    /// Starts as zeros, and has the extents `boxes`.
    pub to: *mut u32,
    pub boxes: [usize; 4],
    pub y: BoxCut,
    pub z: BoxCut,
    pub t: BoxCut,
}

#[repr(C)]
pub struct BoxTally {
    pub bits: *const u32,
    pub count: *mut u64,
    pub cut: BoxCut,
    /// Has the bits 0, side, 2 * side, ...
    pub multiples: u32,
    /// Those of a row, and of all rows.
    pub words: u32,
    pub items: u32,
}

kernels! {
    file boxcount;
    fn box_pack[_2d _3d _4d](BoxPack);
    fn box_pack_skewed[_2d _3d _4d](BoxPack);
    fn box_coarsen(BoxCoarsen);
    fn box_bits(BoxBits);
    fn box_outline(BoxOutline);
    fn box_crop(BoxCrop);
    fn box_merge(BoxMerge);
    fn box_tally(BoxTally);
}

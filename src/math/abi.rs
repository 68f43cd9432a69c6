//! What `kernels/math.cu` and its launcher share.

pub const MATH_THREADS: u32 = 256;
/// The floats in a cache line. A map's threads are lined up with those of its result.
pub const MATH_LINE: u32 = 32;
/// The floats in one access, and in a map's thread: two or four accesses each are no faster.
pub const MATH_QUAD: u32 = 4;
/// The floats that a thread of a reduction loads at a time.
pub const MATH_REDUCE_BATCH: u32 = 16;
/// The most blocks that a reduction has room for.
pub const MATH_MAX_BLOCKS: u32 = 2048;

/// A function of `a`, from the first image, and `b`: the second image, or else the first scalar,
/// or else the first value.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MathOperation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Larger,
    Magnitude,
    /// `b`, without reading `a`.
    Fill,
    Absolute,
    Square,
    SquareRoot,
    /// To the two values.
    Clamp,
    /// From the range of the two scalars to that of the two values.
    Normalize,
}

/// Inputs that are not needed are null.
#[repr(C)]
pub struct MathMap {
    pub images: [*const f32; 2],
    pub scalars: [*const f32; 2],
    pub values: [f32; 2],
    pub result: *mut f32,
    pub len: u32,
    pub operation: MathOperation,
}

#[repr(C)]
pub struct MathTotal {
    pub image: *const f32,
    pub result: *mut f32,
    pub len: u32,
    pub divisor: u32,
}

#[repr(C)]
pub struct MathExtreme {
    pub image: *const f32,
    pub value: *mut f32,
    /// May be null.
    pub index: *mut i32,
    pub len: u32,
    /// 1 for the maximum, -1 for the minimum.
    pub sign: f32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MathBorders {
    pub image: *mut f32,
    pub width: u32,
    pub height: u32,
    pub border: u32,
    /// How many rows, and how many columns, lie in a border.
    pub rows: u32,
    pub columns: u32,
}

kernels! {
    file math;
    fn math_map(MathMap);
    fn math_total(MathTotal);
    fn math_extreme(MathExtreme);
    fn math_borders(MathBorders);
}

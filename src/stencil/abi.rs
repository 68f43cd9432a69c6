//! What the engine shares with the kernels of every method.

use bytemuck::{Pod, Zeroable};

/// The stop rule looks at every fifth iteration, and ends the run at its fourth hit.
pub const CHECK_EVERY: usize = 5;
pub const HITS_TO_STOP: usize = 4;
pub const MAX_CHECKS_PER_PASS: usize = 3;
#[expect(dead_code, reason = "only the kernels use it")]
pub const MAX_WARPS_PER_BLOCK: usize = 16;

/// The generic kernel's block, which has a thread for each pixel of its tile.
pub const MARCH_THREADS: u32 = 256;

/// Squared norms, of an iteration's change to the image and of the new image.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Sums {
    pub change: f64,
    pub image: f64,
}

/// What the stop rule has found for one image so far.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Verdict {
    /// A number of iterations, or 0 while the run goes on.
    pub stopped_after: i64,
    pub change: f32,
    pub hits: u32,
}

/// Where a pass adds up its checks of one image. Starts as zeros.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct CheckRecord {
    pub verdict: Verdict,
    /// Over the pass's launches so far, counted back from its last check.
    pub sums: [Sums; MAX_CHECKS_PER_PASS],
    pub blocks_done: u32,
    pub padding: u32,
}

/// An axis of the image, and its stride in the caller's arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extent {
    pub len: i64,
    pub stride: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Planes {
    pub start: i64,
    pub end: i64,
}

/// Planes in a ring buffer, as one launch sees them. Plane z is z planes past `start`, or from
/// `wraps_at` on, `len` planes before that.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RingView {
    pub start: *mut f32,
    pub wraps_at: i32,
    pub len: i32,
}

/// The images of a launch. The state of each lies plane by plane.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Batch {
    pub across: Extent,
    pub down: Extent,
    pub along: Extent,
    /// Pixels in a plane of state, padded to a multiple of 4.
    pub area: i64,
    /// Floats from one image's state to the next's.
    pub state_stride: i64,
    /// Unless null, one for each image. Only those whose verdict has this `stopped_after` take part.
    pub records: *mut CheckRecord,
    pub stopped_after: i64,
}

/// The checks of a pass: of its last iteration, and of each fifth before it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Checks {
    /// `count` for each block.
    pub of_blocks: *mut Sums,
    /// See `Verdict::judge`.
    pub threshold: f64,
    /// If not 0, this launch completes the sums, and the pass ends after so many iterations.
    pub judged_after: i32,
    pub count: i32,
}

/// One launch: some iterations on some planes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pass {
    pub batch: Batch,
    pub input: RingView,
    /// Has no planes if the run begins with this pass, from no given state.
    pub from: RingView,
    /// Has no planes if nobody needs the new state.
    pub to: RingView,
    /// Gets the image if `is_last`, and if a pass of one check may end the run.
    pub output: *mut f32,
    pub checks: Checks,
    pub planes: Planes,
    /// Blocks go across, down, along in segments of `segment` planes, and then to the next image.
    pub tiles_across: u32,
    pub tiles_down: u32,
    pub segments: u32,
    pub segment: i32,
    pub iterations: i32,
    pub is_last: i32,
}

/// One component of a field, in the state and in the caller's array.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Component {
    /// A pixel's float is `in_state + pixel * stride` into its plane.
    pub in_state: i64,
    pub stride: i64,
    pub in_array: i64,
}

/// A copy of some planes of one field, between the state and the caller's layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Transfer {
    pub batch: Batch,
    pub state: RingView,
    pub plane_floats: i64,
    /// Holds `planes` alone.
    pub array: *mut f32,
    pub planes: Planes,
    /// One, or one for each axis.
    pub components: [Component; 3],
    pub component_count: i32,
    pub blocks_per_image: u32,
}

kernels! {
    file stencil_transfer;
    fn stencil_import(Transfer);
    fn stencil_export(Transfer);
}

//! What the engine shares with the kernels of every method.

use bytemuck::{Pod, Zeroable};

/// The stop rule looks at every fifth iteration, and ends the run at its fourth hit.
pub const CHECK_EVERY: usize = 5;
pub const HITS_TO_STOP: usize = 4;
pub const MAX_CHECKS_PER_PASS: usize = 3;

/// A sum over an image is an integer in limbs of 64 bits, of which `LIMB_BITS` overlap no other.
/// The lowest bit stands for 2 to the power of `LOWEST_BIT`.
pub const LIMBS: usize = 16;
pub const LIMBS_PER_CHECK: usize = 2 * LIMBS;
#[expect(dead_code, reason = "only the kernels use it")]
pub const LIMB_BITS: i32 = 37;
#[expect(dead_code, reason = "only the kernels use it")]
pub const LOWEST_BIT: i32 = -296;

/// In a kernel of strips: their width, how far apart those of a block are, and the most that it has.
pub const STRIP_WIDTH: usize = 128;
pub const STRIP_SPACING: usize = 112;
pub const MOST_STRIPS: usize = 4;

/// In the generic kernel: each thread's pixels, and in 3D each block's warps.
pub const MARCH_PIXELS: usize = 4;
pub const MARCH_WARPS: usize = 8;
/// The rows that are on their way to shared memory. `Pointwise::PREFETCH_3D` is the same for planes.
pub const MARCH_PREFETCH_2D: usize = 3;

/// Squared norms, of an iteration's change to the image and of the new image. An evaluation of a
/// `Certificate` puts its duality gap and its objective in their places.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Sums {
    pub change: f64,
    pub image: f64,
}

/// A method with a `Certificate` works on `(pixel - offset) * per_unit`, and keeps its result from
/// `least` to `most`. A `unit` of 0 says that the result is the input, kept so.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Scaling {
    pub offset: f32,
    pub unit: f32,
    pub per_unit: f32,
    /// The same for the guide.
    pub per_weight: f32,
    pub least: f32,
    pub most: f32,
}

/// What the stop rule has found for one image so far.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Verdict {
    /// A number of iterations, or 0 while the run goes on.
    pub stopped_after: i32,
    pub hits: u32,
    /// Those of the latest check.
    pub last: Sums,
}

/// For each of a pass's checks, counted back from its last: the limbs of both its `Sums`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PassSums {
    pub limbs: [[u64; LIMBS_PER_CHECK]; MAX_CHECKS_PER_PASS],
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
    pub verdicts: *const Verdict,
    pub stopped_after: i32,
}

/// What a pass does for the stop rule. Each pointer has an entry for each image.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Checks {
    /// It checks its last iteration, and each fifth before it: `count` in all.
    pub sums: *mut PassSums,
    pub count: i32,
    /// The same of the pass before, which ended after `done` iterations.
    pub pending_count: i32,
    pub pending: *const PassSums,
    pub done: i32,
    /// See `Verdict::judge`.
    pub threshold: f64,
    /// Unless this is null, the pass judges the pending checks, and clears `spare`.
    pub new_verdicts: *mut Verdict,
    pub spare: *mut PassSums,
}

/// A pass that does nothing but judge.
#[repr(C)]
pub struct Judgement {
    pub verdicts: *const Verdict,
    pub checks: Checks,
}

/// One launch: some iterations on some planes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pass {
    pub batch: Batch,
    pub input: RingView,
    /// Unless null, it lies as the input does.
    pub guide: *const f32,
    /// Has no planes if the run begins with this pass, from no given state.
    pub from: RingView,
    /// Has no planes if nobody needs the new state.
    pub to: RingView,
    /// Gets the image if `is_last`, and if a pass of one check may end the run.
    pub output: *mut f32,
    pub checks: Checks,
    pub planes: Planes,
    /// Blocks go across, down, through the images, and then along in segments of `segment` planes.
    pub tiles_across: u32,
    pub tiles_down: u32,
    pub images: u32,
    pub segment: i32,
    pub iterations: i32,
    pub is_last: i32,
    /// See `Schedule::ends_stopped`.
    pub ends_stopped: i32,
}

/// The generic kernel's arguments.
#[repr(C)]
pub struct March<Parameters> {
    pub pass: Pass,
    /// How many past a segment it may read.
    pub planes_ahead: i32,
    /// For each iteration.
    pub factors: [f32; CHECK_EVERY],
    pub method: Parameters,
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
    pub is_flux: i32,
    pub blocks_per_image: u32,
}

kernels! {
    file stencil;
    fn stencil_judge(Judgement);
    fn stencil_import(Transfer);
    fn stencil_export(Transfer);
}

//! What the host and the kernels share.

use bytemuck::{Pod, Zeroable};

/// The stop rule looks at every fifth iteration, and ends the run at its fourth hit.
pub const CHECK_EVERY: usize = 5;
pub const HITS_TO_STOP: usize = 4;

/// Squared norms, of an iteration's change to the image and of the new image.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Sums {
    pub change: f64,
    pub image: f64,
}

/// The stop rule's memory of one image.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Verdict {
    /// A number of iterations, or 0 while the run goes on.
    pub stopped_after: i64,
    pub change: f32,
    pub hits: u32,
}

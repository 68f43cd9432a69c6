//! What the kernels and the Rust code must agree on.

/// The mask is surveyed in square cells of this side.
pub const CELL: usize = 16;

/// Each pixel has one term a channel for the Jacobi steps. Inside, it is the source's Laplacian,
/// within 1020 of zero. At a fixed pixel it is this much plus the destination's value.
pub const FIXED: i16 = 2048;

/// The cells of zeros round each multigrid level, which spare its stencils all tests for an edge.
pub const MARGIN: usize = 2;

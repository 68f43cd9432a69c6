//! Denoising by iterated stencils: a folder for each method, all on the engine in `stencil`.

pub mod fgp;
pub mod ndf;

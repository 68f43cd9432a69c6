//! recore: five image-processing cores behind a C ABI, each with a CUDA and a CPU back end.
//!
//! Calls only go down: [`ffi`] holds every export, each core has a folder of its own, and `cuda`
//! and `cpu` serve all cores and know none. See `docs/architecture.md`.

#[macro_use]
mod os;
#[macro_use]
mod error;
#[macro_use]
mod cpu;
#[macro_use]
mod cuda;

mod array;
mod backend;
mod call;
mod cpu_only;
mod mirror;
mod per_process;
mod progress;
mod settings;
mod stencil;
mod tuning;

mod blend;
mod boxcount;
mod denoise;
mod energy;
mod math;
mod nonlocal;
mod resize;
mod srad;
mod tnv;

pub mod ffi;

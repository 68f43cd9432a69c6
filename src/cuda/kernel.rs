//! Embedded kernels: loaded on first use, and launched with one struct of arguments.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ptr;
use std::sync::Mutex;

use cust::function::FunctionAttribute;
use cust::module::Module;
use cust::sys;

use super::driver::{LaunchAttribute, LaunchConfig, failure};
use super::{Gpu, device_count};
use crate::error::Result;
use crate::per_process::lock;

/// One compiled file of `kernels/`.
pub struct Image {
    pub fatbin: &'static [u8],
}

/// Embeds `kernels/NAME.cu`, as compiled by `build.rs`.
macro_rules! kernel_image {
    ($name:literal) => {
        $crate::cuda::Image {
            fatbin: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".fatbin")),
        }
    };
}

impl Image {
    pub const fn kernel(&'static self, name: &'static str) -> Kernel {
        Kernel { image: self, name }
    }
}

#[derive(Clone, Copy)]
pub struct Kernel {
    image: &'static Image,
    name: &'static str,
}

/// The shape of a launch. Grids are flat, as only their first dimension may exceed 65,535.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: u32,
    pub shared_bytes: usize,
}

impl Grid {
    pub fn new(blocks: usize, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }
}

/// A context's loaded kernels.
#[derive(Default)]
pub struct Kernels(Mutex<Loaded>);

#[derive(Default)]
struct Loaded {
    /// By the address of their image.
    modules: BTreeMap<usize, Module>,
    functions: BTreeMap<&'static str, Function>,
}

#[derive(Clone, Copy)]
struct Function {
    handle: sys::CUfunction,
    /// Built for Hopper or later, where `follow_stream()` in the kernel does the waiting.
    may_start_early: bool,
}

// SAFETY: module and function handles are valid on every thread where their context is current.
unsafe impl Send for Loaded {}

impl Gpu {
    /// Queues a kernel.
    ///
    /// # Safety
    /// `Arguments` is the kernel's parameter type, `grid` is one that it is written for, and every
    /// pointer in `arguments` covers what the kernel does with it.
    pub unsafe fn launch<Arguments>(
        &self,
        kernel: Kernel,
        grid: Grid,
        arguments: &Arguments,
    ) -> Result<()> {
        /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`: hides most of the gap between
        /// two kernels, which is as long as a small kernel itself.
        static START_EARLY: LaunchAttribute = LaunchAttribute { id: 6, padding: 0, value: [1; 16] };

        require!(grid.blocks <= i32::MAX as usize, "the job is too large for the GPU");
        let function = self.function(kernel)?;
        let config = LaunchConfig {
            grid: [grid.blocks as u32, 1, 1],
            block: [grid.threads, 1, 1],
            shared_bytes: grid.shared_bytes as u32,
            stream: self.stream.0,
            attributes: &START_EARLY,
            attribute_count: function.may_start_early.into(),
        };
        let mut parameters = [ptr::from_ref(arguments).cast_mut().cast()];
        // SAFETY: our caller vouches for the arguments, which the driver copies before it returns.
        unsafe {
            driver!(cuLaunchKernelEx(
                &config,
                function.handle,
                parameters.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }

    fn function(&self, kernel: Kernel) -> Result<Function> {
        let mut loaded = lock(&self.context.kernels.0);
        if let Some(&function) = loaded.functions.get(kernel.name) {
            return Ok(function);
        }
        let module = match loaded.modules.entry(ptr::from_ref(kernel.image).addr()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                device_count()?; // Says so if the image is empty.
                let module = Module::from_fatbin(kernel.image.fatbin, &[]);
                entry.insert(module.map_err(failure("cuModuleLoadDataEx"))?)
            }
        };
        let found = module.get_function(kernel.name).map_err(failure("cuModuleGetFunction"))?;
        let attribute = |which| found.get_attribute(which).map_err(failure("cuFuncGetAttribute"));
        let function = Function {
            handle: found.to_raw(),
            may_start_early: attribute(FunctionAttribute::PtxVersion)? >= 90,
        };
        // Without asking, a kernel gets no more than 48 KiB of shared memory.
        let dynamic =
            self.shared_memory() as i32 - attribute(FunctionAttribute::SharedMemorySizeBytes)?;
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the handle was just made.
        unsafe { driver!(cuFuncSetAttribute(function.handle, limit, dynamic)) }?;
        loaded.functions.insert(kernel.name, function);
        Ok(function)
    }
}

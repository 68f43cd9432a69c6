//! Embedded kernels: loaded on first use, and launched with one struct of arguments.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Mutex;

use cust::sys::{self, CUfunction_attribute as Attribute};

use super::Gpu;
use super::driver::{LaunchAttribute, LaunchConfig};
use crate::error::Result;
use crate::per_process::lock;

/// One compiled file of `kernels/`. The driver reads it in place, as words of 8 bytes.
#[repr(C, align(8))]
pub struct Image<Fatbin: ?Sized = [u8]>(pub Fatbin);

impl Image {
    /// For good. cust would first copy the code for every chip, which takes longer than a small job.
    fn load(&'static self) -> Result<sys::CUmodule> {
        let (mut module, fatbin) = (ptr::null_mut(), self.0.as_ptr().cast());
        // SAFETY: the fatbin states its own length, and the driver writes to a local.
        unsafe {
            driver!(cuModuleLoadDataEx(&mut module, fatbin, 0, ptr::null_mut(), ptr::null_mut()))
        }?;
        Ok(module)
    }
}

/// A kernel that takes one struct of `Arguments`.
pub struct Kernel<Arguments> {
    image: &'static Image,
    name: &'static str,
    arguments: PhantomData<fn(Arguments)>,
}

impl<Arguments> Kernel<Arguments> {
    /// # Safety
    /// The image has a kernel of this name, whose one parameter is `Arguments`.
    pub const unsafe fn new(image: &'static Image, name: &'static str) -> Self {
        Self { image, name, arguments: PhantomData }
    }
}

impl<Arguments> Clone for Kernel<Arguments> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Arguments> Copy for Kernel<Arguments> {}

/// Embeds a file of `kernels/`, and makes a [`Kernel`] constant of each of its functions. A name
/// with suffixes makes an array. It belongs in an `abi.rs`, one item to a line, where the build
/// reads it and has nvcc hold each function to its type.
macro_rules! kernels {
    (file $file:ident; $(fn $name:ident $([$($suffix:ident)+])? ($arguments:ty);)+) => {
        mod $file {
            pub static IMAGE: &$crate::cuda::Image = &$crate::cuda::Image(
                *include_bytes!(concat!(env!("OUT_DIR"), "/", stringify!($file), ".fatbin")),
            );
        }
        $(kernels!(@constant $file $name $([$($suffix)+])? $arguments);)+
    };
    (@constant $file:ident $name:ident [$($suffix:ident)+] $arguments:ty) => {
        #[allow(non_upper_case_globals, reason = "named as in the CUDA source")]
        pub const $name: &[$crate::cuda::Kernel<$arguments>] =
            &[$(kernels!(@kernel $file concat!(stringify!($name), stringify!($suffix)))),+];
    };
    (@constant $file:ident $name:ident $arguments:ty) => {
        #[allow(non_upper_case_globals, reason = "named as in the CUDA source")]
        pub const $name: $crate::cuda::Kernel<$arguments> = kernels!(@kernel $file stringify!($name));
    };
    (@kernel $file:ident $name:expr) => {
        // SAFETY: the file does not compile unless it has this function with this parameter.
        unsafe { $crate::cuda::Kernel::new($file::IMAGE, $name) }
    };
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
    modules: BTreeMap<usize, sys::CUmodule>,
    functions: BTreeMap<&'static str, Function>,
    /// By kernel, threads and shared bytes.
    resident_blocks: BTreeMap<(&'static str, u32, usize), usize>,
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
    /// Queues a kernel. The host never follows the device addresses in `arguments`: a wrong one is
    /// a fault on the GPU, which the next wait reports.
    pub fn launch<Arguments>(
        &self,
        kernel: Kernel<Arguments>,
        grid: Grid,
        arguments: &Arguments,
    ) -> Result<()> {
        /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`: hides most of the gap between
        /// two kernels, which is as long as a small kernel itself. Graphs take it only from CUDA 12.3 on.
        static START_EARLY: LaunchAttribute = LaunchAttribute { id: 6, padding: 0, value: [1; 16] };

        require!(grid.blocks <= i32::MAX as usize, "the job is too large for the GPU");
        let function = self.function(kernel.image, kernel.name)?;
        let config = LaunchConfig {
            grid: [grid.blocks as u32, 1, 1],
            block: [grid.threads, 1, 1],
            shared_bytes: grid.shared_bytes as u32,
            stream: self.stream.0,
            attributes: &START_EARLY,
            attribute_count: (function.may_start_early && !self.is_captured).into(),
        };
        let mut parameters = [ptr::from_ref(arguments).cast_mut().cast()];
        // SAFETY: the arguments are of the kernel's type, and the driver copies them before it returns.
        unsafe {
            driver!(cuLaunchKernelEx(
                &config,
                function.handle,
                parameters.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }

    /// How many blocks of this size a multiprocessor holds at once. 0 if it cannot run one.
    pub fn resident_blocks<Arguments>(
        &self,
        kernel: Kernel<Arguments>,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<usize> {
        if shared_bytes > self.shared_memory() {
            return Ok(0);
        }
        let key = (kernel.name, threads, shared_bytes);
        if let Some(&blocks) = lock(&self.context.kernels.0).resident_blocks.get(&key) {
            return Ok(blocks);
        }
        let (function, mut blocks) = (self.function(kernel.image, kernel.name)?.handle, 0);
        // SAFETY: writes to a local.
        unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                shared_bytes
            ))
        }?;
        lock(&self.context.kernels.0).resident_blocks.insert(key, blocks as usize);
        Ok(blocks as usize)
    }

    fn function(&self, image: &'static Image, name: &'static str) -> Result<Function> {
        let mut loaded = lock(&self.context.kernels.0);
        if let Some(&function) = loaded.functions.get(name) {
            return Ok(function);
        }
        let module = match loaded.modules.entry(ptr::from_ref(image).addr()) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(image.load()?),
        };
        let (mut handle, symbol) =
            (ptr::null_mut(), CString::new(name).expect("it is an identifier"));
        // SAFETY: the module is loaded, the name ends in NUL, and the driver writes to a local.
        unsafe { driver!(cuModuleGetFunction(&mut handle, module, symbol.as_ptr())) }?;
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the handle was just made, and the driver writes to a local.
            unsafe { driver!(cuFuncGetAttribute(&mut value, which, handle)) }.map(|()| value)
        };
        let may_start_early = attribute(Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION)? >= 90;
        // Without asking, a kernel gets no more than 48 KiB of shared memory.
        let dynamic = self.shared_memory() as i32
            - attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the handle was just made.
        unsafe { driver!(cuFuncSetAttribute(handle, limit, dynamic)) }?;
        let function = Function { handle, may_start_early };
        loaded.functions.insert(name, function);
        Ok(function)
    }
}

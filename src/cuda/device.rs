//! What can be learnt about a GPU without making a context on it.

use cust::sys::{self, CUdevice_attribute as Attribute};

use super::driver::{self, code, failure};
use crate::error::{Error, Kind, Result};
use crate::settings;

const HAS_KERNELS: bool = matches!(env!("RECORE_HAS_KERNELS").as_bytes(), b"1");
/// The compute capabilities that the build has machine code for, and PTX for, as in "75 80 90".
const NATIVE_CHIPS: &str = env!("RECORE_NATIVE_CHIPS");
const PTX_CHIPS: &str = env!("RECORE_PTX_CHIPS");

/// Whether the machine has a driver, but this build nothing to run on it.
pub fn lacks_only_kernels() -> bool {
    !HAS_KERNELS && driver::is_installed()
}

/// The number of GPUs, or why there is none.
pub fn device_count() -> Result<u32> {
    if !HAS_KERNELS {
        return Err(Error::new(Kind::NoGpu, "this build has no GPU kernels: nvcc was not found"));
    }
    driver::load();
    driver::start()?;
    cust::device::Device::num_devices().map_err(failure("cuDeviceGetCount"))
}

/// Where a GPU's kernels come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Native,
    /// The driver compiles them on first use.
    Ptx,
}

#[derive(Clone, Copy)]
pub struct Device(cust::device::Device);

impl Device {
    pub fn new(number: u32) -> Result<Self> {
        let count = device_count()?;
        require!(
            number < count,
            "device is {number}, but the GPUs here are numbered 0 to {}",
            count as i32 - 1
        );
        cust::device::Device::get_device(number).map(Self).map_err(failure("cuDeviceGet"))
    }

    pub fn name(self) -> Result<String> {
        self.0.name().map_err(failure("cuDeviceGetName"))
    }

    pub fn memory_bytes(self) -> Result<usize> {
        self.0.total_memory().map_err(failure("cuDeviceTotalMem"))
    }

    /// Its compute capability, written as 86 for 8.6.
    pub fn chip(self) -> Result<u32> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok((10 * major + minor) as u32)
    }

    /// `None` if this build cannot run on it. Machine code serves the later chips of its major
    /// version, and PTX all later chips.
    pub fn code(self) -> Result<Option<Code>> {
        let chip = self.chip()?;
        let usable = |list: &'static str| {
            list.split(' ').filter_map(|it| it.parse::<u32>().ok()).filter(move |&it| it <= chip)
        };
        let is_native = usable(NATIVE_CHIPS).any(|it| it / 10 == chip / 10);
        if is_native && !settings::forces_ptx() {
            return Ok(Some(Code::Native));
        }
        Ok(usable(PTX_CHIPS).next().map(|_| Code::Ptx))
    }

    pub(super) fn require_code(self) -> Result<()> {
        if self.code()?.is_some() {
            return Ok(());
        }
        let (name, chip) = (self.name()?, self.chip()?);
        let gpu = format!("{name}, of compute capability {}.{}", chip / 10, chip % 10);
        Err(driver::error(&gpu, code::NO_CODE_FOR_GPU))
    }

    pub(super) fn attribute(self, which: Attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: writes to a local.
        unsafe { driver!(cuDeviceGetAttribute(&mut value, which, self.handle())) }
            .map(|()| value as usize)
    }

    pub(super) fn handle(self) -> sys::CUdevice {
        self.0.as_raw()
    }
}

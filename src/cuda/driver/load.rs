//! Finds the driver at run time, and points the forwarders of `forward.c` at it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, Ordering::SeqCst};

use super::code::{DRIVER_TOO_OLD, NO_DEVICE};
use super::{GATE, fork_and_exit};
use crate::os::DriverLibrary;

/// The major version of the CUDA that built the kernels. They need a driver for that, and our calls
/// one for CUDA 12.
pub const NEEDED_MAJOR: i32 = match i32::from_str_radix(env!("RECORE_CUDA_MAJOR"), 10) {
    Ok(13..) => 13,
    _ => 12,
};

static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
static VERSION: AtomicI32 = AtomicI32::new(0);

#[repr(C)]
struct Import {
    name: *const c_char,
    address: *const AtomicPtr<c_void>,
}

unsafe extern "C" {
    #[link_name = "recore_driver_imports"]
    static IMPORTS: [Import; 0];
}

/// Comes before the first driver call. It does not start CUDA.
///
/// Threads that arrive together all do the work, with the same result. They take no lock, because a
/// fork could leave it held.
#[inline]
pub fn load() {
    if !HAS_LOOKED.load(SeqCst) {
        fork_and_exit::while_loading(look);
        HAS_LOOKED.store(true, SeqCst);
    }
}

pub fn is_installed() -> bool {
    load();
    GATE.load(SeqCst) != NO_DEVICE
}

/// The newest CUDA that the driver supports, such as 12040 for 12.4. 0 if it has not said.
pub fn version() -> i32 {
    VERSION.load(SeqCst)
}

#[cold]
fn look() {
    let Some(library) = DriverLibrary::open() else { return };
    let version = version_of(&library);
    VERSION.store(version, SeqCst);
    let is_new_enough = !(1..NEEDED_MAJOR * 1000).contains(&version) && import_from(&library);
    let gate = if is_new_enough { 0 } else { DRIVER_TOO_OLD };
    let _ = GATE.compare_exchange(NO_DEVICE, gate, SeqCst, SeqCst);
}

/// Not through a forwarder, since a driver that is too old for those must answer too.
fn version_of(library: &DriverLibrary) -> i32 {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let Some(function) = library.function(c"cuDriverGetVersion") else { return 0 };
    let mut version = 0;
    // SAFETY: that is the function's type, and it writes to a local.
    let status =
        unsafe { mem::transmute::<*mut c_void, GetVersion>(function.as_ptr())(&mut version) };
    if status == 0 { version } else { 0 }
}

/// False if the driver lacks a function.
fn import_from(library: &DriverLibrary) -> bool {
    // SAFETY: the list is constant and ends with a null name. Before that, names end in NUL and
    // addresses are those of atomic function pointers.
    unsafe {
        let mut next = (&raw const IMPORTS).cast::<Import>();
        while !(*next).name.is_null() {
            let Some(function) = library.function(CStr::from_ptr((*next).name)) else {
                return false;
            };
            (*(*next).address).store(function.as_ptr(), SeqCst);
            next = next.add(1);
        }
    }
    true
}

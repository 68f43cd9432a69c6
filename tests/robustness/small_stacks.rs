//! Every export on a thread with the least stack that docs/guarantees.md asks for.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use recore::ffi::common::recore_status::{self, RECORE_INTERNAL_ERROR};
use recore::ffi::library::*;
use testkit::calls::{EXPORTS, Setup};
use testkit::process::set_variable;
use testkit::{Memory, Side, assert_ok, named};

use crate::{Driver, hide_gpus};

const LEAST_FOR_CPU: usize = 32 << 10;
const LEAST_FOR_GPU: usize = 64 << 10;

pub fn tests() -> Vec<(&'static str, fn())> {
    named!("small_stacks": on_the_cpu, on_the_double, on_the_real_driver)
}

fn on_the_cpu() {
    hide_gpus();
    for threads in ["1", "3"] {
        set_variable("RECORE_NUM_THREADS", threads);
        call_everything(LEAST_FOR_CPU, Side::Cpu, Memory::Pageable);
    }
}

fn on_the_double() {
    on_the_gpu(Driver::Double);
}

fn on_the_real_driver() {
    on_the_gpu(Driver::Real);
}

/// Host data comes first, so CUDA also starts on the small stack.
fn on_the_gpu(driver: Driver) {
    driver.install();
    Memory::ALL.into_iter().for_each(|memory| call_everything(LEAST_FOR_GPU, Side::Gpu, memory));
}

fn call_everything(stack: usize, side: Side, memory: Memory) {
    for export in EXPORTS {
        for shape in [[300, 220, 1], [40, 30, 28]] {
            let call = export.prepare(&Setup { memory, ..Setup::new(side, shape) });
            eprintln!("{call}");
            let status = on_stack_of(stack, &|| call.run());
            call.restore();
            assert!(status == call.run() && status != RECORE_INTERNAL_ERROR, "{status:?}");
        }
    }
    assert_ok(on_stack_of(stack, &|| recore_release_memory()));
}

/// Rust's own threads would get more than they ask for.
fn on_stack_of(bytes: usize, work: &dyn Fn() -> recore_status) -> recore_status {
    extern "C" fn start(task: *mut c_void) -> *mut c_void {
        // SAFETY: it is the closure below, whose owner waits for this thread.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }
    let mut status = RECORE_INTERNAL_ERROR;
    let mut task: &mut dyn FnMut() = &mut || status = work();
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialised first, and the thread ends before `task` does.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        let bytes = bytes.max(libc::PTHREAD_STACK_MIN);
        assert_eq!(libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), bytes), 0);
        let task = (&raw mut task).cast();
        assert_eq!(libc::pthread_create(&mut thread, attributes.as_ptr(), start, task), 0);
        libc::pthread_join(thread, ptr::null_mut());
    }
    status
}

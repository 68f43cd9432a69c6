//! Stream capture, as a caller of recore would do it.

use std::ffi::c_void;
use std::sync::Barrier;
use std::{ptr, thread};

use crate::cuda;
use crate::device::{Stream, in_context};

/// `CUstreamCaptureMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Global, Self::ThreadLocal, Self::Relaxed];
}

pub struct Graph(usize);

impl Graph {
    /// Runs `work` while this thread captures `stream`. Panics if the capture does not survive.
    pub fn capture(stream: &Stream, mode: Mode, work: impl FnOnce()) -> Self {
        begin(stream.0.addr(), mode);
        work();
        end(stream.0.addr())
    }

    /// The same while another thread does.
    pub fn capture_elsewhere(stream: &Stream, mode: Mode, work: impl FnOnce()) -> Self {
        let (stream, step) = (stream.0.addr(), Barrier::new(2));
        thread::scope(|scope| {
            let other = scope.spawn(|| {
                begin(stream, mode);
                step.wait();
                step.wait();
                end(stream)
            });
            step.wait();
            work();
            step.wait();
            other.join().unwrap()
        })
    }

    pub fn nodes(&self) -> usize {
        let mut count = 0;
        // SAFETY: the signature is the driver's, and the pointer is to a local.
        in_context(|| unsafe {
            cuda!(cuGraphGetNodes(self.0 => usize, 0 => usize, &mut count => *mut usize))
        });
        count
    }

    /// Gives `use_it` a function that runs the graph and waits for it. Needs the real driver.
    pub fn instantiate(&self, use_it: impl FnOnce(&dyn Fn())) {
        let (stream, mut executable) = (Stream::default(), ptr::null_mut());
        // SAFETY: the signatures are the driver's, and the handles are alive.
        in_context(|| unsafe {
            cuda!(cuGraphInstantiateWithFlags(&mut executable => *mut *mut c_void, self.0 => usize, 0 => u64));
            use_it(&|| {
                cuda!(cuGraphLaunch(executable => *mut c_void, stream.0 => *mut c_void));
                stream.synchronise();
            });
            cuda!(cuGraphExecDestroy(executable => *mut c_void));
        });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is alive, and not used again.
        in_context(|| unsafe { cuda!(cuGraphDestroy(self.0 => usize)) });
    }
}

fn begin(stream: usize, mode: Mode) {
    // SAFETY: the signature is the driver's, and the stream is alive.
    in_context(|| unsafe { cuda!(cuStreamBeginCapture_v2(stream => usize, mode as u32 => u32)) });
}

fn end(stream: usize) -> Graph {
    let mut graph = 0;
    // SAFETY: the signature is the driver's, the stream is alive, and the pointer is to a local.
    in_context(|| unsafe { cuda!(cuStreamEndCapture(stream => usize, &mut graph => *mut usize)) });
    Graph(graph)
}

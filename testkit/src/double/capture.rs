//! Stream capture, as strictly as NVIDIA's manual can be read.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use crate::capture::Mode;

const UNSUPPORTED: i32 = 900;
const INVALIDATED: i32 = 901;
const IMPLICIT: i32 = 906;

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(Mode::Global as u32) };
}

/// Gives the mode that this thread had before.
pub fn exchange_mode(mode: u32) -> u32 {
    MODE.replace(mode)
}

fn this_thread() -> usize {
    MODE.with(|mode| ptr::from_ref(mode).addr())
}

/// The manual has no list of "potentially unsafe" calls. This takes all that allocate, free or wait.
fn is_potentially_unsafe(function: &str) -> bool {
    let words = ["Alloc", "Free", "Pool", "MemGetInfo", "Module", "Retain", "Synchronize"];
    words.iter().any(|word| function.contains(word))
}

/// Each by the stream that it began on.
#[derive(Default)]
pub struct Captures(BTreeMap<usize, Capture>);

struct Capture {
    thread: usize,
    mode: u32,
    /// The context, if its legacy stream waits for this one.
    blocks: Option<usize>,
    nodes: usize,
    allocations: BTreeSet<usize>,
    invalidated_by: Option<&'static str>,
}

impl Captures {
    pub fn begin(&mut self, stream: usize, mode: u32, blocks: Option<usize>) {
        let (thread, allocations) = (this_thread(), BTreeSet::new());
        let capture = Capture { thread, mode, blocks, nodes: 0, allocations, invalidated_by: None };
        assert!(self.0.insert(stream, capture).is_none(), "the stream is captured already");
    }

    /// Gives the number of nodes.
    pub fn end(&mut self, stream: usize) -> Result<usize, i32> {
        let capture = self.0.remove(&stream).expect("the stream is not being captured");
        if let Some(function) = capture.invalidated_by {
            eprintln!("{function} invalidated the capture");
            return Err(INVALIDATED);
        }
        assert!(capture.allocations.is_empty(), "the graph would leak on each replay");
        Ok(capture.nodes)
    }

    /// Here and below, a context's handle stands for its legacy stream.
    pub fn is_active(&self, stream: usize) -> Result<bool, i32> {
        if self.0.values().any(|capture| capture.blocks == Some(stream)) {
            return Err(IMPLICIT);
        }
        Ok(self.0.contains_key(&stream))
    }

    /// Comes before each call. True if it becomes a node of a graph, and so does not run.
    pub fn admit(&mut self, function: &'static str, stream: Option<usize>) -> Result<bool, i32> {
        self.refuse(function, UNSUPPORTED, |_| function == "cuCtxSynchronize")?;
        self.refuse(function, IMPLICIT, |capture| stream.is_some() && capture.blocks == stream)?;
        if let Some(capture) = stream.and_then(|stream| self.0.get_mut(&stream)) {
            assert!(!function.contains("Event"), "the double has yet to learn events in a graph");
            if function == "cuStreamSynchronize" {
                capture.invalidated_by.get_or_insert(function);
            }
            capture.nodes += 1;
            return capture.invalidated_by.map_or(Ok(true), |_| Err(INVALIDATED));
        }
        let forbids = |capture: &Capture| {
            let is_own = capture.thread == this_thread() && capture.mode != Mode::Relaxed as u32;
            let both_global = [capture.mode, MODE.get()] == [Mode::Global as u32; 2];
            MODE.get() != Mode::Relaxed as u32 && (is_own || both_global)
        };
        self.refuse(function, UNSUPPORTED, |it| is_potentially_unsafe(function) && forbids(it))?;
        Ok(false)
    }

    pub fn note_allocation(&mut self, stream: usize, address: usize) {
        self.0.get_mut(&stream).map(|capture| capture.allocations.insert(address));
    }

    pub fn note_free(&mut self, stream: usize, address: usize) {
        if let Some(capture) = self.0.get_mut(&stream) {
            assert!(
                capture.allocations.remove(&address),
                "a graph frees memory that is not its own"
            );
        }
    }

    /// Fails with `code` if the call conflicts with any capture, and invalidates those.
    fn refuse(
        &mut self,
        function: &'static str,
        code: i32,
        conflicts: impl Fn(&Capture) -> bool,
    ) -> Result<(), i32> {
        let mut outcome = Ok(());
        for capture in self.0.values_mut().filter(|capture| conflicts(capture)) {
            capture.invalidated_by.get_or_insert(function);
            outcome = Err(code);
        }
        outcome
    }
}

//! What the memory allows, for benchmarks of jobs that are bound by it.

use std::hint::black_box;
use std::thread;

use recore::ffi::library::recore_num_threads;

use crate::{Array, Side, device};

/// The plainest use of an array where it lies: a read on all threads on the host, and a copy on the
/// device. Gives its name, how many bytes it moves, and the work.
pub fn yardstick<T: Copy>(side: Side, array: &Array<T>) -> (&'static str, u64, impl Fn()) {
    let bytes = array.bytes();
    let copy = (side == Side::Gpu).then(|| side.array(&vec![0_u8; bytes]));
    let (name, moved) =
        if copy.is_some() { ("device copy", 2 * bytes) } else { ("plain read", bytes) };
    // SAFETY: the array holds that many bytes, as does the copy. Without one, it is on the host.
    let work = move || unsafe {
        match &copy {
            Some(copy) => device::copy(array.ptr().cast(), copy.ptr(), bytes),
            None => read_in_parallel(std::slice::from_raw_parts(array.ptr().cast(), bytes)),
        }
    };
    (name, moved as u64, work)
}

fn read_in_parallel(bytes: &[u8]) {
    let read = |share: &[u8]| {
        let words = share.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        black_box(words.fold(0, |all, word| all | word));
    };
    thread::scope(|scope| {
        for share in bytes.chunks(bytes.len().div_ceil(recore_num_threads() as usize)) {
            scope.spawn(move || read(share));
        }
    });
}

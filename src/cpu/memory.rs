//! Large host buffers. Running out of memory is an error here, never an abort.

use std::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::{for_each, try_for_each};
use crate::error::{Error, Kind, Result};
use crate::os::{self, HUGE_PAGE_BYTES};

/// Fewer bytes than this are copied sooner than they are handed to another thread.
const LEAST_COPY: usize = 64 << 10;
/// Several for each thread, since one that is late or slow would hold up the rest.
const COPY_TASKS: usize = 64;
const CACHE_LINE: usize = 64;

/// `len` zeroed elements.
pub fn zeroed<T: Zeroable + Send>(len: usize) -> Result<Vec<T>> {
    zeroed_while(len, || Ok(()))
}

/// As [`zeroed`], but gives up once `go_on` fails. Touching gigabytes takes seconds.
pub fn zeroed_while<T: Zeroable + Send>(
    len: usize,
    go_on: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(len).map_err(|_| {
        let mebibytes = len.saturating_mul(size_of::<T>()) >> 20;
        Error::new(Kind::OutOfMemory, format!("could not allocate {mebibytes} MiB of host memory"))
    })?;
    let spare = &mut buffer.spare_capacity_mut()[..len];
    os::prefer_huge_pages(spare);
    // The first touch of a page is most of its cost, so the threads share that.
    try_for_each(spare.chunks_mut(elements_per_task::<T>()), |chunk| {
        chunk.fill_with(MaybeUninit::zeroed);
        go_on()
    })?;
    // SAFETY: the first `len` elements are now all zero bytes, which `Zeroable` allows.
    unsafe { buffer.set_len(len) };
    Ok(buffer)
}

/// `to.copy_from_slice(from)`, on all threads.
pub fn copy<T: Pod + Send + Sync>(from: &[T], to: &mut [T]) {
    in_tasks(bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to), <[u8]>::copy_from_slice);
}

/// The same, for bytes that no core will read. Stores that pass the caches need not fetch their
/// lines first.
pub fn copy_past_caches(from: &[u8], to: &mut [u8]) {
    in_tasks(from, to, stream);
}

fn in_tasks(from: &[u8], to: &mut [u8], copy: fn(&mut [u8], &[u8])) {
    assert_eq!(from.len(), to.len());
    let chunk = (from.len() / COPY_TASKS).clamp(LEAST_COPY, HUGE_PAGE_BYTES);
    let chunk = chunk.next_multiple_of(CACHE_LINE);
    for_each(from.chunks(chunk).zip(to.chunks_mut(chunk)), |(from, to)| copy(to, from));
}

#[cfg(target_arch = "x86_64")]
fn stream(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (first, rest) = from.split_at(head.len());
    let (middle, last) = rest.split_at(size_of_val(vectors));
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    // SAFETY: SSE2 is part of x86-64, and the fence comes before any other use of the vectors.
    unsafe {
        for (vector, bytes) in vectors.iter_mut().zip(middle.chunks_exact(size_of::<__m128i>())) {
            _mm_stream_si128(vector, bytemuck::pod_read_unaligned(bytes));
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn stream(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

fn elements_per_task<T>() -> usize {
    HUGE_PAGE_BYTES.div_ceil(size_of::<T>())
}

/// Asks for the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// As [`prefetch`], for a line that is not needed soon enough to stay in the first-level cache.
#[inline(always)]
pub fn prefetch_to_l2<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_past_the_caches_takes_any_length_and_alignment() {
        let lengths = proptest::prop_oneof![0..70_usize, 0..300_000_usize];
        plankit::for_all(100, (lengths, 0..16_usize, 0..16_usize), |(len, source, start)| {
            let from: Vec<u8> = (0..source + len).map(|at| (1 + at % 251) as u8).collect();
            let mut to = vec![0; start + len + 16];
            copy_past_caches(&from[source..], &mut to[start..][..len]);
            assert_eq!(to, [&vec![0; start], &from[source..], &[0; 16]].concat());
        });
    }
}

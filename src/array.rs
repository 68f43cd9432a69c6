//! The caller's arrays: checked once, at the boundary, and told apart by where they lie.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;

use crate::cuda::{self, Place, Places};
use crate::error::Result;
use crate::{call, cpu};

/// No array can be larger than x86-64's usual address space. The bound also keeps every later
/// product of a size and a small factor clear of overflow.
const MAX_BYTES: usize = 1 << 47;
/// Systems keep the first page free, and the upper half for themselves. An address in either is most
/// likely a number that was passed for a pointer.
const ADDRESSES: Range<usize> = 4096..isize::MAX as usize;

/// The part of an array that does not depend on its element type.
#[derive(Clone, Copy)]
pub struct Span {
    /// What the caller's header calls it, for messages.
    pub name: &'static str,
    pub place: Place,
    start: *mut u8,
    bytes: usize,
}

impl Span {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn overlaps(&self, other: &Span) -> bool {
        let (this, that) = (self.start.addr(), other.start.addr());
        this < that + other.bytes && that < this + self.bytes
    }
}

/// Refuses a pointer that cannot be memory of any kind.
#[inline]
pub fn check_address<T>(name: &str, start: *const T) -> Result<()> {
    require!(!start.is_null(), "{name} is null");
    require!(ADDRESSES.contains(&start.addr()), "{name} is {start:p}, which is not memory");
    Ok(())
}

#[inline]
pub fn bytes_of<T>(name: &str, extents: &[usize]) -> Result<usize> {
    extents
        .iter()
        .try_fold(size_of::<T>(), |bytes, &extent| bytes.checked_mul(extent))
        .filter(|&bytes| bytes <= MAX_BYTES)
        .ok_or_else(|| invalid!("{name} of size {extents:?} is too large to address"))
}

pub fn places(arrays: &[&Span]) -> impl Places {
    arrays.iter().map(|array| (array.name, array.place))
}

/// An array that the call reads. It may overlap an [`Output`].
#[derive(Clone, Copy)]
pub struct Input<T> {
    span: Span,
    element: PhantomData<T>,
}

impl<T: Pod> Input<T> {
    /// # Safety
    /// Unless null, `start` points to as many elements as the product of `extents`, and nothing but
    /// this call changes them while the value lives.
    #[inline]
    pub unsafe fn new(name: &'static str, start: *const T, extents: &[usize]) -> Result<Self> {
        check_address(name, start)?;
        require!(start.is_aligned(), "{name} is not aligned to {} bytes", align_of::<T>());
        let bytes = bytes_of::<T>(name, extents)?;
        let start = start.cast_mut().cast();
        let place = cuda::locate(name, start)?;
        Ok(Self { span: Span { name, place, start, bytes }, element: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.span.bytes / size_of::<T>()
    }

    pub fn as_ptr(&self) -> *const T {
        self.span.start.cast()
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let start = self.span.start.wrapping_add(range.start * size_of::<T>());
        Self { span: Span { start, bytes: range.len() * size_of::<T>(), ..self.span }, ..*self }
    }

    /// The elements, for the CPU.
    ///
    /// # Safety
    /// No overlapping [`Output`] is borrowed for writing while the slice lives.
    pub unsafe fn as_slice(&self) -> &[T] {
        assert!(self.place.host_can_reach());
        // SAFETY: `new` checked the pointer, its caller vouched for the length, and ours for aliasing.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len()) }
    }

    /// The elements, for the CPU: copied if `output` overlaps them.
    ///
    /// # Safety
    /// `output` is the only array written while the result lives, and is not borrowed yet.
    pub unsafe fn apart_from(&self, output: &Span) -> Result<Cow<'_, [T]>>
    where
        T: Send + Sync,
    {
        // SAFETY: the slice outlives this function only if the one written array is elsewhere.
        let elements = unsafe { self.as_slice() };
        if !self.overlaps(output) {
            return Ok(Cow::Borrowed(elements));
        }
        let mut copy = cpu::zeroed(elements.len())?;
        cpu::copy(elements, &mut copy);
        Ok(Cow::Owned(copy))
    }
}

impl<T> Deref for Input<T> {
    type Target = Span;

    fn deref(&self) -> &Span {
        &self.span
    }
}

/// An array that the call writes, and may read first.
pub struct Output<T>(Input<T>);

impl<T: Pod> Output<T> {
    /// # Safety
    /// As for [`Input::new`]; the elements are also writable, and nothing else reads them meanwhile.
    #[inline]
    pub unsafe fn new(name: &'static str, start: *mut T, extents: &[usize]) -> Result<Self> {
        // SAFETY: passed on to our caller.
        unsafe { Input::new(name, start, extents) }.map(Self)
    }

    pub fn as_mut_ptr(&self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        Self(self.0.part(range))
    }

    /// The elements, for the CPU. From here on, the call counts as having written.
    ///
    /// # Safety
    /// No other slice of an overlapping array lives as long as this one does.
    #[expect(
        clippy::mut_from_ref,
        reason = "C arrays may alias, so the borrow checker cannot help"
    )]
    pub unsafe fn as_mut_slice(&self) -> &mut [T] {
        assert!(self.place.host_can_reach());
        call::note_write();
        // SAFETY: `new` checked the pointer, its caller vouched for the length, and ours for aliasing.
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.len()) }
    }
}

impl<T> Deref for Output<T> {
    type Target = Input<T>;

    fn deref(&self) -> &Input<T> {
        &self.0
    }
}

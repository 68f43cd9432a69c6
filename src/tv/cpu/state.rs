//! One image's working state, row by row: image, input, then lead and dual for each axis.
//!
//! Every field is aligned and padded with zeros to whole vectors, with at least one to spare. So the
//! arithmetic has no edge cases: the zero before a field stands for the lead left of the image.

use std::{ptr, slice};

use crate::cpu;
use crate::error::Result;
use crate::progress::Progress;
use crate::tv::view::{Axis, View};

pub const LANES: usize = 16;
pub const IMAGE: usize = 0;
pub const INPUT: usize = 1;
pub const LEAD: usize = 2;
/// Pixels that a thread copies at a time.
const TASK: usize = 1 << 17;

pub struct State {
    pub view: View,
    /// Floats from one field to the next.
    pub pitch: usize,
    /// The rows, then one of zeros.
    start: *mut f32,
    _storage: Vec<f32>,
    is_used: bool,
}

// SAFETY: `start` points into `_storage`, and who changes a row through `&self` vouches for it.
unsafe impl Sync for State {}

impl State {
    pub fn new(view: View, progress: &Progress) -> Result<Self> {
        let pitch = (view.across.len + 1).next_multiple_of(LANES);
        let rows = view.down.len * view.along.len + 1;
        let floats = rows * fields(&view) * pitch + LANES;
        let mut storage = cpu::zeroed_while::<f32>(floats, || progress.advance(0))?;
        let start = storage.as_mut_ptr();
        let start = start.wrapping_add(start.align_offset(LANES * size_of::<f32>()));
        Ok(Self { view, pitch, start, _storage: storage, is_used: false })
    }

    /// Where a row's first field starts.
    #[inline(always)]
    pub fn row(&self, y: usize, z: usize) -> *mut f32 {
        self.start.wrapping_add((z * self.view.down.len + y) * fields(&self.view) * self.pitch)
    }

    #[inline(always)]
    pub fn zeros(&self) -> *mut f32 {
        self.row(0, self.view.along.len)
    }

    /// Starts from the given lead and dual, or from zeros.
    pub fn load(
        &mut self,
        input: &[f32],
        initial: Option<[&[f32]; 2]>,
        progress: &Progress,
    ) -> Result<()> {
        let (view, pitch) = (self.view, self.pitch);
        let was_used = std::mem::replace(&mut self.is_used, true);
        let load_row = |Row { y, z, first_pixel, fields }: Row| {
            if was_used {
                fields.fill(0.0);
            }
            gather(
                &input[first_pixel..],
                view.across,
                &mut fields[INPUT * pitch..][..view.across.len],
            );
            let Some(iterates) = initial else { return };
            for (index, to) in fields.chunks_mut(pitch).skip(LEAD).enumerate() {
                let (iterate, axis) = (iterates[index / view.rank], index % view.rank);
                // Nothing may flow out of the image, whatever the caller's field says.
                let position = if axis == view.rank - 1 { z } else { y };
                let len = match axis {
                    0 => view.across.len - 1,
                    _ if position + 1 < view.axis(axis).len => view.across.len,
                    _ => 0,
                };
                let start = view.axis(axis).field * view.pixels() + first_pixel;
                gather(&iterate[start..], view.across, &mut to[..len]);
            }
        };
        cpu::try_for_each(self.tasks(), |rows| {
            rows.for_each(load_row);
            progress.advance(0)
        })
    }

    /// Iterate 0 is the lead, and 1 the dual.
    pub fn save_iterate(&mut self, iterate: usize, to: &mut [f32]) {
        let view = self.view;
        for axis in 0..view.rank {
            let to = &mut to[view.axis(axis).field * view.pixels()..][..view.pixels()];
            self.save(LEAD + iterate * view.rank + axis, to);
        }
    }

    pub fn save(&mut self, field: usize, to: &mut [f32]) {
        let (view, pitch) = (self.view, self.pitch);
        assert_eq!(to.len(), view.pixels());
        let to = to.as_mut_ptr().expose_provenance();
        let save_row = |row: Row| {
            let to = ptr::with_exposed_provenance_mut::<f32>(to).wrapping_add(row.first_pixel);
            for (x, &value) in row.fields[field * pitch..][..view.across.len].iter().enumerate() {
                // SAFETY: the view maps each pixel to a place of its own in `to`.
                unsafe { to.add(x * view.across.stride).write(value) };
            }
        };
        cpu::for_each(self.tasks(), |rows| rows.for_each(save_row));
    }

    /// All rows, in portions for the threads.
    fn tasks(
        &mut self,
    ) -> impl ExactSizeIterator<Item = impl Iterator<Item = Row<'_>> + Send> + Send {
        let (view, row_len) = (self.view, fields(&self.view) * self.pitch);
        // SAFETY: the rows lie in the storage, which `self` holds and lends.
        let all = unsafe {
            slice::from_raw_parts_mut(self.start, view.down.len * view.along.len * row_len)
        };
        let portion = TASK.div_ceil(view.across.len);
        all.chunks_mut(portion * row_len).enumerate().map(move |(task, rows)| {
            (task * portion..).zip(rows.chunks_mut(row_len)).map(move |(row, fields)| {
                let (y, z) = (row % view.down.len, row / view.down.len);
                Row { y, z, first_pixel: y * view.down.stride + z * view.along.stride, fields }
            })
        })
    }
}

struct Row<'a> {
    y: usize,
    z: usize,
    /// Its index in the caller's arrays.
    first_pixel: usize,
    fields: &'a mut [f32],
}

pub fn fields(view: &View) -> usize {
    LEAD + 2 * view.rank
}

fn gather(from: &[f32], axis: Axis, to: &mut [f32]) {
    match axis.stride {
        1 => to.copy_from_slice(&from[..to.len()]),
        stride => to.iter_mut().zip(from.iter().step_by(stride)).for_each(|(to, from)| *to = *from),
    }
}

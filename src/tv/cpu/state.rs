//! One image's working state, row by row: image, input, then lead and dual for each axis.
//!
//! Every field is aligned and padded with zeros to whole vectors, with at least one to spare. So the
//! arithmetic has no edge cases: the zero before a field stands for the lead left of the image.

use std::slice;

use super::super::view::{Axis, View};
use crate::cpu;
use crate::error::Result;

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
}

// SAFETY: `start` points into `_storage`, and who changes a row through `&self` vouches for it.
unsafe impl Sync for State {}

impl State {
    pub fn new(view: View) -> Result<Self> {
        let pitch = (view.across.len + 1).next_multiple_of(LANES);
        let rows = view.down.len * view.along.len + 1;
        let mut storage = cpu::zeroed::<f32>(rows * fields(&view) * pitch + LANES)?;
        let start = storage.as_mut_ptr();
        let start = start.wrapping_add(start.align_offset(LANES * size_of::<f32>()));
        Ok(Self { view, pitch, start, _storage: storage })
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
    pub fn load(&mut self, input: &[f32], initial: Option<[&[f32]; 2]>) {
        let view = self.view;
        self.for_each_row(|y, z, field| {
            let start = y * view.down.stride + z * view.along.stride;
            field(IMAGE).fill(0.0);
            gather(&input[start..], view.across, field(INPUT));
            for index in 0..2 * view.rank {
                let (axis, to) = (index % view.rank, field(LEAD + index));
                let at_far_edge = match axis {
                    0 => false,
                    _ if axis == view.rank - 1 => z == view.along.len - 1,
                    _ => y == view.down.len - 1,
                };
                // Nothing may flow out of the image, whatever the caller's field says.
                let Some(iterates) = initial.filter(|_| !at_far_edge) else {
                    to.fill(0.0);
                    continue;
                };
                let from = &iterates[index / view.rank][view.axis(axis).field * view.pixels()..];
                gather(&from[start..], view.across, to);
                if axis == 0 {
                    to[view.across.len - 1] = 0.0;
                }
            }
        });
    }

    pub fn save_image(&mut self, to: &mut [f32]) {
        self.save(IMAGE, to);
    }

    /// Iterate 0 is the lead, and 1 the dual.
    pub fn save_iterate(&mut self, iterate: usize, to: &mut [f32]) {
        let view = self.view;
        for axis in 0..view.rank {
            let to = &mut to[view.axis(axis).field * view.pixels()..][..view.pixels()];
            self.save(LEAD + iterate * view.rank + axis, to);
        }
    }

    fn save(&mut self, index: usize, to: &mut [f32]) {
        let view = self.view;
        assert_eq!(to.len(), view.pixels());
        let to = to.as_mut_ptr().expose_provenance();
        self.for_each_row(|y, z, field| {
            let row = std::ptr::with_exposed_provenance_mut::<f32>(to);
            let row = row.wrapping_add(y * view.down.stride + z * view.along.stride);
            for (x, &value) in field(index).iter().enumerate() {
                // SAFETY: the view maps each pixel to a place of its own in `to`.
                unsafe { row.add(x * view.across.stride).write(value) };
            }
        });
    }

    /// Gives `work` each row's position, and a way to get each of its fields once.
    fn for_each_row<'a>(
        &'a mut self,
        work: impl Fn(usize, usize, &dyn Fn(usize) -> &'a mut [f32]) + Sync,
    ) {
        let (view, this) = (self.view, &*self);
        let rows = view.down.len * view.along.len;
        cpu::for_each(cpu::split_evenly(rows, view.pixels().div_ceil(TASK).min(rows)), |rows| {
            for (y, z) in rows.map(|row| (row % view.down.len, row / view.down.len)) {
                // SAFETY: each row goes to one thread, and its fields do not overlap.
                work(y, z, &|field| unsafe {
                    slice::from_raw_parts_mut(
                        this.row(y, z).add(field * this.pitch),
                        view.across.len,
                    )
                });
            }
        });
    }
}

pub fn fields(view: &View) -> usize {
    LEAD + 2 * view.rank
}

fn gather(from: &[f32], axis: Axis, to: &mut [f32]) {
    match axis.stride {
        1 => to.copy_from_slice(&from[..axis.len]),
        stride => to.iter_mut().zip(from.iter().step_by(stride)).for_each(|(to, from)| *to = *from),
    }
}

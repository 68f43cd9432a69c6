//! Lets a method state its stages for one vector of pixels, with no addresses and no edge cases.

use fearless_simd::{Simd, f32x16, mask32x16, prelude::*, u32x16};

use super::{LANES, Region};
use crate::error::Result;

pub type Vector<S> = f32x16<S>;

pub trait Pointwise {
    /// Reads and writes no further than the stage's entry in the stencil says. To share in the
    /// choice of instruction set, it must be `#[inline(always)]`.
    fn update<S: Simd, const RANK: usize>(&self, stage: usize, at: &Site<S, RANK>);
}

/// Some pixels of a row, and what lies round them. Fields are numbered as in `State`.
pub struct Site<S: Simd, const RANK: usize> {
    pub simd: S,
    own: *mut f32,
    /// By axis: behind, then ahead. Past an edge lies the pixel one in from that edge.
    neighbours: [[*const f32; 2]; RANK],
    /// The lanes at the row's two ends.
    at_edge: [mask32x16<S>; 2],
    pitch: usize,
}

impl<S: Simd, const RANK: usize> Site<S, RANK> {
    #[inline(always)]
    pub fn get(&self, field: usize) -> Vector<S> {
        self.load(self.own, field)
    }

    #[inline(always)]
    pub fn neighbours(&self, field: usize, axis: usize) -> [Vector<S>; 2] {
        let [behind, ahead] = self.neighbours[axis];
        let (behind, ahead) = (self.load(behind, field), self.load(ahead, field));
        if axis > 0 {
            return [behind, ahead];
        }
        [self.at_edge[0].select(ahead, behind), self.at_edge[1].select(behind, ahead)]
    }

    #[inline(always)]
    pub fn set(&self, field: usize, values: Vector<S>) {
        // SAFETY: fields are padded to whole vectors, and `Region::visit` rules out races.
        values.store_array(unsafe { &mut *self.own.add(field * self.pitch).cast() });
    }

    #[inline(always)]
    fn load(&self, row: *const f32, field: usize) -> Vector<S> {
        // SAFETY: as in `set`, and each row has a vector to spare on either side.
        Vector::load_array_ref(self.simd, unsafe { &*row.add(field * self.pitch).cast() })
    }
}

impl Region<'_> {
    pub fn update_sites(&self, method: &impl Pointwise) -> Result<()> {
        match self.state.view.rank {
            2 => with_simd!(simd => self.update_sites_with::<_, 2>(simd, method)),
            _ => with_simd!(simd => self.update_sites_with::<_, 3>(simd, method)),
        }
    }

    #[inline(always)]
    fn update_sites_with<S: Simd, const RANK: usize>(
        &self,
        simd: S,
        method: &impl Pointwise,
    ) -> Result<()> {
        let (state, view) = (self.state, &self.state.view);
        let lanes = u32x16::from_fn(simd, |lane| lane as u32);
        let (last, step_across) = (view.across.len as u32 - 1, usize::from(view.across.len > 1));
        self.visit(
            simd,
            #[inline(always)]
            |stage, _, y, z| {
                let row = state.row(y, z);
                let rows: [_; RANK] = std::array::from_fn(|axis| match axis {
                    0 => [row.wrapping_sub(step_across), row.wrapping_add(step_across)],
                    _ if axis == RANK - 1 => mirrored(z, view.along.len).map(|z| state.row(y, z)),
                    _ => mirrored(y, view.down.len).map(|y| state.row(y, z)),
                });
                for x in (0..view.across.len).step_by(LANES) {
                    let columns = lanes + x as u32;
                    let site = Site {
                        simd,
                        own: row.wrapping_add(x),
                        neighbours: rows.map(|both| both.map(|it| it.wrapping_add(x).cast_const())),
                        at_edge: [columns.simd_eq(0), columns.simd_eq(last)],
                        pitch: state.pitch,
                    };
                    method.update(stage, &site);
                }
            },
        )
    }
}

#[inline(always)]
fn mirrored(at: usize, len: usize) -> [usize; 2] {
    let behind = if at > 0 { at - 1 } else { 1.min(len - 1) };
    [behind, if at + 1 < len { at + 1 } else { behind }]
}

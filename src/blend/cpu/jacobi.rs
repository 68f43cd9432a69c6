//! Jacobi steps on tiles that stay in the cache.
//!
//! A tile is loaded with a halo, and takes as many steps as the halo is wide before it is stored.
//! Each step spoils one more ring of the halo, and none of the tile.

use std::mem;

use super::{Problem, for_each_row};
use crate::blend::abi::FIXED;
use crate::blend::regions::Rect;
use crate::cpu::{self, FloatMode};
use crate::error::Result;

/// With its halo and three floats a pixel, this takes half of a 512 KiB cache.
const TILE: [usize; 2] = [128, 96];
const HALO: usize = 16;

pub fn solve(problem: &Problem, steps: u64) -> Result<Vec<u8>> {
    let Rect { width, height, .. } = problem.region.rect;
    let mut channels = [0, 1, 2]
        .map(|channel| Channel::new(problem, channel))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    for done in (0..steps).step_by(HALO) {
        let steps = (steps - done).min(HALO as u64) as usize;
        let mut bands = Vec::new();
        for (channel, Channel { terms, values, next }) in channels.iter_mut().enumerate() {
            let rows = (0..).step_by(TILE[1]).zip(next.chunks_mut(TILE[1] * width));
            bands.extend(rows.map(|(y, band)| (channel, &terms[..], &values[..], y, band)));
        }
        cpu::try_for_each(bands, |(channel, terms, values, y, band)| {
            let _mode = FloatMode::flush_denormals();
            let planes = Planes { terms, values, width, height };
            let mut scratch = Vec::new();
            problem.region.tiles(y, TILE).try_for_each(|tile| {
                if scratch.is_empty() {
                    scratch = cpu::zeroed(3 * planes.scratch_len() + VECTOR)?;
                }
                with_simd!(_ => advance_tile(planes, tile, steps, &mut scratch, band));
                let counted = if channel == 0 { problem.region.covered_in(tile) } else { 0 };
                problem.progress.advance((counted * steps) as u64)
            })
        })?;
        channels.iter_mut().for_each(|channel| mem::swap(&mut channel.values, &mut channel.next));
    }
    problem.paint(|x, y| [0, 1, 2].map(|channel| channels[channel].values[y * width + x] as u8))
}

struct Channel {
    terms: Vec<i16>,
    values: Vec<f32>,
    next: Vec<f32>,
}

impl Channel {
    fn new(problem: &Problem, channel: usize) -> Result<Self> {
        let (Problem { scene, progress, .. }, rect) = (problem, problem.region.rect);
        let source = |(x, y)| i16::from(scene.source.rgb(x, y)[channel]);
        let (mut terms, mut values) = (cpu::zeroed(rect.area())?, cpu::zeroed(rect.area())?);
        for_each_row(&mut terms, rect.width, progress, |y, row| {
            for (x, term) in row.iter_mut().enumerate() {
                *term = if problem.is_inside(x, y) {
                    4 * source((x, y)) - problem.neighbours(x, y).map(source).iter().sum::<i16>()
                } else {
                    FIXED + i16::from(scene.dest.rgb(x, y)[channel])
                };
            }
        })?;
        for_each_row(&mut values, rect.width, progress, |y, row| {
            for (x, value) in row.iter_mut().enumerate() {
                let start = if problem.is_inside(x, y) { scene.source } else { scene.dest };
                *value = start.rgb(x, y)[channel].into();
            }
        })?;
        Ok(Self { terms, values, next: cpu::zeroed(rect.area())? })
    }
}

#[derive(Clone, Copy)]
struct Planes<'a> {
    terms: &'a [i16],
    values: &'a [f32],
    width: usize,
    height: usize,
}

/// Floats in the widest vector. Scratch rows are whole vectors, with room for two ghosts.
const VECTOR: usize = 16;

impl Planes<'_> {
    /// Enough for one plane of any tile, with its halo and a row of ghosts above and below.
    fn scratch_len(&self) -> usize {
        let (width, height) =
            (self.width.min(TILE[0] + 2 * HALO), self.height.min(TILE[1] + 2 * HALO));
        (width + 2).next_multiple_of(VECTOR) * (height + 2)
    }
}

/// Takes `steps` steps on a tile, and stores it in its `band` of rows.
#[inline(always)]
fn advance_tile(planes: Planes, tile: Rect, steps: usize, scratch: &mut [f32], band: &mut [f32]) {
    let (left, top) = (tile.x.saturating_sub(HALO), tile.y.saturating_sub(steps));
    let width = planes.width.min(tile.x + tile.width + HALO) - left;
    let height = planes.height.min(tile.y + tile.height + steps) - top;
    let pitch = (width + 2).next_multiple_of(VECTOR);
    let start_of = |row: usize| (row + 1) * pitch;

    let aligned = scratch.as_ptr().align_offset(VECTOR * size_of::<f32>());
    let (terms, rest) = scratch[aligned..].split_at_mut(planes.scratch_len());
    let (mut values, mut next) = rest.split_at_mut(planes.scratch_len());
    for row in 0..height {
        let from = (top + row) * planes.width + left;
        values[start_of(row)..][..width].copy_from_slice(&planes.values[from..][..width]);
        let pairs = terms[start_of(row)..][..width].iter_mut().zip(&planes.terms[from..]);
        pairs.for_each(|(wide, &term)| *wide = term.into());
    }

    let first_row = tile.y - top;
    for reach in (0..steps).rev() {
        let rows = first_row.saturating_sub(reach)..height.min(first_row + tile.height + reach);
        // Ghosts make each outermost pixel its own neighbour: right at an open side, and harmless
        // at any other.
        values.copy_within(pitch..2 * pitch, 0);
        values.copy_within(start_of(height - 1)..start_of(height), start_of(height));
        for start in rows.clone().map(start_of) {
            (values[start - 1], values[start + width]) = (values[start], values[start + width - 1]);
        }

        let (start, len) = (start_of(rows.start), rows.len() * pitch);
        let neighbours = [start - 1, start + 1, start - pitch, start + pitch];
        step(
            neighbours.map(|from| &values[from..][..len]),
            &terms[start..][..len],
            &mut next[start..][..len],
        );
        mem::swap(&mut values, &mut next);
    }

    for (row, line) in (first_row..).zip(band.chunks_mut(planes.width)) {
        let solved = &values[start_of(row) + tile.x - left..][..tile.width];
        line[tile.x..][..tile.width].copy_from_slice(solved);
    }
}

/// The order of the additions is the original's, and shows in the result's bytes.
#[inline(always)]
fn step(neighbours: [&[f32]; 4], terms: &[f32], next: &mut [f32]) {
    let [west, east, north, south] = neighbours;
    let len = next.len();
    let (west, east, north, south, terms) =
        (&west[..len], &east[..len], &north[..len], &south[..len], &terms[..len]);
    for at in 0..len {
        let mean = (west[at] + east[at] + north[at] + south[at] + terms[at]) * 0.25;
        // A fixed pixel's mean is above 255, so lowering the ceiling to its value holds it there.
        let fixed = terms[at] - f32::from(FIXED);
        let ceiling = if fixed >= 0.0 { fixed } else { 255.0 };
        let positive = if mean > 0.0 { mean } else { 0.0 };
        next[at] = if positive < ceiling { positive } else { ceiling };
    }
}

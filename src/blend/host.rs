//! Images in host memory. Both back ends survey, crop and paste them on the CPU.

use std::array;

use super::Job;
use super::abi::CELL;
use super::regions::{Coverage, Rect};
use crate::cpu;
use crate::error::Result;

/// One thread takes some 60 µs over this much that is not in its cache, and another as long to wake.
const BYTES_PER_TASK: usize = 256 << 10;

/// A rectangle of an image.
#[derive(Clone, Copy)]
pub struct View<'a> {
    bytes: &'a [u8],
    pitch: usize,
    pub row_bytes: usize,
    pub channels: usize,
}

impl<'a> View<'a> {
    fn new(image: &'a [u8], width: usize, channels: usize, rect: Rect) -> Self {
        let bytes = &image[(rect.y * width + rect.x) * channels..];
        Self { bytes, pitch: width * channels, row_bytes: rect.width * channels, channels }
    }

    pub fn row(&self, y: usize) -> &'a [u8] {
        &self.bytes[y * self.pitch..][..self.row_bytes]
    }

    pub fn rgb(&self, x: usize, y: usize) -> [u8; 3] {
        let pixel = &self.bytes[y * self.pitch + x * self.channels..][..3];
        [pixel[0], pixel[1], pixel[2]]
    }

    /// Copies the rectangle to a dense array of its size.
    pub fn crop_to(&self, dense: &mut [u8]) {
        let rows = BYTES_PER_TASK.div_ceil(self.row_bytes);
        cpu::for_each(dense.chunks_mut(rows * self.row_bytes).enumerate(), |(task, band)| {
            for (y, row) in (task * rows..).zip(band.chunks_mut(self.row_bytes)) {
                row.copy_from_slice(self.row(y));
            }
        });
    }
}

/// What a job's inputs hold for one rectangle of the destination.
pub struct Scene<'a> {
    pub source: View<'a>,
    pub mask: Option<View<'a>>,
    pub dest: View<'a>,
}

impl<'a> Scene<'a> {
    /// `rect` is a part of the window, and not empty.
    ///
    /// # Safety
    /// The job's output is not written while the scene lives.
    pub unsafe fn new(job: &'a Job, rect: Rect) -> Self {
        let Job { shape, .. } = job;
        let of_source =
            |image, channels| View::new(image, shape.source[0], channels, shape.in_source(rect));
        // SAFETY: passed on to our caller.
        unsafe {
            Self {
                source: of_source(job.source.as_slice(), shape.channels),
                mask: job.mask.as_ref().map(|mask| of_source(mask.as_slice(), 1)),
                dest: View::new(job.dest.as_slice(), shape.dest[0], shape.channels, rect),
            }
        }
    }

    pub fn is_masked(&self, x: usize, y: usize) -> bool {
        self.mask.map_or_else(|| self.source.rgb(x, y) != [255; 3], |mask| mask.row(y)[x] != 0)
    }
}

pub fn survey(job: &Job) -> Result<Coverage> {
    let (window, [columns, rows]) = (job.shape.window(), Coverage::size(&job.shape));
    let mut cells = cpu::zeroed(columns * rows)?;
    if !cells.is_empty() {
        // SAFETY: nothing here writes the output.
        let scene = unsafe { Scene::new(job, window) };
        let view = scene.mask.unwrap_or(scene.source);
        let rows_per_task = BYTES_PER_TASK.div_ceil(CELL * view.row_bytes);
        cpu::for_each(cells.chunks_mut(rows_per_task * columns).enumerate(), |(task, cells)| {
            for (row, cells) in (task * rows_per_task..).zip(cells.chunks_mut(columns)) {
                let lines = row * CELL..window.height.min((row + 1) * CELL);
                let lines = lines.map(|y| view.row(y));
                with_simd!(_ => match view.channels {
                    1 => survey_row::<1>(lines, 0, cells),
                    3 => survey_row::<3>(lines, 255, cells),
                    _ => survey_row::<4>(lines, 255, cells),
                });
            }
        });
    }
    Ok(Coverage { shape: job.shape, cells })
}

/// Marks the cells where some byte other than alpha is not `blank`. The lines are folded into one
/// first, a strip at a time, which goes at the speed of memory.
#[inline(always)]
fn survey_row<'a, const CHANNELS: usize>(
    lines: impl Iterator<Item = &'a [u8]> + Clone,
    blank: u8,
    cells: &mut [u8],
) {
    const STRIP: usize = 64;
    let colour_bytes = [array::from_fn::<u8, CHANNELS, _>(|at| if at < 3 { !0 } else { 0 }); CELL];
    // On the heap, since the caller's stack may be as small as 16 KiB.
    let mut folded = vec![[[0; CHANNELS]; CELL]; STRIP];
    for (strip, cells) in cells.chunks_mut(STRIP).enumerate() {
        folded.as_flattened_mut().as_flattened_mut().fill(0);
        for line in lines.clone() {
            let bytes = folded.as_flattened_mut().as_flattened_mut();
            let line = &line[strip * bytes.len()..];
            bytes.iter_mut().zip(line).for_each(|(folded, byte)| *folded |= byte ^ blank);
        }
        for (cell, pixels) in cells.iter_mut().zip(&folded) {
            let bytes = pixels.as_flattened().iter().zip(colour_bytes.as_flattened());
            *cell = bytes.fold(0, |any, (byte, colour)| any | byte & colour);
        }
    }
}

/// Starts the output as a copy of the destination.
///
/// # Safety
/// No [`Scene`] of the job is alive.
pub unsafe fn copy_dest(job: &Job) {
    if !job.is_in_place() {
        // SAFETY: the two do not overlap, and our caller holds no other slice.
        unsafe { cpu::copy(job.dest.as_slice(), job.output.as_mut_slice()) };
    }
}

/// Copies a dense canvas to its place in the output.
///
/// # Safety
/// As for [`copy_dest`].
pub unsafe fn paste(job: &Job, canvas: &[u8], rect: Rect) {
    let channels = job.shape.channels;
    let (pitch, row_bytes) = (job.shape.dest[0] * channels, rect.width * channels);
    // SAFETY: our caller holds no other slice.
    let output = &mut unsafe { job.output.as_mut_slice() }[rect.y * pitch..];
    let rows = BYTES_PER_TASK.div_ceil(row_bytes);
    cpu::for_each(
        canvas.chunks(rows * row_bytes).zip(output.chunks_mut(rows * pitch)),
        |(from, to)| {
            for (from, to) in from.chunks(row_bytes).zip(to.chunks_mut(pitch)) {
                to[rect.x * channels..][..row_bytes].copy_from_slice(from);
            }
        },
    );
}

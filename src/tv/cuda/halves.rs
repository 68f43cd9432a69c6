//! A large 2D image in pageable memory, whose copies take about as long as its iterations.
//!
//! The top half gets all its passes while the bottom half is on its way in, and goes out while the
//! bottom half gets its own. The border between them moves up with each pass, so that the top never
//! needs a row that is not ready, nor overwrites one that the bottom still needs.

use std::ops::Range;

use super::layout::Side;
use super::solver::{Ledger, Selection, Solver, Step};
use crate::cuda::{Gpu, Order, Place};
use crate::error::Result;
use crate::tv::abi::STRIP_ITERATIONS;
use crate::tv::view::View;
use crate::tv::{Arrays, Job};

/// Below this, filling the pipelines twice costs more than the overlap gains: 6% at 2561 x 2159.
const MIN_PIXELS: usize = 1 << 23;

/// The stop rule needs the whole image at each check, and a caller with dual fields copies far more.
pub fn suit(job: &Job, view: &View, arrays: &Arrays) -> bool {
    let is_plain = arrays.spans().len() == 2 && !job.schedule.is_checked();
    let is_one_upright_image = view.rank == 2 && view.across.stride == 1 && arrays.images() == 1;
    is_plain
        && is_one_upright_image
        && arrays.spans().iter().all(|array| array.place == Place::Pageable)
        && view.pixels() >= MIN_PIXELS
        && drift(job.schedule.iterations()) <= view.along.len / 3
}

/// How many rows the border has moved after so many iterations.
fn drift(iterations: usize) -> usize {
    iterations.next_multiple_of(STRIP_ITERATIONS)
}

pub fn denoise(gpu: &Gpu, job: &Job, view: View, arrays: &Arrays) -> Result<()> {
    let (width, height, iterations) = (view.across.len, view.along.len, job.schedule.iterations());
    let solver = Solver::new(gpu, job, view, 1)?;
    let (input, output) = (gpu.alloc::<f32>(view.pixels())?, gpu.alloc::<f32>(view.pixels())?);
    let middle = (height + drift(iterations)) / 2;
    let border = |done: usize| middle - drift(done);
    let iterate = |rows: &dyn Fn(usize) -> Range<usize>| {
        let mut side = Side::High;
        job.schedule.rounds(STRIP_ITERATIONS).try_for_each(|round| {
            let (is_last, planes) = (round.end == iterations, rows(border(round.end)));
            let step = Step {
                round,
                from: side,
                from_zeros: round.start == 0,
                keeps_state: !is_last,
                is_last,
                selection: Selection::ALL,
                input: input.ptr(),
                output: output.ptr(),
                ledger: Ledger::NONE,
                planes: planes.clone(),
                counted: 0..0,
            };
            side = side.other();
            // SAFETY: both buffers hold the image, and there are no checks.
            unsafe { solver.advance(&step) }?;
            job.progress.advance_queued(gpu, (round.len() * planes.len() * width) as u64)
        })
    };

    let (first_in, first_out) = (middle * width, border(iterations) * width);
    // SAFETY: the output is borrowed only once the input no longer is. Each copy aside follows a wait
    // for what it needs, and the passes beside it use other rows.
    unsafe {
        let (top, bottom) = arrays.input.as_slice().split_at(first_in);
        gpu.wait()?;
        gpu.upload(top, input.ptr(), Order::InStream)?;
        iterate(&|border| 0..border)?;
        gpu.upload(bottom, input.ptr().wrapping_add(first_in), Order::Aside)?;
        gpu.wait()?;
        iterate(&|border| border..height)?;
        let (top, bottom) = arrays.output.as_mut_slice().split_at_mut(first_out);
        gpu.touch_output();
        gpu.download(output.ptr(), top, Order::Aside)?;
        gpu.download(output.ptr().wrapping_add(first_out), bottom, Order::InStream)
    }
}

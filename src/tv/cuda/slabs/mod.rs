//! A host image that does not fit on the device.
//!
//! The state stays on the host, and each round sends it through the device in slabs. A slab has a
//! halo as deep as the round has iterations, so its own planes come out as in a run in one piece.

mod conveyor;
mod plan;

pub use plan::Plan;

use crate::cpu;
use crate::cuda::Gpu;
use crate::error::Result;
use crate::tv::abi::{CHECK_EVERY, Verdict};
use crate::tv::{Arrays, Job, Report};
use conveyor::{Conveyor, Trip};

pub fn denoise(gpu: &Gpu, job: &Job, plan: &Plan, arrays: &Arrays) -> Result<Report> {
    let (pixels, iterate_len) = (arrays.input.len(), arrays.input.len() * plan.view.rank);
    let mut conveyor = Conveyor::new(gpu, job, plan)?;
    let zeroed = |len| cpu::zeroed_while::<f32>(len, || job.progress.advance(0));
    let mut state = zeroed(if arrays.initial.is_some() { 2 * iterate_len } else { 0 })?;
    // The stop rule may ask for an image that is not the last, and later rounds need the input.
    let in_place = arrays.input.overlaps(&arrays.output);
    let mut spare = zeroed(if in_place { pixels } else { 0 })?;
    gpu.wait()?; // Queued work may be writing the caller's arrays.
    for (array, iterate) in arrays.initial.iter().flatten().zip(state.chunks_mut(iterate_len)) {
        // SAFETY: no output is borrowed yet.
        cpu::copy(unsafe { array.as_slice() }, iterate);
    }

    let (mut schedule, mut verdict) = (job.schedule, Verdict::default());
    let longest = |verdict: &Verdict| match job.schedule.is_checked() {
        true => plan.halo.min(verdict.checks_to_stop() * CHECK_EVERY),
        false => plan.halo,
    };
    while let Some(round) = schedule.next_round(longest(&verdict)) {
        let is_last = round.end == schedule.iterations();
        let keeps_state = !is_last || arrays.last.iter().any(Option::is_some);
        if keeps_state && state.is_empty() {
            state = zeroed(2 * iterate_len)?;
        }
        // SAFETY: the output is borrowed only if it is apart from the input.
        let (input, output) = unsafe {
            let output = if in_place { &mut spare[..] } else { arrays.output.as_mut_slice() };
            (arrays.input.as_slice(), output)
        };
        let sums = conveyor.run(&mut Trip {
            round,
            input,
            output: (is_last || round.checks >= verdict.checks_to_stop()).then_some(output),
            state: &mut state,
            from_zeros: round.start == 0 && arrays.initial.is_none(),
            keeps_state,
        })?;
        for (sums, done) in sums.into_iter().zip(round.checkpoints()) {
            verdict.judge(sums, done, &schedule);
        }
        if verdict.has_stopped() {
            break;
        }
    }

    gpu.touch_output();
    let results = state.chunks(iterate_len).zip(arrays.last.iter().map(Option::as_ref));
    for (result, array) in results.chain([(&spare[..], in_place.then_some(&arrays.output))]) {
        // SAFETY: the inputs are no longer borrowed, and each output is borrowed alone.
        array.inspect(|array| cpu::copy(result, unsafe { array.as_mut_slice() }));
    }
    Ok(schedule.report(&verdict))
}

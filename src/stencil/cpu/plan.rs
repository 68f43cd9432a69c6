//! Chooses the view, the threads, and between one piece and a sliding window.

use super::bands::{self, most_bands};
use super::state::row_floats;
use super::wavefront;
use crate::stencil::abi::CHECK_EVERY;
use crate::stencil::schedule::Schedule;
use crate::stencil::window::Window;
use crate::stencil::{Shape, Stencil, View};

/// A band with fewer pixels does not pay for waking a thread.
const MIN_BAND_PIXELS: usize = 1 << 15;
/// Each step of the window costs two waits for the threads a round, and a wavefront's lead-in. So a
/// band has this many pixels a step, and this many planes for each iteration of a round.
const SLAB_PIXELS_PER_BAND: usize = 1 << 16;
const SLAB_PLANES_PER_ITERATION: [usize; 2] = [24, 7];
/// Rows that give this many bands keep all threads fairly busy, and the slab can stay thin.
const ENOUGH_BANDS: usize = 8;
/// With a stop rule or a transposed image, the window takes twice as long or more. So up to this
/// many bytes of state stay in one piece.
const ONE_PIECE_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Planner {
    /// For one image.
    pub threads: usize,
    /// With more iterations, a window would not even halve the memory.
    pub most_iterations: usize,
    stencil: &'static Stencil,
    /// For a run in one piece, and for the window.
    views: [View; 2],
    slab: usize,
}

pub struct Plan {
    pub view: View,
    pub window: Window,
    /// Planes of state.
    pub held: usize,
    pub lag_per_iteration: usize,
    pub longest_round: usize,
}

impl Planner {
    pub fn new(
        stencil: &'static Stencil,
        shape: Shape,
        schedule: &Schedule,
        in_memory: bool,
        threads: usize,
    ) -> Self {
        let best = if stencil.transposes { View::of(shape).widened() } else { View::of(shape) };
        let view = best.streamable(shape);
        let whole = if in_memory { best } else { view };
        let bands = |len| most_bands(stencil, len, CHECK_EVERY);
        let threads = threads.min(view.pixels().div_ceil(MIN_BAND_PIXELS));
        let threads = threads.min(bands(whole.along.len.max(whole.down.len)));

        let band =
            SLAB_PLANES_PER_ITERATION[view.rank - 2] * wavefront::cached_round(stencil, &view);
        let side_by_side = bands(view.down.len) >= threads.min(ENOUGH_BANDS);
        let slab = if side_by_side { band } else { band * threads };
        let slab = slab.max(threads * SLAB_PIXELS_PER_BAND / view.plane());

        let plane_bytes = |it: &View| {
            row_floats(stencil, it, schedule.is_checked()) * it.down.len * size_of::<f32>()
        };
        let whole_bytes = plane_bytes(&whole) * whole.along.len;
        let is_slow = schedule.may_stop() || view != whole;
        let planes = if is_slow && whole_bytes <= ONE_PIECE_BYTES {
            0
        } else {
            whole_bytes / 2 / plane_bytes(&view)
        };
        let most_iterations = planes.saturating_sub(slab + stencil.reach) / bands::lag(stencil);
        Self { threads, most_iterations, stencil, views: [whole, view], slab }
    }

    /// With the stop rule, the first trials do.
    pub fn may_slide(&self, schedule: &Schedule) -> bool {
        self.most_iterations >= if schedule.may_stop() { 1 } else { schedule.iterations }
    }

    pub fn plan(&self, schedule: &Schedule) -> Plan {
        let slides = schedule.iterations <= self.most_iterations;
        let (view, lag_per_iteration) = (self.views[usize::from(slides)], bands::lag(self.stencil));
        let (planes, lag) = (view.along.len, schedule.iterations * lag_per_iteration);
        let window = if slides {
            Window { planes, slab: self.slab, lag }
        } else {
            Window::whole(planes, lag)
        };
        let longest_round = match schedule.is_checked() {
            true => CHECK_EVERY,
            false => {
                wavefront::longest_round(self.stencil, &view, planes.min(window.slab), self.threads)
            }
        };
        let held = planes.min(window.slab + lag + self.stencil.reach);
        Plan { view, window, held, lag_per_iteration, longest_round }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stencil::method::examples::{schedule, stencils};

    #[test]
    fn memory_follows_the_plane_and_the_iterations_and_not_the_depth() {
        let shapes = prop_oneof![(1..5000_usize, Just(1)), (1..3000_usize, 1..3000_usize)];
        let cases = (stencils(), shapes, 1..500_usize, any::<[bool; 2]>(), 1..64_usize);
        plankit::for_all(500, cases, |(stencil, (width, height), iterations, flags, threads)| {
            let ([checked, in_memory], deep) = (flags, 1 << 28);
            let schedule = schedule(iterations, checked);
            let plan = |planes| {
                let sides = if height == 1 { [width, planes, 1] } else { [width, height, planes] };
                Planner::new(stencil, Shape(sides), &schedule, in_memory, threads).plan(&schedule)
            };
            let (plan, deeper) = (plan(deep), plan(4 * deep));
            assert_eq!(plan.held, deeper.held);
            assert!(plan.held > plan.window.slab + plan.window.lag);
            assert!(plan.window.slab <= (480 * threads).max((threads << 16) / (width * height)));
        });
    }
}

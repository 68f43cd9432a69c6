//! Fits the sliding window into the device's memory.
//!
//! Each pass is one halo behind the pass before it. The states between passes are the *levels*:
//! level 0 is the initial state, and the last the final one. Even levels share one ring buffer and
//! odd levels another, where each overwrites all of its predecessor but the planes that the next
//! step needs as a halo.

use super::layout::{halo, plane_floats};
use crate::stencil::abi::PassSums;
use crate::stencil::window::Window;
use crate::stencil::{Stencil, View, largest};

/// Fewer would not fill the GPU, and the copies of a smaller image do not pay for overlapping.
const SLAB_PIXELS: usize = 1 << 23;
/// Pixel updates in a step, which cannot be cancelled: a third of a second on an H100.
const STEP_WORK: usize = 1 << 36;

#[derive(Clone, Copy)]
pub struct Planner {
    pub stencil: &'static Stencil,
    /// A streamable one.
    pub view: View,
    /// In bytes.
    pub limit: usize,
}

/// What one sweep has to do.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub passes: usize,
    /// Whether the initial state comes from the host, and whether the final state goes there.
    pub imports: bool,
    pub exports: bool,
}

/// The window, and how many planes each buffer holds.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub window: Window,
    /// The slab that arrives, the one in use, and those that later passes still need.
    pub input: usize,
    /// For the even levels, and for the odd.
    pub state: [usize; 2],
    /// Of the result, and of each component that is imported or exported.
    pub slab: usize,
}

impl Planner {
    /// The most passes that one sweep can have.
    pub fn most_passes(&self, imports: bool, exports: bool) -> usize {
        // With more, the window would be longer than the image.
        let most = self.view.along.len.div_ceil(self.halo());
        let fits = |passes| self.fits(Work { passes, imports, exports }, self.thinnest(), true);
        largest(1, most, fits).unwrap_or(0)
    }

    /// For no more than `most_passes`.
    pub fn plan(&self, work: Work) -> Plan {
        let best = self.best_slab(work.passes);
        if self.stencil.passes(self.view.rank).wraps_slowly && self.fits(work, best, false) {
            return self.with_slab(work, best, false);
        }
        let slab = largest(self.thinnest().min(best), best, |slab| self.fits(work, slab, true));
        self.with_slab(work, slab.expect("the thinnest slab fits"), true)
    }

    /// The window's steps for a run without fields to copy, if it would beat a run in one piece.
    pub fn steps_worth_overlapping(&self, iterations: usize) -> Option<usize> {
        let passes = iterations.div_ceil(self.stencil.passes(self.view.rank).longest);
        let is_large = self.view.pixels() >= SLAB_PIXELS && !self.view.is_reordered();
        // A long window is mostly filling or draining, with little to overlap.
        if !is_large || 3 * passes * self.halo() > self.view.along.len {
            return None;
        }
        let (work, best) =
            (Work { passes, imports: false, exports: false }, self.best_slab(passes));
        let wraps = !self.stencil.passes(self.view.rank).wraps_slowly;
        self.fits(work, best, wraps).then(|| self.with_slab(work, best, wraps).window.steps())
    }

    pub fn halo(&self) -> usize {
        halo(self.stencil, &self.view)
    }

    /// With less, a pass would be mostly halo, and one more sweep is faster.
    fn thinnest(&self) -> usize {
        self.halo().div_ceil(2)
    }

    /// A thin slab repeats more work in its halos, and a thick one waits longer for its first copy.
    fn best_slab(&self, passes: usize) -> usize {
        let (planes, plane, halo) = (self.view.along.len, self.view.plane(), self.halo());
        let iterations = passes * halo / self.stencil.reach;
        let most = (STEP_WORK / plane / iterations).max(8 * halo);
        let wanted = (4 * halo * planes).isqrt().max(SLAB_PIXELS / plane).min(most);
        let travel = planes + passes * halo;
        travel.div_ceil((travel / wanted).max(2))
    }

    fn with_slab(&self, work: Work, slab: usize, wraps: bool) -> Plan {
        let (planes, halo) = (self.view.along.len, self.halo());
        let window = Window { planes, slab, lag: work.passes * halo };
        let ring = |len: usize| if wraps { len.min(planes) } else { planes };
        let (first, last) = (usize::from(!work.imports), work.passes - usize::from(!work.exports));
        let state = [0, 1].map(|parity| {
            let mut levels = (first..last + 1).filter(|level| level % 2 == parity);
            let Some(newest) = levels.next() else { return 0 };
            let oldest = levels.next_back().unwrap_or(newest);
            let halos = if oldest == work.passes { 0 } else { 2 };
            ring(slab + (oldest - newest + halos) * halo)
        });
        Plan { window, input: ring(2 * slab + window.lag + halo), state, slab: slab.min(planes) }
    }

    fn fits(&self, work: Work, slab: usize, wraps: bool) -> bool {
        self.bytes(work, &self.with_slab(work, slab, wraps)) <= self.limit
    }

    fn bytes(&self, work: Work, plan: &Plan) -> usize {
        let copied = usize::from(work.imports) + usize::from(work.exports);
        let inputs = 1 + usize::from(self.stencil.is_guided);
        let slabs = 1 + copied * self.stencil.components(self.view.rank);
        let floats = (inputs * plan.input + slabs * plan.slab) * self.view.plane()
            + (plan.state[0] + plan.state[1]) * plane_floats(self.stencil, &self.view);
        floats * size_of::<f32>() + work.passes * size_of::<PassSums>()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use proptest::prelude::*;

    use super::*;
    use crate::stencil::Shape;
    use crate::stencil::method::examples::stencils;

    /// Which level and plane each slot of a ring holds.
    struct Slots(Vec<Option<(usize, usize)>>);

    impl Slots {
        fn write(&mut self, level: usize, planes: Range<usize>) {
            let len = self.0.len();
            planes.for_each(|plane| self.0[plane % len] = Some((level, plane)));
        }

        fn holds(&self, level: usize, mut planes: Range<usize>) -> bool {
            planes.all(|plane| self.0[plane % self.0.len()] == Some((level, plane)))
        }
    }

    #[test]
    fn a_plan_keeps_to_the_limit_and_each_pass_finds_its_planes() {
        let shapes = prop_oneof![
            (1..900_usize, 2..3000_usize, Just(1)),
            (1..900_usize, 1..900_usize, 2..900_usize)
        ];
        let cases = (stencils(), shapes, 1..4000_usize, 1..40_usize, any::<[bool; 2]>());
        plankit::for_all(
            400,
            cases,
            |(stencil, sides, planes_of_memory, passes, [imports, exports])| {
                let view = View::of(Shape(sides.into()));
                let planner = Planner { stencil, view, limit: planes_of_memory * view.plane() * 4 };
                let work = Work {
                    passes: passes.min(planner.most_passes(imports, exports)),
                    imports,
                    exports,
                };
                if work.passes == 0 {
                    assert!(planes_of_memory < 40 * planner.halo() + 500);
                    return;
                }
                let (plan, halo) = (planner.plan(work), planner.halo());
                assert!(planner.bytes(work, &plan) <= planner.limit);

                let window = plan.window;
                let (mut input, mut state) =
                    (Slots(vec![None; plan.input]), plan.state.map(|len| Slots(vec![None; len])));
                let mut finished = 0;
                input.write(0, window.slab_at(0, 0));
                for step in 0..window.steps() {
                    // The next slab may arrive at any time during this step.
                    input.write(0, window.slab_at(step + 1, 0));
                    if imports {
                        state[0].write(0, window.slab_at(step, 0));
                    }
                    for pass in 0..work.passes {
                        let planes = window.slab_at(step, (pass + 1) * halo);
                        let read =
                            planes.start.saturating_sub(halo)..window.planes.min(planes.end + halo);
                        if planes.is_empty() {
                            continue;
                        }
                        assert!(input.holds(0, read.clone()));
                        assert!(pass == 0 && !imports || state[pass % 2].holds(pass, read));
                        if pass + 1 < work.passes || exports {
                            state[(pass + 1) % 2].write(pass + 1, planes);
                        }
                    }
                    let planes = window.slab_at(step, window.lag);
                    assert!(!exports || state[work.passes % 2].holds(work.passes, planes.clone()));
                    assert!(planes.start == finished && planes.len() <= plan.slab);
                    finished = planes.end;
                }
                assert_eq!(finished, window.planes);
            },
        );
    }
}

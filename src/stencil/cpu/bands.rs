//! How the threads share out a round.
//!
//! Each thread takes a band of planes or of rows, which narrows at either end with each stage. Then
//! the threads fill the wedges that this leaves between the bands. No work is done twice, but a wedge
//! is another trip to memory. So with many threads, both axes are cut.

use std::ops::Range;

use crate::cpu;
use crate::stencil::{Stencil, View};

/// How many planes an iteration is behind the one before.
pub fn lag(stencil: &Stencil) -> usize {
    stencil.stages.iter().map(|stage| stage.ahead).sum()
}

/// By how much a wedge widens with each iteration.
pub fn spread(stencil: &Stencil) -> usize {
    stencil.stages.iter().map(|stage| stage.behind + stage.ahead).sum()
}

/// As many bands as leave the wedges apart.
pub fn most_bands(stencil: &Stencil, len: usize, iterations: usize) -> usize {
    (len / (spread(stencil) * iterations + 2)).max(1)
}

/// How many bands to cut each of two axes into, so that each thread has one and the wedges are least.
pub fn bands_for([first, second]: [usize; 2], threads: usize) -> [usize; 2] {
    let grids = (1..=threads).filter(|&it| threads.is_multiple_of(it)).map(|it| [threads / it, it]);
    grids.min_by_key(|[a, b]| (a - 1) * second + (b - 1) * first).expect("there is a thread")
}

/// One stage of one iteration.
pub struct Update {
    pub iteration: usize,
    pub stage: usize,
    pub makes_image: bool,
    /// Summed over the round's stages up to this one.
    behind: isize,
    pub ahead: isize,
}

/// The end of a region on one axis, which moves with each stage.
#[derive(Clone, Copy)]
pub enum End {
    Falls(isize),
    Rises(isize),
}

impl Update {
    pub fn all(stencil: &Stencil, iterations: usize) -> Vec<Self> {
        let (mut behind, mut ahead, mut updates) = (0, 0, Vec::new());
        for iteration in 0..iterations {
            for (stage, it) in stencil.stages.iter().enumerate() {
                (behind, ahead) = (behind + it.behind as isize, ahead + it.ahead as isize);
                updates.push(Self { iteration, stage, makes_image: it.makes_image, behind, ahead });
            }
        }
        updates
    }

    /// What it covers between two ends, on an axis of length `len`.
    pub fn between(&self, ends: [End; 2], len: usize) -> Range<usize> {
        let [start, end] = ends.map(|end| match end {
            End::Falls(at) => (at - self.ahead).clamp(0, len as isize) as usize,
            End::Rises(at) => (at + self.behind).clamp(0, len as isize) as usize,
        });
        start..end
    }
}

/// Cuts what lies between two falling ends into bands, and the wedges between those.
fn bands_and_wedges([start, end]: [isize; 2], cuts: &[isize]) -> [Vec<[End; 2]>; 2] {
    let starts = [End::Falls(start)].into_iter().chain(cuts.iter().map(|&at| End::Rises(at)));
    let ends = cuts.iter().chain([&end]).map(|&at| End::Falls(at));
    let wedges = cuts.iter().map(|&at| [End::Falls(at), End::Rises(at)]);
    [starts.zip(ends).map(Into::into).collect(), wedges.collect()]
}

/// The regions within `bounds`, each as the ends of its planes and of its rows. Those of a phase
/// may be done side by side.
pub fn phases(
    stencil: &Stencil,
    view: &View,
    iterations: usize,
    bounds: [isize; 2],
    threads: usize,
) -> [Vec<[[End; 2]; 2]>; 3] {
    let lag = (lag(stencil) * iterations) as isize;
    // The axis that has more room comes first.
    let all_rows = [0, view.down.len as isize + lag];
    let room = |[start, end]: [isize; 2], len: usize| start.max(0)..(end - lag).min(len as isize);
    let (planes, rows) = (room(bounds, view.along.len), room(all_rows, view.down.len));
    let cuts_rows = rows.len() > planes.len();
    let mut axes = [(bounds, planes), (all_rows, rows)];
    axes.rotate_left(cuts_rows.into());
    let cut = |(ends, room): &([isize; 2], Range<isize>), parts: usize| {
        let bands = parts.min(most_bands(stencil, room.len(), iterations));
        let cuts =
            cpu::split_evenly(room.len(), bands).skip(1).map(|it| room.start + it.start as isize);
        bands_and_wedges(*ends, &cuts.collect::<Vec<_>>())
    };
    let [most, fewest] = bands_for([axes[0].1.len(), axes[1].1.len()], threads);
    let [bands, wedges] = cut(&axes[0], most);
    let [cross_bands, cross_wedges] = cut(&axes[1], fewest);
    // Wedges that are too few for the threads are cut even where the bands are not.
    let parts = if fewest > 1 { fewest } else { threads / wedges.len().max(1) };
    let [pieces, between_pieces] = cut(&axes[1], parts);
    let regions = |first: &[[End; 2]], second: &[[End; 2]]| -> Vec<_> {
        let pairs = first.iter().flat_map(|&a| second.iter().map(move |&b| [a, b]));
        pairs.map(|[a, b]| if cuts_rows { [b, a] } else { [a, b] }).collect()
    };
    [
        regions(&bands, &cross_bands),
        [regions(&wedges, &pieces), regions(&bands, &cross_wedges)].concat(),
        regions(&wedges, &between_pieces),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stencil::cpu::MAX_ROUND;
    use crate::stencil::method::examples::stencils;

    /// Every stage is done once at each position, and only where the stage before it allows.
    #[test]
    fn bands_and_wedges_cover_an_axis_in_an_order_that_the_stages_allow() {
        plankit::for_all(300, (stencils(), 1..400_usize, 1..=MAX_ROUND, 1..12_usize), |case| {
            let (stencil, len, iterations, threads) = case;
            let (updates, end) =
                (Update::all(stencil, iterations), len + lag(stencil) * iterations);
            let bands = cpu::split_evenly(len, threads.min(most_bands(stencil, len, iterations)));
            let cuts: Vec<_> = bands.skip(1).map(|band| band.start as isize).collect();
            let mut done = vec![0; len];
            for side_by_side in bands_and_wedges([0, end as isize], &cuts) {
                // None may lean on another, so each starts from what was done before them all.
                let before = done.clone();
                for ends in side_by_side {
                    let mut own = before.clone();
                    for (index, update) in updates.iter().enumerate() {
                        let stage = &stencil.stages[update.stage];
                        for at in update.between(ends, len) {
                            let near =
                                at.saturating_sub(stage.behind)..len.min(at + stage.ahead + 1);
                            assert!(own[near].iter().all(|&it| it >= index));
                            assert_eq!((own[at], done[at]), (index, index));
                            (own[at], done[at]) = (index + 1, index + 1);
                        }
                    }
                }
            }
            assert_eq!(done, vec![updates.len(); len]);
        });
    }
}

//! How a launch is cut into blocks: each takes one tile through one segment of the planes.

/// Keeps a thread's sums accurate in single precision.
pub const MAX_SEGMENT: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    pub across: usize,
    pub down: usize,
    pub segment: usize,
}

/// How many pieces of `size` cover `len`, if neighbours overlap by a halo from each.
pub fn pieces(len: usize, size: usize, halo: usize) -> usize {
    len.saturating_sub(2 * halo).div_ceil(size - 2 * halo).max(1)
}

#[derive(Clone, Copy, Debug)]
pub struct Segments {
    pub planes: usize,
    /// The steps that a block takes beyond its own planes, to fill its pipeline.
    pub lead_in: usize,
    /// Tiles, of all images.
    pub columns: usize,
    pub multiprocessors: usize,
    /// The blocks that one of those holds, and how many more each such set costs in latencies.
    pub resident: usize,
    pub latency: usize,
}

impl Segments {
    /// More segments spread the work more evenly, but each has to fill the pipeline anew.
    pub fn best_length(self) -> usize {
        let Self { planes, lead_in, columns, multiprocessors, resident, latency } = self;
        let time = |&segment: &usize| {
            let blocks_each = (columns * planes.div_ceil(segment)).div_ceil(multiprocessors);
            (segment + lead_in) * (blocks_each + latency * blocks_each.div_ceil(resident.max(1)))
        };
        let fewest = columns.div_ceil(multiprocessors);
        (fewest..fewest + 32)
            .map(|each| planes.div_ceil(each * multiprocessors / columns).min(MAX_SEGMENT))
            .min_by_key(time)
            .expect("the range is not empty")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_give_most_multiprocessors_work_if_there_is_enough() {
        let cases = (
            plankit::any_chip(),
            1..1_usize << 20,
            1..20_usize,
            1..9000_usize,
            1..33_usize,
            1..7_usize,
        );
        plankit::for_all(1000, cases, |(chip, planes, lead_in, columns, resident, latency)| {
            let multiprocessors = chip.multiprocessors;
            let segment = Segments { planes, lead_in, columns, multiprocessors, resident, latency }
                .best_length();
            assert!((1..=MAX_SEGMENT.min(planes)).contains(&segment));
            assert!(
                3 * columns * planes.div_ceil(segment) >= multiprocessors.min(columns * planes)
            );
        });
    }
}

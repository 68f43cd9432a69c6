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
        let fewest = self.columns.div_ceil(self.multiprocessors);
        let turns = fewest..fewest + 32;
        let even = turns.clone().map(|turns| self.even(turns));
        let uneven = turns.filter_map(|turns| self.uneven(turns));
        even.chain(uneven).min_by_key(|&(_, time)| time).expect("the range is not empty").0
    }

    /// The length and the time, with up to so many blocks for each multiprocessor.
    fn even(self, turns: usize) -> (usize, usize) {
        let Self { planes, columns, multiprocessors, .. } = self;
        let length = planes.div_ceil(turns * multiprocessors / columns).min(MAX_SEGMENT);
        let blocks_each = (columns * planes.div_ceil(length)).div_ceil(multiprocessors);
        (length, self.time(length, blocks_each))
    }

    /// The same with a short segment at the end. Its blocks start last, and take turns on the
    /// multiprocessors that the others leave idle.
    fn uneven(self, turns: usize) -> Option<(usize, usize)> {
        let Self { planes, lead_in, columns, multiprocessors, resident, .. } = self;
        let (long, idle) = (turns * multiprocessors / columns, turns * multiprocessors % columns);
        if resident > 1 || idle == 0 || idle >= multiprocessors {
            return None;
        }
        let short_turns = columns.div_ceil(idle);
        let length =
            (short_turns * planes + (short_turns - 1) * lead_in).div_ceil(short_turns * long + 1);
        (long * length < planes && length <= MAX_SEGMENT)
            .then(|| (length, self.time(length, turns)))
    }

    fn time(self, length: usize, blocks_each: usize) -> usize {
        let sets = blocks_each.div_ceil(self.resident.max(1));
        (length + self.lead_in) * (blocks_each + self.latency * sets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the last block ends, if each starts on the first multiprocessor that is free.
    fn simulated(segments: Segments, length: usize) -> usize {
        let Segments { planes, lead_in, columns, multiprocessors, .. } = segments;
        let mut free_at = vec![0; multiprocessors];
        for start in (0..planes).step_by(length) {
            for _ in 0..columns {
                *free_at.iter_mut().min().unwrap() += length.min(planes - start) + lead_in;
            }
        }
        free_at.into_iter().max().unwrap()
    }

    #[test]
    fn a_short_last_segment_ends_no_later_than_the_long_ones() {
        let cases = (plankit::any_chip(), 1..600_usize, 1..20_usize, 1..500_usize, 0..4_usize);
        plankit::for_all(300, cases, |(chip, planes, lead_in, columns, more_turns)| {
            let multiprocessors = chip.multiprocessors;
            let segments =
                Segments { planes, lead_in, columns, multiprocessors, resident: 1, latency: 0 };
            let turns = columns.div_ceil(multiprocessors) + more_turns;
            if let Some((length, time)) = segments.uneven(turns) {
                assert!(simulated(segments, length) <= time);
            }
        });
        // 108 tiles would leave 24 of an H100's multiprocessors idle.
        let (multiprocessors, resident, latency) = (132, 1, 1);
        let cube =
            Segments { planes: 256, lead_in: 10, columns: 108, multiprocessors, resident, latency };
        assert_eq!(simulated(cube, cube.best_length()), 230);
    }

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

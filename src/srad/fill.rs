//! Refuses a fill value that would set the speckle scale, and so change the whole result.
//!
//! A fill value is what a file holds where it has no data. It is known by the gap between it and
//! all other values, which does not depend on the unit.

use std::ops::Range;

use super::mapping::Extremes;
use super::{Job, Region};
use crate::error::Result;

/// Beside a float this many times greater, another is lost in rounding.
const LEAST_GAP: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

/// What a second look at an image finds out about its largest value.
#[derive(Clone, Copy, Default)]
pub struct Peak {
    /// The largest of all other values.
    pub runner_up: f32,
    /// The index of its first pixel in the area that was asked about.
    pub first_in_area: Option<usize>,
}

impl Job {
    /// `find_peak` reads the whole image again, so it is called only if the extremes allow a gap.
    pub(super) fn refuse_fill_value(
        &self,
        Extremes { least, largest }: Extremes,
        find_peak: impl FnOnce(&Region) -> Result<Peak>,
    ) -> Result<()> {
        let is_far_below = |value: f32| value * LEAST_GAP < largest;
        let is_measured = self.iterations > 0 && self.scheduled_q0sqr(0).is_none();
        if !is_measured || self.log_scale != 0.0 || !is_far_below(least) {
            return Ok(());
        }
        let Peak { runner_up, first_in_area } = find_peak(&self.reach_of_region())?;
        // With only one other value, that is more likely a tiny floor under a two-level image.
        match first_in_area.filter(|_| least < runner_up && is_far_below(runner_up)) {
            None => Ok(()),
            Some(index) => Err(invalid!(
                "input is {largest:?} at {}, and no other value exceeds {runner_up:?}. Such a fill \
                 value would set the speckle scale for all pixels: replace it, or choose a region \
                 more than {} pixels from it",
                self.position(index),
                self.iterations
            )),
        }
    }

    /// The pixels whose values can flow into the region, at one pixel an iteration.
    fn reach_of_region(&self) -> Region {
        let grown = |span: &Range<usize>, extent: usize| {
            span.start.saturating_sub(self.iterations)
                ..span.end.saturating_add(self.iterations).min(extent)
        };
        let Region { columns, rows } = &self.region;
        Region { columns: grown(columns, self.width), rows: grown(rows, self.height) }
    }
}

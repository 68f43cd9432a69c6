//! The least-squares line through log(count) against log(1 / side).

use std::ops::RangeInclusive;

use crate::error::Result;

/// Two points always lie on a line, and have no standard error.
const FEWEST_LEVELS: usize = 3;
/// The top levels have at most four boxes along any axis, so partial boxes sway them most.
const LEVELS_LEFT_OUT: usize = 3;

/// The box sides to fit, both ends included.
#[derive(Clone, Copy)]
pub struct Sides {
    pub min: usize,
    pub max: Option<usize>,
}

impl Sides {
    /// Those of a grid's `levels` that lie in the range.
    pub fn among(self, levels: usize) -> Result<RangeInclusive<usize>> {
        let first = self.min.next_power_of_two().ilog2() as usize;
        let end = match self.max {
            Some(max) => max.ilog2() as usize + 1,
            None => levels.saturating_sub(LEVELS_LEFT_OUT).max(first + FEWEST_LEVELS),
        };
        let found = end.min(levels).saturating_sub(first);
        require!(
            found >= FEWEST_LEVELS,
            "too few levels to fit: {FEWEST_LEVELS} box sides are needed, and min_side and max_side \
             take in {found} of the grid's {levels}"
        );
        Ok(first..=first + found - 1)
    }
}

pub struct Fit {
    pub dimension: f64,
    pub intercept: f64,
    pub r_squared: f64,
    pub standard_error: f64,
    pub levels: RangeInclusive<usize>,
}

impl Fit {
    pub fn new(counts: &[u64], levels: RangeInclusive<usize>) -> Result<Self> {
        require!(
            counts.iter().any(|&count| count > 0),
            "the grid is empty, so it has no dimension"
        );
        if let Some(level) = levels.clone().find(|&level| counts[level] == 0) {
            return Err(invalid!("counts[{level}] is 0, though other sides have occupied boxes"));
        }
        // Relative to the first count and in base 2, a constant or a power of two comes out exact.
        let first = counts[*levels.start()] as f64;
        let point = |level: usize| (-(level as f64), (counts[level] as f64 / first).log2());
        let sum =
            |term: &dyn Fn((f64, f64)) -> f64| levels.clone().map(point).map(term).sum::<f64>();

        let points = sum(&|_| 1.0);
        let (mean_x, mean_y) = (sum(&|(x, _)| x) / points, sum(&|(_, y)| y) / points);
        let spread_x = sum(&|(x, _)| (x - mean_x).powi(2));
        let spread_y = sum(&|(_, y)| (y - mean_y).powi(2));
        let slope = sum(&|(x, y)| (x - mean_x) * (y - mean_y)) / spread_x;
        let residual = sum(&|(x, y)| (y - mean_y - slope * (x - mean_x)).powi(2));
        Ok(Self {
            dimension: slope,
            intercept: first.ln() + (mean_y - slope * mean_x) * std::f64::consts::LN_2,
            r_squared: if spread_y > 0.0 { (1.0 - residual / spread_y).max(0.0) } else { 1.0 },
            standard_error: (residual / (points - 2.0) / spread_x).sqrt(),
            levels,
        })
    }
}

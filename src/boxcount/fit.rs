//! The least-squares line through log(count) against log(1 / side).

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::error::Result;

/// Two points always lie on a line, and have no standard error.
const FEWEST_LEVELS: usize = 3;
/// The top levels have at most four boxes along any axis, so partial boxes sway them most.
const LEVELS_LEFT_OUT: usize = 3;
/// An object's dimension settles in far fewer.
const CORRECTION_ROUNDS: usize = 60;

/// The sides to fit for an object of these extents: up to an eighth of the shortest that is not 1.
pub fn object_sides(extents: &[usize]) -> Vec<usize> {
    let shortest = extents.iter().copied().filter(|&extent| extent > 1).min().unwrap_or(1);
    let levels = (shortest.ilog2() as usize + 1).saturating_sub(LEVELS_LEFT_OUT);
    (0..levels.max(FEWEST_LEVELS)).map(|level| 1 << level).collect()
}

/// The box sides to fit, both ends included.
#[derive(Clone, Copy)]
pub struct Sides {
    pub min: usize,
    pub max: Option<usize>,
}

impl Sides {
    pub fn contains(self, side: usize) -> bool {
        (self.min..=self.max.unwrap_or(usize::MAX)).contains(&side)
    }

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
    pub sides: RangeInclusive<usize>,
}

impl Fit {
    /// `counts` has the sides 1, 2, 4, ...
    pub fn of_levels(counts: &[u64], levels: RangeInclusive<usize>) -> Result<Self> {
        check_counts(counts, levels.clone())?;
        Ok(Self::through(&levels.map(|it| (1 << it, counts[it] as f64)).collect::<Vec<_>>()))
    }

    pub fn of_sides(counts: &[u64], sides: &[usize]) -> Result<Self> {
        let different = sides.iter().collect::<BTreeSet<_>>().len();
        require!(
            different >= FEWEST_LEVELS,
            "too few levels to fit: {FEWEST_LEVELS} different box sides are needed, not {different}"
        );
        check_counts(counts, 0..sides.len())?;
        let points = sides.iter().zip(counts).map(|(&side, &count)| (side, count as f64));
        Ok(Self::through(&points.collect::<Vec<_>>()))
    }

    /// `counts` has the sides 1, 2, 4, ..., from the corner of a bounding box of `extents`.
    ///
    /// Along an axis, 33 boxes of side 4 cover an extent of 129, where 32.25 would. That excess is
    /// taken out of the counts. An object of dimension D has it along its D longest axes, so the
    /// fit is repeated until D settles.
    pub fn of_object(counts: &[u64], extents: &[usize]) -> Result<Self> {
        let (sides, mut extents) = (object_sides(extents), extents.to_vec());
        require!(
            counts.len() >= sides.len(),
            "too few levels to fit: this object needs {}, not {}",
            sides.len(),
            counts.len()
        );
        extents.sort_unstable_by(|a, b| b.cmp(a));
        let mut fit = Self::of_sides(counts, &sides)?;
        for _ in 0..CORRECTION_ROUNDS {
            let dimension = fit.dimension;
            let corrected = sides.iter().zip(counts).map(|(&side, &count)| {
                let excess = (0..).zip(&extents).map(|(axis, &extent)| {
                    let boxes = (extent as f64 / side as f64).max(1.0);
                    (boxes.ceil() / boxes).powf((dimension - f64::from(axis)).clamp(0.0, 1.0))
                });
                (side, count as f64 / excess.product::<f64>())
            });
            fit = Self::through(&corrected.collect::<Vec<_>>());
            if (fit.dimension - dimension).abs() < 1e-14 {
                break;
            }
        }
        Ok(fit)
    }

    /// Takes three or more pairs of a side and its count.
    fn through(pairs: &[(usize, f64)]) -> Self {
        // Relative to the first count and in base 2, a constant or a power of two comes out exact.
        let (side, first) = pairs[0];
        let point = |&(side, count): &(usize, f64)| (-(side as f64).log2(), (count / first).log2());
        let sum = |term: &dyn Fn((f64, f64)) -> f64| pairs.iter().map(point).map(term).sum::<f64>();
        let sides = pairs.iter().map(|pair| pair.0);

        let points = sum(&|_| 1.0);
        let (mean_x, mean_y) = (sum(&|(x, _)| x) / points, sum(&|(_, y)| y) / points);
        let spread_x = sum(&|(x, _)| (x - mean_x).powi(2));
        let spread_y = sum(&|(_, y)| (y - mean_y).powi(2));
        let slope = sum(&|(x, y)| (x - mean_x) * (y - mean_y)) / spread_x;
        let residual = sum(&|(x, y)| (y - mean_y - slope * (x - mean_x)).powi(2));
        Self {
            dimension: slope,
            intercept: first.ln() + (mean_y - slope * mean_x) * std::f64::consts::LN_2,
            r_squared: if spread_y > 0.0 { (1.0 - residual / spread_y).max(0.0) } else { 1.0 },
            standard_error: (residual / (points - 2.0) / spread_x).sqrt(),
            sides: sides.clone().fold(side, usize::min)..=sides.fold(side, usize::max),
        }
    }
}

fn check_counts(counts: &[u64], mut fitted: impl Iterator<Item = usize>) -> Result<()> {
    require!(counts.iter().any(|&count| count > 0), "the grid is empty, so it has no dimension");
    match fitted.find(|&index| counts[index] == 0) {
        Some(index) => {
            Err(invalid!("counts[{index}] is 0, though other sides have occupied boxes"))
        }
        None => Ok(()),
    }
}

//! The sizes of the primal and the dual step, and how each iteration changes them.

use bytemuck::Zeroable;

/// How fast the sizes adapt, at the start and after each step that was too long.
const FIRST_RATE: f64 = 0.2;
const RATE_DECAY: f64 = 0.95;
/// The ratio of the two residuals that is still left alone.
const IMBALANCE: f64 = 1.5;
/// The paper's gamma and beta: the margins in the test for too long a step, and in its correction.
const TEST_MARGIN: f64 = 0.75;
const CORRECTION_MARGIN: f64 = 0.95;

/// What one step did, summed over pixels and channels.
#[derive(Clone, Copy, Default, Zeroable)]
pub struct Sums {
    /// These two are sums of absolute values.
    pub primal_residual: f64,
    pub dual_residual: f64,
    /// The squared changes of the image and of the dual field.
    pub image_change: f64,
    pub dual_change: f64,
    /// The inner product of the changes of the image's gradient and of the dual field.
    pub coupling: f64,
}

impl Sums {
    pub fn plus(self, other: &Self) -> Self {
        Self {
            primal_residual: self.primal_residual + other.primal_residual,
            dual_residual: self.dual_residual + other.dual_residual,
            image_change: self.image_change + other.image_change,
            dual_change: self.dual_change + other.dual_change,
            coupling: self.coupling + other.coupling,
        }
    }
}

pub struct Steps {
    /// The primal step.
    pub tau: f64,
    /// The dual step.
    pub sigma: f64,
    rate: f64,
}

impl Default for Steps {
    fn default() -> Self {
        Self { tau: 0.5, sigma: 0.5, rate: FIRST_RATE }
    }
}

impl Steps {
    /// Sets the sizes for the next step. Returns whether the last was short enough to keep.
    pub fn adapt(&mut self, sums: &Sums) -> bool {
        let Self { tau, sigma, rate } = *self;
        let allowed = TEST_MARGIN * (sigma * sums.image_change + tau * sums.dual_change);
        let excess = if allowed > 0.0 { 2.0 * tau * sigma * sums.coupling / allowed } else { 0.0 };
        if excess > 1.0 {
            let factor = CORRECTION_MARGIN / excess;
            *self = Self { tau: tau * factor, sigma: sigma * factor, rate: FIRST_RATE };
            return false;
        }
        let (primal, dual) = (sums.primal_residual, sums.dual_residual);
        if primal > IMBALANCE * dual || dual > IMBALANCE * primal {
            let factor = if primal > dual { 1.0 / (1.0 - rate) } else { 1.0 - rate };
            *self = Self { tau: tau * factor, sigma: sigma / factor, rate: RATE_DECAY * rate };
        }
        true
    }
}

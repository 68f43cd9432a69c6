//! Nonlinear diffusion, in double precision.

use recore::ffi::ndf::recore_ndf_options;

use super::stencil::{Grid, Step, widened};

pub fn steps(grid: Grid, input: &[f32], options: recore_ndf_options) -> impl FnMut() -> Step {
    let [lambda, sigma, time_step] =
        [options.lambda, options.sigma, options.time_step].map(f64::from);
    let flux = move |difference: f64| {
        let ratio = difference * 2_f64.sqrt() / sigma;
        match options.penalty {
            _ if sigma == 0.0 => difference,
            1 => ratio.clamp(-1.0, 1.0),
            2 => difference / (1.0 + ratio * ratio),
            3 if ratio.abs() <= 1.0 => difference * (1.0 - ratio * ratio).powi(2),
            4 if ratio.abs() <= 1.0 => difference,
            5 if ratio.abs() <= 2.0 => ratio.clamp(-1.0, 1.0),
            _ => 0.0,
        }
    };
    let (input, mut image) = (widened(input), widened(input));
    move || {
        let before = std::mem::take(&mut image);
        image = grid.image(|at| {
            let from = |axis, by| flux(before[grid.mirrored(at, axis, by)] - before[at]);
            let inflow = grid.sum_over_axes(|axis| from(axis, -1) + from(axis, 1));
            before[at] + time_step * (lambda * inflow + input[at] - before[at])
        });
        Step { before, after: image.clone() }
    }
}

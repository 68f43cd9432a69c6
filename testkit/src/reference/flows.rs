//! The denoisers that take explicit steps of a flow, in double precision.

use recore::ffi::diff4::recore_diff4_options;
use recore::ffi::llt::recore_llt_options;
use recore::ffi::ndf::recore_ndf_options;
use recore::ffi::rof::recore_rof_options;

use super::stencil::{Grid, Image, Step, widened};

/// Each step also pulls the image back to the input.
fn explicit(
    grid: Grid,
    input: &[f32],
    time_step: f32,
    flow: impl Fn(&Image) -> Image,
) -> impl FnMut() -> Step {
    let (input, mut image) = (widened(input), widened(input));
    move || {
        let (flow, before) = (flow(&image), std::mem::take(&mut image));
        image = grid
            .image(|at| before[at] + f64::from(time_step) * (flow[at] + input[at] - before[at]));
        Step::new(before, image.clone())
    }
}

fn curvature(grid: Grid, image: &Image, floor: f64) -> Image {
    let ahead = |at, axis| image[grid.mirrored(at, axis, 1)] - image[at];
    let minmod = |at, axis| {
        let (ahead, behind): (f64, f64) =
            (ahead(at, axis), image[at] - image[grid.mirrored(at, axis, -1)]);
        if ahead * behind > 0.0 { ahead.abs().min(behind.abs()) } else { 0.0 }
    };
    let normal = grid.vectors(|at, axis| {
        let part = |other| if other == axis { ahead(at, axis) } else { minmod(at, other) };
        ahead(at, axis) / (grid.sum_over_axes(|other| part(other).powi(2)) + floor).sqrt()
    });
    grid.image(|at| grid.mirrored_divergence(&normal, at))
}

pub fn rof(
    grid: Grid,
    input: &[f32],
    weights: &[f32],
    options: recore_rof_options,
) -> impl FnMut() -> Step {
    explicit(grid, input, options.time_step, move |image| {
        let curvature = curvature(grid, image, 1e-8);
        grid.image(|at| f64::from(options.lambda) * f64::from(weights[at]) * curvature[at])
    })
}

pub fn llt(grid: Grid, input: &[f32], options: recore_llt_options) -> impl FnMut() -> Step {
    explicit(grid, input, options.time_step, move |image| {
        let curvature = curvature(grid, image, 1e-12);
        let signs = grid.vectors(|at, axis| {
            let bend = grid.second(image, at, axis);
            bend / (bend.abs() + 1e-12)
        });
        grid.image(|at| {
            let fourth = grid.sum_over_axes(|axis| grid.second(&signs[axis], at, axis));
            f64::from(options.lambda) * curvature[at] - f64::from(options.lambda_llt) * fourth
        })
    })
}

pub fn ndf(grid: Grid, input: &[f32], options: recore_ndf_options) -> impl FnMut() -> Step {
    let flux = move |difference: f64| {
        let ratio = difference * 2_f64.sqrt() / f64::from(options.sigma);
        match options.penalty {
            _ if options.sigma == 0.0 => difference,
            1 => ratio.clamp(-1.0, 1.0),
            2 => difference / (1.0 + ratio * ratio),
            3 if ratio.abs() <= 1.0 => difference * (1.0 - ratio * ratio).powi(2),
            4 if ratio.abs() <= 1.0 => difference,
            5 if ratio.abs() <= 2.0 => ratio.clamp(-1.0, 1.0),
            _ => 0.0,
        }
    };
    explicit(grid, input, options.time_step, move |image| {
        grid.image(|at| {
            let from = |axis, by| flux(image[grid.mirrored(at, axis, by)] - image[at]);
            f64::from(options.lambda) * grid.sum_over_axes(|axis| from(axis, -1) + from(axis, 1))
        })
    })
}

pub fn diff4(grid: Grid, input: &[f32], options: recore_diff4_options) -> impl FnMut() -> Step {
    let [lambda, sigma] = [options.lambda, options.sigma].map(f64::from);
    let central = move |image: &Image, at, axis| {
        (image[grid.mirrored(at, axis, 1)] - image[grid.mirrored(at, axis, -1)]) / 2.0
    };
    let laplacian =
        move |image: &Image, at| grid.sum_over_axes(|axis| grid.second(image, at, axis));
    explicit(grid, input, options.time_step, move |image| {
        let slope = grid.vectors(|at, axis| central(image, at, axis));
        let weighted = grid.image(|at| {
            let hessian =
                |j, k| if j == k { grid.second(image, at, k) } else { central(&slope[j], at, k) };
            let along = grid.sum_over_axes(|j| {
                grid.sum_over_axes(|k| slope[j][at] * slope[k][at] * hessian(j, k))
            });
            let square = grid.sum_over_axes(|axis| slope[axis][at].powi(2));
            let conductance = if sigma == 0.0 { 0.0 } else { 1.0 / (1.0 + square / sigma / sigma) };
            let across = square * laplacian(image, at) - along;
            (conductance * conductance * along + conductance * across) / square.max(1e-7)
        });
        grid.image(|at| -lambda * laplacian(&weighted, at))
    })
}

//! The denoisers that keep a dual field, in double precision. FGP is in `tv`.

use recore::ffi::dtv::recore_dtv_options;
use recore::ffi::pd::recore_pd_options;
use recore::ffi::sb::recore_sb_options;
use recore::ffi::tgv::recore_tgv_options;

use super::stencil::{Grid, Image, Step, widened};

/// Each pixel's components onto a ball, or each by itself onto an interval.
fn project(mut field: Vec<Image>, radius: f64, anisotropic: i32) -> Vec<Image> {
    for at in 0..field[0].len() {
        let length = field.iter().map(|part| part[at].powi(2)).sum::<f64>().sqrt();
        for part in &mut field {
            let size = if anisotropic != 0 { part[at].abs() } else { length };
            part[at] *= if size > radius { radius / size } else { 1.0 };
        }
    }
    field
}

fn clamped(value: f64, nonnegative: i32) -> f64 {
    if nonnegative != 0 { value.max(0.0) } else { value }
}

pub fn pd(grid: Grid, input: &[f32], options: recore_pd_options) -> impl FnMut() -> Step {
    let (tau, resets) = (
        0.1 * f64::from(options.lambda),
        options.checks_reset_dual != 0 && options.tolerance != 0.0,
    );
    let sigma = 1.0 / (f64::from(options.lipschitz) * tau);
    let (mut image, mut dual, mut done) = (widened(input), grid.vectors(|_, _| 0.0), 0);
    move || {
        let stepped = grid.vectors(|at, axis| {
            dual[axis][at] + sigma * (image[grid.mirrored(at, axis, 1)] - image[at])
        });
        dual = project(stepped, 1.0, options.anisotropic);
        let before = grid.image(|at| clamped(image[at], options.nonnegative));
        let after = grid.image(|at| {
            (before[at] + tau * grid.divergence(&dual, at) + 0.1 * f64::from(input[at])) / 1.1
        });
        if resets && done % 5 == 0 {
            dual[0] = grid.image(|at| after[at] - before[at]);
        }
        (image, done) = (grid.image(|at| 2.0 * after[at] - before[at]), done + 1);
        Step { before, after, kept: image.clone() }
    }
}

pub fn sb(grid: Grid, input: &[f32], options: recore_sb_options) -> impl FnMut() -> Step {
    let zeros = grid.vectors(|_, _| 0.0);
    let (mut image, mut bregman, mut shrunk) = (widened(input), zeros.clone(), zeros);
    move || {
        let gap = grid.vectors(|at, axis| bregman[axis][at] - shrunk[axis][at]);
        let sweep = |image: &Image| {
            grid.image(|at| {
                let around =
                    grid.sum_over_axes(|axis| grid.second(image, at, axis) + 2.0 * image[at]);
                (f64::from(input[at]) + 2.0 * (around + grid.mirrored_divergence(&gap, at)))
                    / (1 + 4 * grid.rank) as f64
            })
        };
        let before = sweep(&image);
        image = sweep(&before);
        let sum = grid
            .vectors(|at, axis| image[grid.mirrored(at, axis, 1)] - image[at] + bregman[axis][at]);
        bregman = project(sum.clone(), f64::from(options.lambda) / 2.0, options.anisotropic);
        shrunk = grid.vectors(|at, axis| sum[axis][at] - bregman[axis][at]);
        Step::new(before, image.clone())
    }
}

pub fn tgv(grid: Grid, input: &[f32], options: recore_tgv_options) -> impl FnMut() -> Step {
    let [lambda, alpha1, alpha0] = [options.lambda, options.alpha1, options.alpha0].map(f64::from);
    let (tau, rank, zeros) =
        (f64::from(options.lipschitz).powf(-0.5), grid.rank, grid.vectors(|_, _| 0.0));
    // The whole matrix, row by row.
    let mut matrix = vec![zeros[0].clone(); rank * rank];
    let (mut image, mut slope, mut dual) = (widened(input), zeros.clone(), zeros);
    let closed = move |field: &[Image], at| {
        grid.sum_over_axes(|axis| {
            let behind = grid.step(at, axis, -1).map_or(0.0, |behind| field[axis][behind]);
            grid.step(at, axis, 1).map_or(0.0, |_| field[axis][at]) - behind
        })
    };
    move || {
        let stepped = grid.vectors(|at, axis| {
            dual[axis][at] + tau * (grid.forward(&image, at, axis) - slope[axis][at])
        });
        dual = project(stepped, alpha1, 0);
        let strain = |at, j: usize, k: usize| {
            (grid.forward(&slope[j], at, k) + grid.forward(&slope[k], at, j)) / 2.0
        };
        let entry = |index: usize| {
            grid.image(|at| matrix[index][at] + tau * strain(at, index / rank, index % rank))
        };
        matrix = project((0..rank * rank).map(entry).collect(), alpha0, 0);
        let before = std::mem::take(&mut image);
        image = grid.image(|at| {
            let plain =
                lambda * (before[at] + tau * closed(&dual, at)) + tau * f64::from(input[at]);
            2.0 * plain / (lambda + tau) - before[at]
        });
        slope = grid.vectors(|at, j| {
            slope[j][at] + 2.0 * tau * (dual[j][at] + closed(&matrix[j * rank..], at))
        });
        Step::new(before, image.clone())
    }
}

pub fn dtv(
    grid: Grid,
    input: &[f32],
    reference: &[f32],
    options: recore_dtv_options,
) -> impl FnMut() -> Step {
    let (lambda, reference) = (f64::from(options.lambda), widened(reference));
    let rate = 1.0 / (lambda * if grid.rank == 2 { 8.0 } else { 26.0 });
    let slope =
        |at, axis| grid.step(at, axis, 1).map_or(0.0, |ahead| reference[ahead]) - reference[at];
    let normal = grid.vectors(|at, axis| {
        let length = (grid.sum_over_axes(|axis| slope(at, axis).powi(2))
            + f64::from(options.eta).powi(2))
        .sqrt();
        if length > 0.0 { slope(at, axis) / length } else { 0.0 }
    });
    let steer = move |field: &[Image]| {
        let along = grid.image(|at| grid.sum_over_axes(|axis| field[axis][at] * normal[axis][at]));
        grid.vectors(|at, axis| field[axis][at] - along[at] * normal[axis][at])
    };
    let zeros = grid.vectors(|_, _| 0.0);
    let (mut image, mut lead, mut dual, mut t) = (zeros[0].clone(), zeros.clone(), zeros, 1.0_f64);
    move || {
        let (steered, before) = (steer(&lead), std::mem::take(&mut image));
        image = grid.image(|at| {
            clamped(
                f64::from(input[at]) - lambda * grid.divergence(&steered, at),
                options.nonnegative,
            )
        });
        let gradient = steer(&grid.vectors(|at, axis| grid.forward(&image, at, axis)));
        let next = project(
            grid.vectors(|at, axis| steered[axis][at] - rate * gradient[axis][at]),
            1.0,
            options.anisotropic,
        );
        let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
        lead = grid.vectors(|at, axis| {
            next[axis][at] + (t - 1.0) / next_t * (next[axis][at] - dual[axis][at])
        });
        (dual, t) = (next, next_t);
        Step::new(before, image.clone())
    }
}

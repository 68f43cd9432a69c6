//! Total nuclear variation. A field has an x and a y component for each pixel of each channel.

pub struct Solution {
    pub image: Vec<f64>,
    /// The mean residual of each iteration.
    pub residuals: Vec<f64>,
    pub dropped_steps: usize,
}

type Field = Vec<[f64; 2]>;

/// For each value, those to its right and below it, or itself at an edge.
fn ahead([width, height, channels]: [usize; 3]) -> Vec<[usize; 2]> {
    let step =
        |at: usize, stride, side| if at / stride % side + 1 < side { at + stride } else { at };
    (0..width * height * channels).map(|at| [step(at, 1, width), step(at, width, height)]).collect()
}

/// Cuts the singular values of a matrix of two columns to 1. A rotation makes the columns
/// orthogonal, and their lengths are then those values.
fn clip(rows: &mut [[f64; 2]]) {
    let dot =
        |rows: &[[f64; 2]], a: usize, b: usize| rows.iter().map(|it| it[a] * it[b]).sum::<f64>();
    let angle = 0.5 * f64::atan2(2.0 * dot(rows, 0, 1), dot(rows, 0, 0) - dot(rows, 1, 1));
    let rotate = |[x, y]: [f64; 2], (sin, cos): (f64, f64)| [cos * x + sin * y, cos * y - sin * x];
    rows.iter_mut().for_each(|row| *row = rotate(*row, angle.sin_cos()));
    let [first, second] = [0, 1].map(|column| dot(rows, column, column).sqrt().max(1.0));
    rows.iter_mut()
        .for_each(|it| *it = rotate([it[0] / first, it[1] / second], (-angle).sin_cos()));
}

pub fn denoise(input: &[f32], shape: [usize; 3], lambda: f64, iterations: usize) -> Solution {
    let (ahead, values, pixels) = (ahead(shape), input.len(), shape[0] * shape[1]);
    let gradient = |image: &[f64]| -> Field {
        (0..values).map(|at| ahead[at].map(|next| image[next] - image[at])).collect()
    };
    let divergence = |field: &Field| {
        let mut sums = vec![0.0; values];
        for (at, axis) in (0..values).flat_map(|at| [(at, 0), (at, 1)]) {
            sums[at] += field[at][axis];
            sums[ahead[at][axis]] -= field[at][axis];
        }
        sums
    };

    let (mut image, mut dual) = (vec![0.0; values], vec![[0.0; 2]; values]);
    let (mut tau, mut sigma, mut rate) = (0.5, 0.5, 0.2);
    let (mut residuals, mut dropped_steps) = (Vec::new(), 0);
    for _ in 0..iterations {
        let (slope, inflow, pull) = (gradient(&image), divergence(&dual), tau / (2.0 * lambda));
        let moved = |at: usize| image[at] + tau * inflow[at] + pull * f64::from(input[at]);
        let new_image: Vec<f64> = (0..values).map(|at| moved(at) / (1.0 + pull)).collect();
        let (new_slope, mut new_dual) = (gradient(&new_image), dual.clone());
        for pixel in 0..pixels {
            let moved = |at: usize| {
                [0, 1].map(|k| dual[at][k] + sigma * (2.0 * new_slope[at][k] - slope[at][k]))
            };
            let mut matrix: Field = (pixel..values).step_by(pixels).map(moved).collect();
            clip(&mut matrix);
            new_dual[pixel..]
                .iter_mut()
                .step_by(pixels)
                .zip(matrix)
                .for_each(|(to, row)| *to = row);
        }

        let new_inflow = divergence(&new_dual);
        let [mut primal, mut dual_residual, mut coupling, mut size] = [0.0; 4];
        for at in 0..values {
            let change = image[at] - new_image[at];
            primal += f64::abs(change / tau + inflow[at] - new_inflow[at]);
            size += sigma * change * change;
            for k in 0..2 {
                let (turn, shift) =
                    (slope[at][k] - new_slope[at][k], dual[at][k] - new_dual[at][k]);
                dual_residual += f64::abs(shift / sigma - turn);
                coupling += turn * shift;
                size += tau * shift * shift;
            }
        }
        residuals.push((primal + dual_residual) / values as f64);
        let excess = 2.0 * tau * sigma * coupling / (0.75 * size);
        if excess > 1.0 {
            (tau, sigma, rate) = (0.95 * tau / excess, 0.95 * sigma / excess, 0.2);
            dropped_steps += 1;
            continue;
        }
        (image, dual) = (new_image, new_dual);
        if primal > 1.5 * dual_residual {
            (tau, sigma, rate) = (tau / (1.0 - rate), sigma * (1.0 - rate), 0.95 * rate);
        } else if dual_residual > 1.5 * primal {
            (tau, sigma, rate) = (tau * (1.0 - rate), sigma / (1.0 - rate), 0.95 * rate);
        }
    }
    Solution { image, residuals, dropped_steps }
}

//! SRAD in double precision.

use std::ops::Range;

/// The indices of a pixel's east, west, north and south neighbours. Past the edge, its own.
pub fn neighbours(index: usize, width: usize, pixels: usize) -> [usize; 4] {
    let x = index % width;
    [
        if x + 1 < width { index + 1 } else { index },
        if x > 0 { index - 1 } else { index },
        if index >= width { index - width } else { index },
        if index + width < pixels { index + width } else { index },
    ]
}

/// The same, where a pixel of NaN lies outside the image.
fn neighbours_in(image: &[f64], index: usize, width: usize) -> [usize; 4] {
    neighbours(index, width, image.len()).map(|at| if image[at].is_nan() { index } else { at })
}

/// For each pixel, its differences to the east, west, north and south, and its coefficient.
pub fn terms(image: &[f64], width: usize, q0sqr: f64) -> Vec<[f64; 5]> {
    let at = |(index, &pixel): (usize, &f64)| {
        let [e, w, n, s] = neighbours_in(image, index, width).map(|at| image[at] - pixel);
        let laplacian = e + w + n + s;
        // The local speckle scale is `spread / level`, but `level` is 0 where all round is black.
        let spread = (e * e + w * w + n * n + s * s) / 2.0 - laplacian.powi(2) / 16.0;
        let level = (pixel + laplacian / 4.0).powi(2);
        let (over, under) = (q0sqr * (1.0 + q0sqr) * level, q0sqr * q0sqr * level + spread);
        [e, w, n, s, if over < under { over / under } else { 1.0 }]
    };
    image.iter().enumerate().map(at).collect()
}

pub fn step(image: &[f64], width: usize, lambda: f64, q0sqr: f64) -> Vec<f64> {
    let terms = terms(image, width, q0sqr);
    let at = |(index, &[e, w, n, s, c]): (usize, &[f64; 5])| {
        let [east, _, _, south] = neighbours(index, width, image.len()).map(|at| terms[at][4]);
        image[index] + lambda / 4.0 * (c * n + c * w + south * s + east * e)
    };
    terms.iter().enumerate().map(at).collect()
}

/// The whole job, with the speckle measured anew in `columns` and `rows` for each iteration.
/// NaN marks the pixels outside the mask.
pub fn srad(
    image: &[f64],
    width: usize,
    (columns, rows): (Range<usize>, Range<usize>),
    lambda: f64,
    iterations: usize,
) -> Vec<f64> {
    (0..iterations).fold(image.to_vec(), |image, _| {
        let region = || {
            rows.clone()
                .flat_map(|y| &image[y * width..][columns.clone()])
                .filter(|it| !it.is_nan())
        };
        let area = region().count().max(1) as f64;
        let mean = region().sum::<f64>() / area;
        let variance = region().map(|pixel| (pixel - mean).powi(2)).sum::<f64>() / area;
        step(&image, width, lambda, if mean == 0.0 { 0.0 } else { variance / (mean * mean) })
    })
}

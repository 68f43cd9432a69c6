//! The two terms of the energy that TV denoising minimises.

pub fn variation(image: &[f32], [width, height, depth]: [usize; 3]) -> f64 {
    let square = |at: usize, (stride, side): (usize, usize)| {
        let next = if at / stride % side + 1 < side { at + stride } else { at };
        (f64::from(image[next]) - f64::from(image[at])).powi(2)
    };
    let axes = [(1, width), (width, height), (width * height, depth)];
    (0..image.len()).map(|at| axes.iter().map(|&axis| square(at, axis)).sum::<f64>().sqrt()).sum()
}

pub fn squared_distance(image: &[f32], original: &[f32]) -> f64 {
    image.iter().zip(original).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

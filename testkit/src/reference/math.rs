//! The reductions and the border fade. The maps are one-liners, and stand beside their tests.

pub fn sum(image: &[f32]) -> f64 {
    image.iter().map(|&value| f64::from(value)).sum()
}

/// The first index whose value no other `beats`, skipping NaN. It is 0 if all are NaN.
pub fn position_of_extreme(image: &[f32], beats: fn(&f32, &f32) -> bool) -> usize {
    let numbers = (0..image.len()).filter(|&index| !image[index].is_nan());
    numbers
        .reduce(|best, next| if beats(&image[next], &image[best]) { next } else { best })
        .unwrap_or(0)
}

pub fn attenuate_borders(image: &[f32], width: usize, border: usize) -> Vec<f64> {
    let height = image.len() / width;
    let ramp = |at: usize, extent: usize| {
        ((at + 1).min(extent - at) as f64 / (border + 1) as f64).min(1.0)
    };
    let factor = |index: usize| ramp(index % width, width) * ramp(index / width, height);
    image.iter().enumerate().map(|(index, &value)| f64::from(value) * factor(index)).collect()
}

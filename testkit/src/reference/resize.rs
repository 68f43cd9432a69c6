//! Bilinear resizing, as a sum of tents.

pub fn resize(image: &[f32], sides: [usize; 2], new_sides: [usize; 2]) -> Vec<f64> {
    let tents = |axis: usize, new: usize| {
        let at = (new * (sides[axis] - 1)) as f64 / new_sides[axis] as f64;
        (at as usize..=at.ceil() as usize).map(move |old| (old, 1.0 - (at - old as f64).abs()))
    };
    let pixel = |new: usize| {
        let line = |y: usize| -> f64 {
            let columns = tents(0, new % new_sides[0]);
            columns.map(|(x, weight)| weight * f64::from(image[y * sides[0] + x])).sum()
        };
        tents(1, new / new_sides[0]).map(|(y, weight)| weight * line(y)).sum()
    };
    (0..new_sides[0] * new_sides[1]).map(pixel).collect()
}

//! What the references of the iterated stencils share: a pixel's neighbours, and the stop rule.

pub type Image = Vec<f64>;

#[derive(Clone, Copy)]
pub struct Grid {
    /// Width, height, depth.
    shape: [usize; 3],
    pub rank: usize,
    pub pixels: usize,
}

impl Grid {
    pub fn new(shape: [usize; 3]) -> Self {
        Self { shape, rank: if shape[2] == 1 { 2 } else { 3 }, pixels: shape.iter().product() }
    }

    pub fn image(&self, value_at: impl FnMut(usize) -> f64) -> Image {
        (0..self.pixels).map(value_at).collect()
    }

    /// A field with a component for each axis.
    pub fn vectors(&self, value_at: impl Fn(usize, usize) -> f64) -> Vec<Image> {
        (0..self.rank).map(|axis| self.image(|at| value_at(at, axis))).collect()
    }

    pub fn sum_over_axes(&self, term: impl Fn(usize) -> f64) -> f64 {
        (0..self.rank).map(term).sum()
    }

    /// The pixel one step on along an axis, or back if `by` is -1, if the image has it.
    pub fn step(&self, pixel: usize, axis: usize, by: isize) -> Option<usize> {
        let stride: usize = self.shape[..axis].iter().product();
        let position = (pixel / stride % self.shape[axis]).checked_add_signed(by)?;
        (position < self.shape[axis]).then(|| pixel.wrapping_add_signed(by * stride as isize))
    }

    /// The same, but past an edge lies the pixel one in from that edge.
    pub fn mirrored(&self, pixel: usize, axis: usize, by: isize) -> usize {
        self.step(pixel, axis, by).or(self.step(pixel, axis, -by)).unwrap_or(pixel)
    }

    /// 0 at the far edge.
    pub fn forward(&self, image: &Image, at: usize, axis: usize) -> f64 {
        self.step(at, axis, 1).map_or(0.0, |ahead| image[ahead] - image[at])
    }

    pub fn second(&self, image: &Image, at: usize, axis: usize) -> f64 {
        image[self.mirrored(at, axis, -1)] + image[self.mirrored(at, axis, 1)] - 2.0 * image[at]
    }

    /// With 0 before the near edge.
    pub fn divergence(&self, field: &[Image], at: usize) -> f64 {
        let behind =
            |axis: usize| self.step(at, axis, -1).map_or(0.0, |behind| field[axis][behind]);
        self.sum_over_axes(|axis| field[axis][at] - behind(axis))
    }

    pub fn mirrored_divergence(&self, field: &[Image], at: usize) -> f64 {
        self.sum_over_axes(|axis| field[axis][at] - field[axis][self.mirrored(at, axis, -1)])
    }
}

pub fn widened(image: &[f32]) -> Image {
    image.iter().copied().map(f64::from).collect()
}

/// The two images that the stop rule compares, and the result if it does not end the run.
pub struct Step {
    pub before: Image,
    pub after: Image,
    pub kept: Image,
}

impl Step {
    pub fn new(before: Image, after: Image) -> Self {
        Self { before, kept: after.clone(), after }
    }
}

pub struct Solution {
    pub image: Image,
    pub iterations: usize,
    pub stopped: bool,
    /// The relative change at each check.
    pub changes: Vec<f64>,
}

impl Solution {
    /// Of at least one iteration.
    pub fn of(mut step: impl FnMut() -> Step, iterations: usize, tolerance: f32) -> Self {
        let (mut image, mut changes, mut done, mut hits) = (vec![], vec![], 0, 0);
        while done < iterations && hits < 4 {
            let Step { before, after, kept } = step();
            if tolerance != 0.0 && done % 5 == 0 {
                let change: f64 = before.iter().zip(&after).map(|(a, b)| (a - b).powi(2)).sum();
                let norm: f64 = after.iter().map(|value| value * value).sum();
                changes.push((change / if norm == 0.0 { 1.0 } else { norm }).sqrt());
                hits += usize::from(changes[changes.len() - 1] < tolerance.into());
            }
            (image, done) = (if hits == 4 { after } else { kept }, done + 1);
        }
        Self { image, iterations: done, stopped: hits == 4, changes }
    }

    /// Whether a check came so close to the tolerance that rounding decides.
    pub fn is_a_close_call(&self, tolerance: f32) -> bool {
        self.changes.iter().any(|change| (change / f64::from(tolerance) - 1.0).abs() < 1e-3)
    }
}

//! Patch selection and non-local total variation.

use recore::ffi::nonlocal::recore_patch_select_options;

pub type Point = [i64; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Neighbour {
    pub at: Point,
    pub weight: f32,
}

/// In the order of memory.
pub fn points([width, height, depth]: Point) -> impl Iterator<Item = Point> {
    (0..width * height * depth)
        .map(move |at| [at % width, at / width % height, at / width / height])
}

fn index(at: Point, sides: Point) -> Option<usize> {
    let is_inside = (0..3).all(|axis| (0..sides[axis]).contains(&at[axis]));
    is_inside.then(|| ((at[2] * sides[1] + at[1]) * sides[0] + at[0]) as usize)
}

/// A square or a cube around 0, with x as the outer loop.
fn scan(radius: i64, axes: u32) -> Vec<Point> {
    let (side, deep) = (2 * radius + 1, if axes == 3 { radius } else { 0 });
    points([2 * deep + 1, side, side]).map(|[z, y, x]| [x - radius, y - radius, z - deep]).collect()
}

fn plus(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// All that count in each pixel's window, best first.
pub fn neighbours(
    image: &[f32],
    sides: Point,
    axes: u32,
    options: &recore_patch_select_options,
) -> Vec<Vec<Neighbour>> {
    let (window, patch) = (scan(options.search_radius, axes), scan(options.patch_radius, axes));
    let variance = options.patch_radius.pow(axes).max(1) as f64;
    let height = |[x, y, z]: &Point| (-0.5 * (x * x + y * y + z * z) as f64 / variance).exp();
    let bell: Vec<f64> = patch.iter().map(height).collect();
    let pixel = |at| index(at, sides).map(|at| f64::from(image[at]));
    let compare = |own: Point, at: Point| {
        pixel(at)?;
        let pairs = patch.iter().filter_map(|&tap| pixel(plus(own, tap)).zip(pixel(plus(at, tap))));
        let distance: f64 = pairs.zip(&bell).map(|((a, b), bell)| bell * (a - b) * (a - b)).sum();
        let weight = (-distance / f64::from(options.h).powi(2)).exp() as f32;
        (distance > options.least_distance.into()).then_some(Neighbour { at, weight })
    };
    let ranked = |own| {
        let mut all: Vec<_> = window.iter().filter_map(|&by| compare(own, plus(own, by))).collect();
        all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        all
    };
    points(sides).map(ranked).collect()
}

pub fn denoise(
    input: &[f32],
    sides: Point,
    neighbours: &[Vec<Neighbour>],
    lambda: f64,
    iterations: usize,
) -> Vec<f64> {
    let mut image: Vec<f64> = input.iter().copied().map(f64::from).collect();
    for own in (0..input.len()).cycle().take(iterations * input.len()) {
        let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
            let value = |it: &Neighbour| image[index(it.at, sides).unwrap()];
            neighbours[own].iter().map(|it| f64::from(it.weight) * term(value(it))).sum()
        };
        let pull = 2.0 * lambda / (sum(&|value| (value - image[own]).powi(2)).sqrt() + 1e-9);
        image[own] = (f64::from(input[own]) + pull * sum(&|it| it)) / (1.0 + pull * sum(&|_| 1.0));
    }
    image
}

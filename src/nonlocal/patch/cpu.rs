//! The job on the CPU. Sixteen pixels of a row scan their windows together, and each keeps its best
//! so far in its lane of a sorted list.

use std::array;
use std::ops::RangeInclusive;

use bytemuck::Zeroable;
use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};

use super::abi::{Likeness, STEP_BIAS, STEP_BITS};
use super::{Job, Outputs};
use crate::array::Input;
use crate::cpu;
use crate::error::Result;
use crate::nonlocal::Tables;
use crate::progress::Progress;

const LANES: usize = 16;
const BANDS_PER_THREAD: usize = 16;
/// The weight of a place that no neighbour has taken.
const VACANT: f32 = -1.0;

/// Some rows of each plane of each table.
type Band<'a> = Tables<Vec<&'a mut [u16]>, Vec<&'a mut [f32]>>;

/// One place in the lists of a group of pixels.
#[repr(align(64))]
#[derive(Clone, Copy, Zeroable)]
struct Place {
    weights: [f32; LANES],
    steps: [u32; LANES],
}

pub fn run(job: &Job, input: &Input<f32>, tables: &Outputs, progress: &Progress) -> Result<()> {
    progress.begin(job.work())?;
    // SAFETY: the slice is only copied, before any table is borrowed.
    let scan = Scan::new(job, unsafe { input.as_slice() })?;
    let ([width, height, _], pixels) = (job.graph.sides, job.graph.pixels());
    let rows = (pixels / width).div_ceil(BANDS_PER_THREAD * cpu::threads());

    // SAFETY: the job has checked that no two tables overlap.
    let (mut axes, mut weights) = unsafe {
        let axes =
            tables.axes.iter().map(|axis| in_bands(axis.as_mut_slice(), pixels, rows * width));
        (axes.collect::<Vec<_>>(), in_bands(tables.weights.as_mut_slice(), pixels, rows * width))
    };
    let bands = (0..pixels / width).step_by(rows).map(|first_row| {
        let axes = axes.iter_mut().map(|next| next()).collect();
        (first_row, Band { axes, weights: weights() })
    });
    cpu::try_for_each(bands, |(first_row, mut band)| {
        let mut list = cpu::zeroed(job.graph.neighbours.min(job.window()))?;
        for row in 0..band.weights[0].len() / width {
            let (y, z) = ((first_row + row) % height, (first_row + row) / height);
            for x in (0..width).step_by(LANES) {
                let (first, len) = ([x, y, z].map(|at| at as i32), LANES.min(width - x));
                with_simd!(simd => scan.select(simd, first, &mut list));
                store(&list, first, row * width + x, len, &mut band);
                progress.advance(job.work_per_pixel() * len as u64)?;
            }
        }
        Ok(())
    })
}

/// Each call of the result takes the next `len` elements of every plane.
fn in_bands<'a, T>(
    table: &'a mut [T],
    pixels: usize,
    len: usize,
) -> impl FnMut() -> Vec<&'a mut [T]> {
    let mut planes: Vec<_> = table.chunks_mut(pixels).map(|plane| plane.chunks_mut(len)).collect();
    move || planes.iter_mut().filter_map(Iterator::next).collect()
}

/// Writes the neighbours of `len` pixels from `first` on, at `at` in the band.
fn store(list: &[Place], first: [i32; 3], at: usize, len: usize, band: &mut Band) {
    let vacant = Place { weights: [VACANT; LANES], steps: [0; LANES] };
    for (plane, weights) in band.weights.iter_mut().enumerate() {
        let place = list.get(plane).unwrap_or(&vacant);
        weights[at..][..len].copy_from_slice(&place.weights.map(|it| it.max(0.0))[..len]);
        for (axis, table) in band.axes.iter_mut().enumerate() {
            let coordinates: [u16; LANES] = array::from_fn(|lane| {
                let own = first[axis] + if axis == 0 { lane as i32 } else { 0 };
                let step = place.steps[lane] >> ((2 - axis as u32) * STEP_BITS);
                let coordinate = own + (step % (1 << STEP_BITS)) as i32 - STEP_BIAS;
                if place.weights[lane] == VACANT { 0 } else { coordinate as u16 }
            });
            table[plane][at..][..len].copy_from_slice(&coordinates[..len]);
        }
    }
}

struct Scan {
    likeness: Likeness,
    bell: Vec<f32>,
    /// Where each pixel of a whole patch lies from its middle, in memory.
    taps: Vec<isize>,
    /// With a margin at both ends, for the lanes whose pixels do not exist.
    image: Vec<f32>,
    margin: usize,
}

impl Scan {
    fn new(job: &Job, pixels: &[f32]) -> Result<Self> {
        let (likeness, margin) = (job.likeness(), LANES + job.patch_radius);
        let mut image = cpu::zeroed(pixels.len() + 2 * margin)?;
        cpu::copy(pixels, &mut image[margin..][..pixels.len()]);
        let mut taps = Vec::new();
        likeness.list_taps(likeness.radii.map(|radius| -radius..=radius), &mut taps);
        Ok(Self { likeness, bell: job.bell(), taps, image, margin })
    }

    /// Fills the list for the pixels from `first` on.
    #[inline(always)]
    fn select<S: Simd>(&self, simd: S, first: [i32; 3], list: &mut [Place]) {
        let Likeness { sides, search_radius, least_distance, decay, .. } = self.likeness;
        list.fill(Place { weights: [VACANT; LANES], steps: [0; LANES] });
        let last = [(first[0] + LANES as i32).min(sides[0]) - 1, first[1], first[2]];
        let [xs, ys, zs] = array::from_fn(|axis| {
            -search_radius.min(last[axis])..search_radius.min(sides[axis] - 1 - first[axis]) + 1
        });
        let (columns, mut taps) =
            (i32x16::from_fn(simd, |lane| first[0] + lane as i32), Vec::new());
        for dx in xs {
            let exists = (columns + dx).simd_ge(0) & (columns + dx.max(0)).simd_lt(sides[0]);
            for dy in ys.clone() {
                for dz in zs.clone() {
                    let distances = self.distances(simd, first, [dx, dy, dz], &mut taps);
                    let counts = exists & distances.simd_gt(least_distance);
                    let weights =
                        counts.select(exp(simd, distances * decay), f32x16::splat(simd, VACANT));
                    let step = [dx, dy, dz]
                        .iter()
                        .fold(0, |high, step| (high << STEP_BITS) + step + STEP_BIAS);
                    insert(simd, list, weights, step as u32);
                }
            }
        }
    }

    /// Between the patches of the pixels from `first` on, and those `step` away. A lane holds
    /// anything if either of its pixels does not exist.
    #[inline(always)]
    fn distances<S: Simd>(
        &self,
        simd: S,
        first: [i32; 3],
        step: [i32; 3],
        cut_taps: &mut Vec<isize>,
    ) -> f32x16<S> {
        let likeness = &self.likeness;
        let (own, radius) = (self.margin as isize + likeness.offset(first), likeness.radii[0]);
        let other = own + likeness.offset(step);
        let [_, ys, zs] = likeness.shared_part(first, step);
        let mut taps = &self.taps;
        if ys != (-radius..=radius) || zs != (-likeness.radii[2]..=likeness.radii[2]) {
            likeness.list_taps([-radius..=radius, ys, zs], cut_taps);
            taps = cut_taps;
        }
        let mut distances = f32x16::splat(simd, 0.0);
        for (tap, &weight) in taps.iter().zip(&self.bell) {
            let [own, other] = [own, other].map(|at| &self.image[(at + tap) as usize..][..LANES]);
            let difference = f32x16::from_slice(simd, own) - f32x16::from_slice(simd, other);
            distances = (difference * weight).mul_add(difference, distances);
        }

        // The lanes from `start` to `end` have both pixels. Those near either lose whole columns.
        let start = -step[0].min(0) - first[0];
        let end = likeness.sides[0] - step[0].max(0) - first[0];
        if start + radius <= 0 && end - radius >= LANES as i32 {
            return distances;
        }
        let (mut distances, column) =
            (distances.to_array(), taps.len() / (2 * radius + 1) as usize);
        for lane in start.max(0)..end.min(LANES as i32) {
            let lost =
                [start + radius - lane, lane + 1 + radius - end].map(|it| it.max(0) as usize);
            if lost != [0, 0] {
                let taps = &taps[lost[0] * column..taps.len() - lost[1] * column];
                distances[lane as usize] =
                    self.distance([own, other].map(|at| at + lane as isize), taps);
            }
        }
        f32x16::load_array(simd, distances)
    }

    fn distance(&self, middles: [isize; 2], taps: &[isize]) -> f32 {
        let terms = taps.iter().zip(&self.bell).map(|(tap, weight)| {
            let [own, other] = middles.map(|at| self.image[(at + tap) as usize]);
            (own - other) * weight * (own - other)
        });
        terms.sum()
    }
}

impl Likeness {
    #[inline(always)]
    fn offset(&self, [x, y, z]: [i32; 3]) -> isize {
        (z as isize * self.sides[1] as isize + y as isize) * self.sides[0] as isize + x as isize
    }

    /// The part of a patch that lies inside the image, both around `pixel` and `step` from there.
    #[inline(always)]
    fn shared_part(&self, pixel: [i32; 3], step: [i32; 3]) -> [RangeInclusive<i32>; 3] {
        array::from_fn(|axis| {
            let before = pixel[axis] + step[axis].min(0);
            let after = self.sides[axis] - 1 - pixel[axis] - step[axis].max(0);
            -self.radii[axis].min(before)..=self.radii[axis].min(after)
        })
    }

    fn list_taps(&self, [xs, ys, zs]: [RangeInclusive<i32>; 3], taps: &mut Vec<isize>) {
        taps.clear();
        for x in xs {
            for y in ys.clone() {
                taps.extend(zs.clone().map(|z| self.offset([x, y, z])));
            }
        }
    }
}

/// Puts each weight behind those that are no less, and drops what falls off the list's end.
#[inline(always)]
fn insert<S: Simd>(simd: S, list: &mut [Place], weights: f32x16<S>, step: u32) {
    let steps = u32x16::splat(simd, step);
    for at in (0..list.len()).rev() {
        let passes = weights.simd_gt(f32x16::load_array(simd, list[at].weights));
        if passes.all_false() {
            return;
        }
        let (mut new_weights, mut new_steps) = (weights, steps);
        if let Some(ahead) = list[..at].last() {
            let weights_ahead = f32x16::load_array(simd, ahead.weights);
            let goes_on = weights.simd_gt(weights_ahead);
            new_weights = goes_on.select(weights_ahead, weights);
            new_steps = goes_on.select(u32x16::load_array(simd, ahead.steps), steps);
        }
        let place = &mut list[at];
        place.weights =
            passes.select(new_weights, f32x16::load_array(simd, place.weights)).to_array();
        place.steps = passes.select(new_steps, u32x16::load_array(simd, place.steps)).to_array();
    }
}

/// For x up to 0, to about one unit in the last place: 2ⁿ times a Taylor series of what is left.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    /// Below this the result rounds to 0.
    const LEAST: f32 = -104.0;
    /// ln 2 in two parts, the first so short that its product with n is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// 2ⁿ is made this many powers too large, so that it is no denormal.
    const HEADROOM: i32 = 32;

    let (is_tiny, zero) = (x.simd_lt(LEAST), f32x16::splat(simd, 0.0));
    let x = is_tiny.select(zero, x);
    let n = (x * std::f32::consts::LOG2_E).round_ties_even();
    let rest = x - n * LN_2[0] - n * LN_2[1];
    let mut series = zero;
    for factorial in [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0_f32 / factorial);
    }
    let power: f32x16<S> = ((n.to_int::<i32x16<S>>() + (127 + HEADROOM)) << 23).bitcast();
    is_tiny.select(zero, series * power * 0.5_f32.powi(HEADROOM))
}

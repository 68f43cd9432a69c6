//! The arithmetic of one pixel on the CPU. `srad_device.cuh` has the same for the GPU.

/// The speckle scale q = variance / mean², as two weights that stay within [0, 1] for any q.
#[derive(Clone, Copy)]
pub struct Speckle {
    /// q / (1 + q)
    of_mean: f32,
    /// 1 / (1 + q)²
    of_spread: f32,
}

impl Speckle {
    pub fn new(q0sqr: f32) -> Self {
        let q = q0sqr.max(0.0);
        let share = 1.0 / (1.0 + q);
        Self { of_mean: q * share, of_spread: share * share }
    }

    /// The diffusion coefficient of a pixel, given what each of its neighbours exceeds it by.
    /// `WIDE` is for values whose squares may not fit a float.
    #[inline(always)]
    pub fn coefficient<const WIDE: bool>(self, pixel: f32, differences: [f32; 4]) -> f32 {
        if WIDE { self.at_any_scale(pixel, differences) } else { self.unscaled(pixel, differences) }
    }

    /// The paper's formula multiplied through by the pixel squared, so that black is no divisor.
    #[inline(always)]
    fn unscaled(self, pixel: f32, [east, west, north, south]: [f32; 4]) -> f32 {
        let rise = 0.25 * ((east + west) + (north + south));
        let squares = (east * east + west * west) + (north * north + south * south);
        let (mean, spread) = (pixel + rise, 0.5 * squares - rise * rise);
        let over = self.of_mean * mean * mean;
        let under = self.of_mean * over + self.of_spread * spread;
        if over < under { over / under } else { 1.0 }
    }

    /// A coefficient has no unit, so the five values can first be brought near 1. That is done by
    /// a power of two, which changes no rounding.
    #[inline(always)]
    fn at_any_scale(self, pixel: f32, [east, west, north, south]: [f32; 4]) -> f32 {
        const EXPONENT: u32 = f32::INFINITY.to_bits();
        let of = |value: f32| value.to_bits() & EXPONENT;
        let largest = of(east).max(of(west)).max(of(north).max(of(south))).max(of(pixel));
        let scale = f32::from_bits(EXPONENT - largest.max(of(f32::MIN_POSITIVE)));
        self.unscaled(pixel * scale, [east * scale, west * scale, north * scale, south * scale])
    }
}

/// Calls `visit(x, pixel, differences)` along the middle one of three rows, with the differences in
/// the order east, west, north, south. Past either end, a pixel is its own neighbour.
#[inline(always)]
pub fn along_row([above, row, below]: [&[f32]; 3], mut visit: impl FnMut(usize, f32, [f32; 4])) {
    let (rows, last) = ([&above[..row.len()], row, &below[..row.len()]], row.len() - 1);
    visit(0, row[0], differences(rows, 0, [last.min(1), 0]));
    // With the ends set apart, this loop has no branch, and is vectorised.
    #[expect(clippy::needless_range_loop, reason = "the index serves the neighbours too")]
    for x in 1..last {
        visit(x, row[x], differences(rows, x, [x + 1, x - 1]));
    }
    visit(last, row[last], differences(rows, last, [last, last.saturating_sub(1)]));
}

#[inline(always)]
fn differences([above, row, below]: [&[f32]; 3], x: usize, [east, west]: [usize; 2]) -> [f32; 4] {
    [row[east] - row[x], row[west] - row[x], above[x] - row[x], below[x] - row[x]]
}

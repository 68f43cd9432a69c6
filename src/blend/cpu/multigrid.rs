//! The converging solver's passes, in bands of rows.
//!
//! Coordinates here count the margin in. A cell is red where their sum is even. Bands depend on the
//! level's size alone and their sums are added in order, so the threads cannot change a result.

use std::ops::Range;

use bytemuck::Zeroable;

use super::colour::Colour;
use super::{PIXELS_PER_TASK, Problem};
use crate::blend::abi::MARGIN;
use crate::blend::multigrid::{self, Level, Passes};
use crate::cpu::{self, FloatMode};
use crate::error::Result;
use crate::progress::Progress;

/// A smoothing band repeats some work for four rows beyond its own.
const LEAST_BAND: usize = 32;
/// Skipping fewer empty cells than this saves less than starting the next run costs.
const LEAST_GAP: usize = 16;

pub fn solve(problem: &Problem, tolerance: f32) -> Result<Vec<u8>> {
    let mut solver = Solver::new(problem)?;
    multigrid::solve(&mut solver, problem.region, tolerance, problem.progress)?;
    let pitch = solver.grids[0].level.pitch();
    problem.paint(|x, y| {
        let change = solver.solution[(y + MARGIN) * pitch + x + MARGIN];
        (Colour::from(problem.scene.source.rgb(x, y)) + change).rounded()
    })
}

/// A cell's conductances. All are zero where nothing is solved for.
#[derive(Clone, Copy, Default, Zeroable)]
struct Stencil {
    east: f32,
    south: f32,
    leak: f32,
    /// One over the sum of the leak and all four links.
    inverse: f32,
}

impl Stencil {
    fn new([west, east, north, south]: [f32; 4], leak: f32) -> Self {
        let total = west + east + north + south + leak;
        Self { east, south, leak, inverse: if total > 0.0 { total.recip() } else { 0.0 } }
    }
}

/// The stencils that reach one row.
#[derive(Clone, Copy)]
struct Links<'a> {
    above: &'a [Stencil],
    here: &'a [Stencil],
}

impl Links<'_> {
    /// The sum of `of` over a cell's neighbours, each weighted by its link.
    #[inline(always)]
    fn gather(
        self,
        [above, here, below]: [&[Colour]; 3],
        x: usize,
        of: impl Fn(Colour) -> Colour,
    ) -> Colour {
        (of(here[x - 1]) * self.here[x - 1].east + of(here[x + 1]) * self.here[x].east)
            + (of(above[x]) * self.above[x].south + of(below[x]) * self.here[x].south)
    }

    #[inline(always)]
    fn inflow(self, rows: [&[Colour]; 3], x: usize) -> Colour {
        self.gather(rows, x, |neighbour| neighbour)
    }

    /// The system's matrix times `rows`. Taking differences first keeps smooth fields accurate.
    #[inline(always)]
    fn net_outflow(self, rows: [&[Colour]; 3], x: usize) -> Colour {
        let own = rows[1][x];
        own * self.here[x].leak + self.gather(rows, x, |neighbour| own - neighbour)
    }
}

impl Level {
    fn columns(&self) -> Range<usize> {
        MARGIN..MARGIN + self.width
    }

    #[inline(always)]
    fn row<'a, T>(&self, array: &'a [T], y: usize) -> &'a [T] {
        &array[y * self.pitch()..][..self.pitch()]
    }

    #[inline(always)]
    fn rows_around<'a, T>(&self, array: &'a [T], y: usize) -> [&'a [T]; 3] {
        [self.row(array, y - 1), self.row(array, y), self.row(array, y + 1)]
    }

    #[inline(always)]
    fn links<'a>(&self, stencils: &'a [Stencil], y: usize) -> Links<'a> {
        Links { above: self.row(stencils, y - 1), here: self.row(stencils, y) }
    }

    fn band_height(&self) -> usize {
        (PIXELS_PER_TASK / self.width).max(LEAST_BAND).next_multiple_of(2)
    }

    fn bands(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (height, end) = (self.band_height(), MARGIN + self.height);
        (MARGIN..end).step_by(height).map(move |top| top..end.min(top + height))
    }

    /// An array's rows, `height` at a time.
    fn split<'a, T>(&self, array: &'a mut [T], height: usize) -> std::slice::ChunksMut<'a, T> {
        array[MARGIN * self.pitch()..].chunks_mut(height * self.pitch())
    }

    /// Does `work` on each band with its item of `parts`, and returns the results in order.
    fn map_bands<Part: Send, R: Default + Send>(
        &self,
        parts: impl ExactSizeIterator<Item = Part> + Send,
        progress: &Progress,
        work: impl Fn(Range<usize>, Part) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<R> = self.bands().map(|_| R::default()).collect();
        cpu::try_for_each(self.bands().zip(parts).zip(&mut results), |((rows, part), result)| {
            let _mode = FloatMode::flush_denormals();
            *result = work(rows, part)?;
            progress.advance(0)
        })?;
        Ok(results)
    }
}

/// The row or column of the next level that holds this one.
fn parent(at: usize) -> usize {
    (at + MARGIN) / 2
}

/// For each pair of rows, the columns that passes visit. All else is empty, and stays zero.
#[derive(Default)]
struct Runs {
    /// A start and an end each. A pair's unused slots are zero.
    slots: Vec<[u32; 2]>,
    slots_per_pair: usize,
}

impl Runs {
    fn new(level: Level, stencils: &[Stencil], progress: &Progress) -> Result<Self> {
        let fill = |y: usize, slots: &mut [[u32; 2]]| {
            let rows = [y, y + 1].map(|y| level.row(stencils, y));
            let is_used =
                |&x: &usize| rows.iter().any(|row| row[x].inverse + row[x + 1].inverse > 0.0);
            let mut count = 0;
            for x in level.columns().step_by(2).filter(is_used) {
                if count == 0 || x - slots[count - 1][1] as usize >= LEAST_GAP {
                    slots[count][0] = x as u32;
                    count += 1;
                }
                slots[count - 1][1] = x as u32 + 2;
            }
        };
        let slots_per_pair = level.width / LEAST_GAP + 1;
        let mut slots = cpu::zeroed(level.height.div_ceil(2) * slots_per_pair)?;
        let parts = slots.chunks_mut(level.band_height() / 2 * slots_per_pair);
        level.map_bands(parts, progress, |rows, part| {
            rows.step_by(2).zip(part.chunks_mut(slots_per_pair)).for_each(|(y, it)| fill(y, it));
            Ok(())
        })?;
        Ok(Self { slots, slots_per_pair })
    }

    /// The row may be in the margin. Each run is whole blocks of two by two.
    #[inline(always)]
    fn of_row(&self, y: usize) -> impl Iterator<Item = Range<usize>> {
        let first = y.checked_sub(MARGIN).map(|y| y / 2 * self.slots_per_pair);
        let slots = first.and_then(|first| self.slots.get(first..first + self.slots_per_pair));
        let runs = slots.unwrap_or(&[]).iter().map(|&[start, end]| start as usize..end as usize);
        runs.take_while(|run| !run.is_empty())
    }
}

struct Grid {
    level: Level,
    stencils: Vec<Stencil>,
    residual: Vec<Colour>,
    runs: Runs,
}

impl Grid {
    fn zeroed(level: Level) -> Result<Self> {
        Ok(Self {
            level,
            stencils: cpu::zeroed(level.cells())?,
            residual: cpu::zeroed(level.cells())?,
            runs: Runs::default(),
        })
    }

    fn finest(level: Level, problem: &Problem) -> Result<Self> {
        let (mut grid, rect) = (Self::zeroed(level)?, problem.region.rect);
        let height = level.band_height();
        let parts =
            level.split(&mut grid.stencils, height).zip(level.split(&mut grid.residual, height));
        level.map_bands(parts, problem.progress, |rows, (stencils, residual)| {
            for (row, y) in (rows.start - MARGIN..rect.height.min(rows.end - MARGIN)).enumerate() {
                for x in (0..rect.width).filter(|&x| problem.is_inside(x, y)) {
                    let at = row * level.pitch() + MARGIN + x;
                    (stencils[at], residual[at]) = equation(problem, x, y);
                }
            }
            Ok(())
        })?;
        grid.runs = Runs::new(level, &grid.stencils, problem.progress)?;
        Ok(grid)
    }

    fn coarsened(&self, coarse: Level, progress: &Progress) -> Result<Self> {
        let (mut grid, level) = (Self::zeroed(coarse)?, self.level);
        let parts = coarse.split(&mut grid.stencils, level.band_height() / 2);
        level.map_bands(parts, progress, |rows, band| {
            for (y, joined) in rows.step_by(2).zip(band.chunks_mut(coarse.pitch())) {
                let [above, upper, lower] = level.rows_around(&self.stencils, y);
                for x in level.columns().step_by(2) {
                    let across = |x: usize| (upper[x].east + lower[x].east) / 2.0;
                    let down = |row: &[Stencil]| (row[x].south + row[x + 1].south) / 2.0;
                    let leak =
                        upper[x].leak + upper[x + 1].leak + lower[x].leak + lower[x + 1].leak;
                    let links = [across(x - 1), across(x + 1), down(above), down(lower)];
                    joined[parent(x)] = Stencil::new(links, leak / (1.0 + leak / 4.0));
                }
            }
            Ok(())
        })?;
        grid.runs = Runs::new(coarse, &grid.stencils, progress)?;
        Ok(grid)
    }

    /// Relaxes the red cells from zero, adds the coarser level's correction if given, and relaxes the
    /// black ones. Calls `finish` for each of `rows`, with the black values round it.
    /// Outside the runs these are left over from other rows, but no link leads there.
    #[inline(always)]
    fn relax(
        &self,
        rows: Range<usize>,
        coarse: Option<(Level, &[Colour])>,
        mut finish: impl FnMut(usize, [&[Colour]; 3]),
    ) -> Result<()> {
        let (level, pitch) = (self.level, self.level.pitch());
        let mut scratch = cpu::zeroed::<Colour>(6 * pitch)?;
        let mut lines = scratch.chunks_exact_mut(pitch);
        let mut three_lines = || [(); 3].map(|()| lines.next().expect("there are six"));
        let (mut reds, mut blacks) = (three_lines(), three_lines());
        for y in rows.start - 2..rows.end + 2 {
            reds.rotate_left(1);
            let (stencils, residual) = (level.row(&self.stencils, y), level.row(&self.residual, y));
            let correction = coarse.map(|(coarse, correction)| coarse.row(correction, parent(y)));
            for run in self.runs.of_row(y) {
                for x in cells_of_colour(run, y) {
                    let relaxed = residual[x] * stencils[x].inverse;
                    reds[2][x] = correction.map_or(relaxed, |row| relaxed + row[parent(x)]);
                }
            }
            if y >= rows.start {
                blacks.rotate_left(1);
                let (links, residual) =
                    (level.links(&self.stencils, y - 1), level.row(&self.residual, y - 1));
                let (reds, black) =
                    (reds.each_ref().map(|row| &row[..pitch]), &mut blacks[2][..pitch]);
                for run in self.runs.of_row(y - 1) {
                    for x in cells_of_colour(run, y) {
                        black[x] = (residual[x] + links.inflow(reds, x)) * links.here[x].inverse;
                    }
                }
            }
            if y >= rows.start + 2 {
                finish(y - 2, blacks.each_ref().map(|row| &row[..pitch]));
            }
        }
        Ok(())
    }
}

/// A run's red cells in row `y`, which are the black ones of the rows next to it.
#[inline(always)]
fn cells_of_colour(run: Range<usize>, y: usize) -> impl Iterator<Item = usize> {
    (0..run.len() / 2).map(move |pair| run.start + 2 * pair + y % 2)
}

/// An inside pixel's stencil and right-hand side.
fn equation(problem: &Problem, x: usize, y: usize) -> (Stencil, Colour) {
    let (mut links, mut leak, mut pull) = ([0.0; 4], 0.0, Colour::default());
    for (link, (to_x, to_y)) in links.iter_mut().zip(problem.neighbours(x, y)) {
        if !problem.is_inside(to_x, to_y) {
            let [dest, source] =
                [problem.scene.dest, problem.scene.source].map(|it| it.rgb(to_x, to_y));
            leak += 1.0;
            pull += Colour::from(dest) - Colour::from(source);
        } else if (to_x, to_y) != (x, y) {
            *link = 1.0;
        }
    }
    (Stencil::new(links, leak), pull)
}

/// What an ascent learns of its level.
#[derive(Clone, Copy, Default)]
struct Measures {
    /// The residual times the correction.
    energy: Colour,
    largest: Colour,
}

impl Measures {
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let larger = |this: f32, that: f32| if this > that.abs() { this } else { that.abs() };
        Self {
            energy: self.energy + other.energy,
            largest: self.largest.zip(other.largest, larger),
        }
    }
}

struct Solver<'a> {
    progress: &'a Progress,
    grids: Vec<Grid>,
    /// One for each grid.
    corrections: Vec<Vec<Colour>>,
    direction: Vec<Colour>,
    solution: Vec<Colour>,
    /// Of the latest ascent, which between cycles is that of the finest level.
    measures: Measures,
    previous_energy: Colour,
}

impl<'a> Solver<'a> {
    fn new(problem: &Problem<'a>) -> Result<Self> {
        let (levels, progress) = (Level::all(problem.region), problem.progress);
        let mut grids = vec![Grid::finest(levels[0], problem)?];
        for (finer, &level) in levels[1..].iter().enumerate() {
            grids.push(grids[finer].coarsened(level, progress)?);
        }
        let colours = |level: &Level| progress.advance(0).and_then(|()| cpu::zeroed(level.cells()));
        Ok(Self {
            progress,
            grids,
            corrections: levels.iter().map(colours).collect::<Result<_>>()?,
            direction: colours(&levels[0])?,
            solution: colours(&levels[0])?,
            measures: Measures::default(),
            previous_energy: Colour::default(),
        })
    }

    /// Makes the direction conjugate to the earlier ones.
    fn turn(&mut self) -> Result<()> {
        let (level, kept) = (self.grids[0].level, self.measures.energy.over(self.previous_energy));
        self.previous_energy = self.measures.energy;
        let parts = level.split(&mut self.direction, level.band_height());
        level.map_bands(parts, self.progress, |rows, band| {
            with_simd!(_ => for (y, direction) in rows.zip(band.chunks_exact_mut(level.pitch())) {
                let correction = level.row(&self.corrections[0], y);
                for run in self.grids[0].runs.of_row(y) {
                    let cells = direction[run.clone()].iter_mut().zip(&correction[run]);
                    cells.for_each(|(old, &new)| *old = new + *old * kept);
                }
            });
            Ok(())
        })?;
        Ok(())
    }

    /// The direction times the matrix times the direction.
    fn curvature(&self) -> Result<Colour> {
        let Grid { level, stencils, runs, .. } = &self.grids[0];
        let sums = level.map_bands(level.bands(), self.progress, |rows, _| {
            Ok(with_simd!(_ => {
                let mut total = Colour::default();
                for y in rows {
                    let (links, around) = (level.links(stencils, y), level.rows_around(&self.direction, y));
                    let mut sum = Colour::default();
                    for run in runs.of_row(y) {
                        for x in run {
                            sum += around[1][x] * links.net_outflow(around, x);
                        }
                    }
                    total += sum;
                }
                total
            }))
        })?;
        Ok(sums.into_iter().fold(Colour::default(), |total, sum| total + sum))
    }
}

impl Passes for Solver<'_> {
    fn coarsest(&self) -> usize {
        self.grids.len() - 1
    }

    fn descend(&mut self, index: usize) -> Result<()> {
        let [grid, coarse] = self.grids.get_disjoint_mut([index, index + 1]).expect("both exist");
        let (grid, level, pitch) = (&*grid, grid.level, coarse.level.pitch());
        let parts = coarse.level.split(&mut coarse.residual, level.band_height() / 2);
        level.map_bands(parts, self.progress, |rows, band| {
            // Black cells have just been solved, and a red one lacks only their inflow.
            with_simd!(_ => grid.relax(rows.clone(), None, #[inline(always)] |y, blacks| {
                let links = level.links(&grid.stencils, y);
                let joined = &mut band[(y - rows.start) / 2 * pitch..][..pitch];
                for run in grid.runs.of_row(y) {
                    for x in cells_of_colour(run, y) {
                        let so_far = if y % 2 == 0 { Colour::default() } else { joined[parent(x)] };
                        joined[parent(x)] = so_far + links.inflow(blacks, x);
                    }
                }
            }))
        })?;
        Ok(())
    }

    fn solve_coarsest(&mut self) -> Result<()> {
        self.ascend(self.coarsest())
    }

    fn ascend(&mut self, index: usize) -> Result<()> {
        let (grid, level) = (&self.grids[index], self.grids[index].level);
        let (correction, coarser) = self.corrections[index..].split_first_mut().expect("it exists");
        let coarse = coarser.first().map(|coarse| (self.grids[index + 1].level, &coarse[..]));
        let parts = level.split(correction, level.band_height());
        let measures = level.map_bands(parts, self.progress, |rows, band| {
            let mut total = Measures::default();
            with_simd!(_ => grid.relax(rows.clone(), coarse, #[inline(always)] |y, blacks| {
                let (links, residual) = (level.links(&grid.stencils, y), level.row(&grid.residual, y));
                let correction = &mut band[(y - rows.start) * level.pitch()..][..level.pitch()];
                let mut sum = Measures::default();
                for run in grid.runs.of_row(y) {
                    for x in cells_of_colour(run, y) {
                        let red = (residual[x] + links.inflow(blacks, x)) * links.here[x].inverse;
                        for (x, value) in [(x, red), (x ^ 1, blacks[1][x ^ 1])] {
                            correction[x] = value;
                            sum = sum.join(Measures { energy: residual[x] * value, largest: value });
                        }
                    }
                }
                total = total.join(sum);
            }))?;
            Ok(total)
        })?;
        self.measures = measures.into_iter().fold(Measures::default(), Measures::join);
        Ok(())
    }

    fn error(&mut self) -> Result<f32> {
        Ok(self.measures.largest.0.into_iter().fold(0.0, f32::max))
    }

    fn step(&mut self) -> Result<()> {
        self.turn()?;
        let length = self.measures.energy.over(self.curvature()?);
        let Grid { level, stencils, residual, runs } = &mut self.grids[0];
        let (level, height, pitch) = (*level, level.band_height(), level.pitch());
        let parts = level.split(residual, height).zip(level.split(&mut self.solution, height));
        level.map_bands(parts, self.progress, |rows, (residual, solution)| {
            let lines = residual.chunks_exact_mut(pitch).zip(solution.chunks_exact_mut(pitch));
            with_simd!(_ => for (y, (residual, solution)) in rows.zip(lines) {
                let (links, around) = (level.links(stencils, y), level.rows_around(&self.direction, y));
                for run in runs.of_row(y) {
                    for x in run {
                        solution[x] += around[1][x] * length;
                        residual[x] = residual[x] - links.net_outflow(around, x) * length;
                    }
                }
            });
            Ok(())
        })?;
        Ok(())
    }
}

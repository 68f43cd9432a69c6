//! Total nuclear variation (Duran, Moeller, Sbert and Cremers, 2016), by primal-dual steps whose
//! sizes adapt (Goldstein, Li, Yuan, Esser and Baraniuk, 2013).

mod cpu;
mod steps;

use crate::array::{Input, Output};
use crate::backend::Placement;
use crate::cpu_only;
use crate::error::{Result, check_not_negative};
use crate::progress::Progress;
use crate::stencil::Report;
use cpu::Solver;
use steps::Steps;

pub struct Job {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub iterations: usize,
    pub lambda: f32,
    pub tolerance: f32,
}

impl Job {
    pub fn run(
        &self,
        input: &Input<f32>,
        output: &Output<f32>,
        placement: &Placement,
        progress: &Progress,
    ) -> Result<Report> {
        check_not_negative("lambda", self.lambda)?;
        check_not_negative("tolerance", self.tolerance)?;
        cpu_only::run(placement, &[input, output], |host| {
            progress.begin((input.len() as u64).saturating_mul(self.iterations as u64))?;
            // SAFETY: the solver takes a copy, and the slice ends with this statement.
            let mut solver = Solver::new(self, &unsafe { host.read(input) }?, progress)?;
            let report = if self.lambda == 0.0 || self.iterations == 0 {
                solver.take_input();
                Report::default()
            } else {
                self.iterate(&mut solver, progress)?
            };
            let export = |pixels: &mut [f32]| {
                solver.export(pixels);
                Ok(())
            };
            // SAFETY: no slice of the input is left.
            unsafe { host.write(output, export) }.map(|()| report)
        })
    }

    fn iterate(&self, solver: &mut Solver, progress: &Progress) -> Result<Report> {
        let values = (self.width * self.height * self.channels) as f64;
        let (mut steps, mut report) = (Steps::default(), Report::default());
        while report.iterations < self.iterations as i64 && report.stopped == 0 {
            let sums = solver.try_step(&steps, progress)?;
            // A step that was too long is dropped, but counts as an iteration.
            if steps.adapt(&sums) {
                solver.keep_step();
            }
            let residual = (sums.primal_residual + sums.dual_residual) / values;
            report = Report {
                iterations: report.iterations + 1,
                change: residual as f32,
                stopped: (residual < self.tolerance.into()).into(),
            };
        }
        Ok(report)
    }
}

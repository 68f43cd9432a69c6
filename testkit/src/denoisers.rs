//! One way to call any method of the stencil engine, so that a test's body can serve them all.

use std::ptr;

use recore::ffi::common::{recore_progress, recore_status};
use recore::ffi::ndf::*;
use recore::ffi::stencil::{recore_planes, recore_report};
use recore::ffi::tv::*;

use crate::reference::stencil::{Grid, Solution};
use crate::reference::{ndf, tv};
use crate::{Array, Side, assert_ok};

/// What the options of all methods have in common.
#[derive(Clone, Copy)]
pub struct Run {
    pub side: Side,
    pub shape: [usize; 3],
    pub iterations: usize,
    pub tolerance: f32,
    pub batch: usize,
    pub device_memory_limit: usize,
    pub progress: recore_progress,
}

impl Run {
    pub fn new(side: Side, shape: [usize; 3], iterations: usize) -> Self {
        let progress = recore_progress::default();
        Self { side, shape, iterations, tolerance: 0.0, batch: 1, device_memory_limit: 0, progress }
    }

    pub fn pixels(&self) -> usize {
        self.shape.iter().product()
    }
}

#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Arrays { input: &'a Array<f32>, output: &'a Array<f32> },
    Planes(*const recore_planes),
}

macro_rules! denoisers {
    ($($method:ident($options:ty, $on_arrays:ident, $on_planes:ident),)+) => {
        #[derive(Clone, Copy)]
        pub enum Denoiser {
            $($method($options),)+
        }

        impl Denoiser {
            /// Each method, with its defaults.
            pub fn all() -> Vec<Self> {
                vec![$(Self::$method(Default::default())),+]
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$method(_) => stringify!($method),)+
                }
            }

            /// The pixels must suit the run. `reports` is empty, or has one for each image.
            pub fn call(self, run: &Run, pixels: Pixels, reports: &mut [recore_report]) -> recore_status {
                let [width, height, depth] = run.shape.map(|side| side as i64);
                let reports = if reports.is_empty() { ptr::null_mut() } else { reports.as_mut_ptr() };
                match self {
                    $(Self::$method(mut options) => {
                        (options.placement, options.progress) = (run.side.placement(), run.progress);
                        (options.iterations, options.tolerance) = (run.iterations as i64, run.tolerance);
                        options.batch = run.batch as i64;
                        options.device_memory_limit = run.device_memory_limit as i64;
                        // SAFETY: the tests make their pixels and reports for the run.
                        unsafe {
                            match pixels {
                                Pixels::Arrays { input, output } => {
                                    $on_arrays(input.ptr(), output.ptr(), width, height, depth, &options, reports)
                                }
                                Pixels::Planes(planes) => {
                                    $on_planes(planes, width, height, depth, &options, reports)
                                }
                            }
                        }
                    })+
                }
            }
        }
    };
}

denoisers! {
    Tv(recore_tv_options, recore_tv_denoise, recore_tv_denoise_planes),
    Ndf(recore_ndf_options, recore_ndf_denoise, recore_ndf_denoise_planes),
}

impl std::fmt::Debug for Denoiser {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub image: Vec<f32>,
    pub reports: Vec<recore_report>,
}

impl Denoiser {
    pub fn run(self, run: &Run, input: &[f32]) -> Outcome {
        let (input, output) =
            (&run.side.array(input), &run.side.array(&vec![f32::NAN; input.len()]));
        let mut reports = vec![recore_report::default(); run.batch];
        assert_ok(self.call(run, Pixels::Arrays { input, output }, &mut reports));
        run.side.assert_ran();
        Outcome { image: output.to_vec(), reports }
    }

    /// What the plain reference makes of one image.
    pub fn solve(self, run: &Run, input: &[f32]) -> Solution {
        let Run { shape, iterations, tolerance, .. } = *run;
        let grid = Grid::new(shape);
        match self {
            Self::Tv(options) => {
                let problem = tv::Problem {
                    lambda: options.lambda,
                    tolerance,
                    anisotropic: options.anisotropic != 0,
                    nonnegative: options.nonnegative != 0,
                    step_divisor: options.step_divisor as u8,
                    ..tv::Problem::new(shape, iterations)
                };
                problem.solve(input, None).0
            }
            Self::Ndf(options) => {
                Solution::of(ndf::steps(grid, input, options), iterations, tolerance)
            }
        }
    }

    /// The same for an image that is `factor` times as bright.
    pub fn scaled(self, factor: f32) -> Self {
        match self {
            Self::Tv(it) => Self::Tv(recore_tv_options { lambda: it.lambda * factor, ..it }),
            Self::Ndf(it) => {
                let is_huber = it.sigma > 0.0 && matches!(it.penalty, 1 | 5);
                let lambda = if is_huber { it.lambda * factor } else { it.lambda };
                Self::Ndf(recore_ndf_options { lambda, sigma: it.sigma * factor, ..it })
            }
        }
    }
}

/// Bit for bit, but for the change, whose sums may be added in another order.
#[track_caller]
pub fn assert_same_reports(got: &[recore_report], want: &[recore_report]) {
    assert_eq!(got.len(), want.len());
    for (got, want) in got.iter().zip(want) {
        assert_eq!((got.iterations, got.stopped), (want.iterations, want.stopped));
        assert!((got.change - want.change).abs() <= 1e-4 * want.change, "{got:?}, not {want:?}");
    }
}

impl Outcome {
    #[track_caller]
    pub fn assert_same(&self, want: &Self) {
        crate::assert_close(&self.image, &want.image, 0.0);
        assert_same_reports(&self.reports, &want.reports);
    }
}

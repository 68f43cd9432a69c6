//! One way to call any method of the stencil engine, so that a test's body can serve them all.

use std::ptr;

use recore::ffi::common::{recore_progress, recore_status};
use recore::ffi::stencil::{recore_planes, recore_report};
use recore::ffi::{diff4::*, dtv::*, llt::*, ndf::*, pd::*, rof::*, sb::*, tgv::*, tv::*};

use crate::reference::stencil::{Grid, Solution, Step};
use crate::reference::{duals, flows, tv};
use crate::{Array, Side, assert_ok, device};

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
    /// The unit of the guide, for a method that has one.
    pub guide_unit: f32,
}

impl Run {
    pub fn new(side: Side, shape: [usize; 3], iterations: usize) -> Self {
        let progress = recore_progress::default();
        Self {
            side,
            shape,
            iterations,
            tolerance: 0.0,
            batch: 1,
            device_memory_limit: 0,
            progress,
            guide_unit: 1.0,
        }
    }

    pub fn pixels(&self) -> usize {
        self.shape.iter().product()
    }

    /// The same for each image of the batch, and from 0.5 to 1.5.
    fn guide(&self) -> Vec<f32> {
        let image =
            tv::noisy_bands(self.shape, 7).into_iter().map(|value| (value + 0.7) * self.guide_unit);
        image.collect::<Vec<_>>().repeat(self.batch)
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
            pub fn defaults() -> Vec<Self> {
                vec![$(Self::$method(Default::default())),+]
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$method(_) => stringify!($method),)+
                }
            }

            pub fn default_iterations(&self) -> usize {
                match self {
                    $(Self::$method(options) => options.iterations as usize,)+
                }
            }

            pub fn call_as_is(self, run: &Run, pixels: Pixels, reports: &mut [recore_report]) -> recore_status {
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
    Rof(recore_rof_options, recore_rof_denoise, recore_rof_denoise_planes),
    Pd(recore_pd_options, recore_pd_denoise, recore_pd_denoise_planes),
    Sb(recore_sb_options, recore_sb_denoise, recore_sb_denoise_planes),
    Tgv(recore_tgv_options, recore_tgv_denoise, recore_tgv_denoise_planes),
    Llt(recore_llt_options, recore_llt_denoise, recore_llt_denoise_planes),
    Diff4(recore_diff4_options, recore_diff4_denoise, recore_diff4_denoise_planes),
    Dtv(recore_dtv_options, recore_dtv_denoise, recore_dtv_denoise_planes),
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
    /// Each method, and some again with the options that take other paths. The rough ones take small
    /// steps.
    pub fn all() -> Vec<Self> {
        let rof = recore_rof_options { time_step: 0.002, ..Default::default() };
        let pd = recore_pd_options {
            anisotropic: 1,
            nonnegative: 1,
            checks_reset_dual: 1,
            ..Default::default()
        };
        let others = [
            Self::Rof(rof),
            // The weights are filled in for each call.
            Self::Rof(recore_rof_options { weights: ptr::dangling(), ..rof }),
            Self::Llt(recore_llt_options { time_step: 0.002, ..Default::default() }),
            Self::Pd(pd),
        ];
        Self::defaults().into_iter().filter(|it| !it.is_rough()).chain(others).collect()
    }

    /// The pixels must suit the run. `reports` is empty, or has one for each image.
    pub fn call(
        mut self,
        run: &Run,
        pixels: Pixels,
        reports: &mut [recore_report],
    ) -> recore_status {
        let address = match &mut self {
            Self::Rof(options) if !options.weights.is_null() => &mut options.weights,
            Self::Dtv(options) => &mut options.reference,
            _ => return self.call_as_is(run, pixels, reports),
        };
        let guide = run.side.array(&run.guide());
        *address = guide.ptr();
        let status = self.call_as_is(run, pixels, reports);
        if run.side == Side::Gpu {
            device::synchronise();
        }
        status
    }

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
        let solve = |step: &mut dyn FnMut() -> Step| Solution::of(step, iterations, tolerance);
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
            Self::Rof(it) if it.weights.is_null() => {
                solve(&mut flows::rof(grid, input, &vec![1.0; input.len()], it))
            }
            Self::Rof(it) => solve(&mut flows::rof(grid, input, &run.guide(), it)),
            Self::Llt(it) => solve(&mut flows::llt(grid, input, it)),
            Self::Ndf(it) => solve(&mut flows::ndf(grid, input, it)),
            Self::Diff4(it) => solve(&mut flows::diff4(grid, input, it)),
            Self::Pd(it) => {
                solve(&mut duals::pd(grid, input, recore_pd_options { tolerance, ..it }))
            }
            Self::Sb(it) => solve(&mut duals::sb(grid, input, it)),
            Self::Tgv(it) => solve(&mut duals::tgv(grid, input, it)),
            Self::Dtv(it) => solve(&mut duals::dtv(grid, input, &run.guide(), it)),
        }
    }

    /// The same for an image that is `factor` times as bright. The three methods whose formulas have
    /// a constant in the image's units have no such twin.
    pub fn scaled(self, factor: f32) -> Option<Self> {
        Some(match self {
            Self::Rof(_) | Self::Llt(_) | Self::Diff4(_) => return None,
            Self::Tv(it) => Self::Tv(recore_tv_options { lambda: it.lambda * factor, ..it }),
            // What a check leaves in the dual is in those units too.
            Self::Pd(it) => Self::Pd(recore_pd_options {
                lambda: it.lambda * factor,
                ..Some(it).filter(|it| it.checks_reset_dual == 0)?
            }),
            Self::Sb(it) => Self::Sb(recore_sb_options { lambda: it.lambda * factor, ..it }),
            Self::Tgv(it) => Self::Tgv(recore_tgv_options {
                alpha1: it.alpha1 * factor,
                alpha0: it.alpha0 * factor,
                ..it
            }),
            Self::Dtv(it) => Self::Dtv(recore_dtv_options {
                lambda: it.lambda * factor,
                eta: it.eta * factor,
                ..it
            }),
            Self::Ndf(it) => {
                let is_huber = it.sigma > 0.0 && matches!(it.penalty, 1 | 5);
                let lambda = if is_huber { it.lambda * factor } else { it.lambda };
                Self::Ndf(recore_ndf_options { lambda, sigma: it.sigma * factor, ..it })
            }
        })
    }

    /// Whether rounding can tip the sign of a difference, and so move a few pixels by a whole step.
    pub fn is_rough(self) -> bool {
        matches!(self, Self::Rof(_) | Self::Llt(_))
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

//! Total nuclear variation.

use super::common::{at_least, iteration_count, recore_placement, recore_progress, recore_status};
use super::guard::guard;
use super::options::{self, Options};
use super::stencil::{optional, recore_report};
use crate::array::{Input, Output};
use crate::stencil::Report;
use crate::tnv::Job;

/// The defaults suit a little noise on values from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct recore_tnv_options {
    pub size: usize,
    pub placement: recore_placement,
    pub progress: recore_progress,
    /// The run starts from a black image, so it needs some tens at least. Default: 200.
    pub iterations: i64,
    /// The weight of the variation. Default: 0.04.
    pub lambda: f32,
    /// The run stops once the primal and the dual residual together are below this, on average
    /// over pixels and channels. Default: 0, for never.
    pub tolerance: f32,
}

impl Default for recore_tnv_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            placement: recore_placement::default(),
            progress: recore_progress::default(),
            iterations: 200,
            lambda: 0.04,
            tolerance: 0.0,
        }
    }
}

// SAFETY: `repr(C)`, with its size first, and only numbers and pointers that leave no gaps.
unsafe impl Options for recore_tnv_options {
    const FIRST_SIZE: usize = 56;
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tnv_defaults(
    options: *mut recore_tnv_options,
    size: usize,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`.
    guard("recore_tnv_defaults", || unsafe { options::write_defaults(options, size) })
}

/// Denoises an image whose channels share their edges, by total nuclear variation.
///
/// Each channel is a plane of its own. `output` may overlap `input`, and is untouched if the job is
/// cancelled. `report` may be null; its `change` is the last mean residual.
///
/// It runs on the CPU alone. Device arrays go through copies, for which the call waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn recore_tnv_denoise(
    input: *const f32,
    output: *mut f32,
    width: i64,
    height: i64,
    channels: i64,
    options: *const recore_tnv_options,
    report: *mut recore_report,
) -> recore_status {
    // SAFETY: the caller keeps the rules of `recore.h`. A `Report` is a `recore_report`.
    guard("recore_tnv_denoise", || unsafe {
        let options = options::read(options)?;
        let job = Job {
            width: at_least(1, "width", width)?,
            height: at_least(1, "height", height)?,
            channels: at_least(1, "channels", channels)?,
            iterations: iteration_count(options.iterations)?,
            lambda: options.lambda,
            tolerance: options.tolerance,
        };
        let (extents, placement) =
            ([job.width, job.height, job.channels], options.placement.checked()?);
        let input = Input::new("input", input, &extents)?;
        let output = Output::new("output", output, &extents)?;
        let wanted = optional(report, || Output::new("report", report.cast::<Report>(), &[1]))?;
        wanted.iter().try_for_each(|wanted| placement.check_store(wanted))?;
        let report = job.run(&input, &output, &placement, &options.progress.checked())?;
        wanted.map_or(Ok(()), |wanted| placement.store(&[report], &wanted))
    })
}

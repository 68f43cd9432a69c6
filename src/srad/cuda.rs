//! The whole job on the GPU. `kernels/srad.cu` has the scheme.

use std::{mem, ptr};

use super::abi::{
    self, Conversion, Layout, Mapping, Pass, PeakSearch, QUAD, State, SurveyPass, TALL_TILE,
    THREADS,
};
use super::fill::Peak;
use super::mapping::Extremes;
use super::{Job, Region};
use crate::array::{Input, Output};
use crate::cuda::{Buffer, Gpu, Grid, Kernel};
use crate::error::Result;
use crate::progress::Progress;

pub fn run(
    gpu: &Gpu,
    job: &Job,
    input: &Input<f32>,
    mask: Option<&Input<u8>>,
    output: &Output<f32>,
    progress: &Progress,
) -> Result<f32> {
    gpu.must_wait("SRAD checks the pixels first")?;
    if job.converts() {
        return run_converted(gpu, job, input, mask, output, progress);
    }
    let pixels = gpu.input(input)?;
    let job = &with_region(gpu, job, pixels.ptr())?;
    let mut passes = Passes::new(gpu, job, ptr::null())?;
    let (image, q0sqr) = passes.import(pixels.ptr())?;
    drop(pixels);
    let image = passes.diffuse(image, progress)?;
    let pixels = gpu.output(output)?;
    passes.queue(abi::srad_export, image.ptr(), pixels.ptr(), None)?;
    gpu.deliver(pixels, output)?;
    Ok(q0sqr)
}

/// The result is made in an array of its own, since the output may overlap the input and the mask.
fn run_converted(
    gpu: &Gpu,
    job: &Job,
    input: &Input<f32>,
    mask: Option<&Input<u8>>,
    output: &Output<f32>,
    progress: &Progress,
) -> Result<f32> {
    let (pixels, intensities) = (gpu.input(input)?, gpu.alloc(input.len())?);
    let mask = mask.map(|mask| gpu.input(mask)).transpose()?;
    let conversion = Conversion {
        pixels: pixels.ptr(),
        mask: mask.as_ref().map_or(ptr::null(), |mask| mask.ptr()),
        intensities: intensities.ptr(),
        len: input.len(),
        decibels: job.decibels,
        is_unchanged: job.iterations == 0,
    };
    let grid = Grid::new(input.len().div_ceil((QUAD * THREADS) as usize), THREADS);
    gpu.launch(abi::srad_to_intensities, grid, &conversion)?;

    let job = &with_region(gpu, job, intensities.ptr())?;
    let mut passes = Passes::new(gpu, job, conversion.mask)?;
    let (image, q0sqr) = passes.import(intensities.ptr())?;
    let image = passes.diffuse(image, progress)?;
    passes.queue(abi::srad_export, image.ptr(), intensities.ptr(), None)?;
    gpu.launch(abi::srad_from_intensities, grid, &conversion)?;
    let result = gpu.output(output)?;
    // SAFETY: both are device arrays of the image's size, and `intensities` is our own.
    unsafe { gpu.copy(intensities.ptr(), result.ptr(), input.len()) }?;
    gpu.deliver(result, output)?;
    Ok(q0sqr)
}

fn with_region(gpu: &Gpu, job: &Job, pixels: *const f32) -> Result<Job> {
    job.with_region(|survey| {
        let sums = gpu.alloc(survey.cells())?;
        let grid = Grid::new(survey.cells().div_ceil(THREADS as usize), THREADS);
        gpu.launch(abi::srad_survey, grid, &SurveyPass { pixels, sums: sums.ptr(), survey })?;
        sums.fetch()
    })
}

struct Passes<'a> {
    gpu: &'a Gpu,
    job: &'a Job,
    mask: *const u8,
    layout: Layout,
    mapping: Mapping,
    state: Buffer<'a, State>,
    moments: Buffer<'a, f64>,
}

impl<'a> Passes<'a> {
    fn new(gpu: &'a Gpu, job: &'a Job, mask: *const u8) -> Result<Self> {
        let wave = gpu.multiprocessors() * gpu.resident_blocks(abi::srad_step_tall, THREADS, 0)?;
        let layout = Layout::plan(job, wave, gpu.tuning())?;
        Ok(Self {
            gpu,
            job,
            mask,
            layout,
            // Right for most images, and `import` corrects it for the others.
            mapping: Mapping::plain(job, 0.0),
            state: gpu.alloc_zeroed(1)?,
            moments: gpu.alloc(2 * layout.grid().blocks)?,
        })
    }

    fn working_image(&self) -> Result<Buffer<'a, f32>> {
        self.gpu.alloc(self.layout.pitch as usize * self.job.height)
    }

    /// Checks and maps the pixels, and measures the region. Only this waits for the GPU.
    /// Gives the working image and its speckle scale.
    fn import(&mut self, pixels: *const f32) -> Result<(Buffer<'a, f32>, f32)> {
        let image = self.working_image()?;
        let import = |passes: &Self| passes.queue(abi::srad_import, pixels, image.ptr(), None);
        import(self)?;
        let state = self.state.fetch()?[0];
        if state.first_refused != 0 {
            return Err(self.job.refusal(!state.first_refused as usize, state.refused_pixel));
        }
        let [least, largest] = [!state.least, state.largest].map(f32::from_bits);
        let extremes = Extremes { least, largest };
        self.job.refuse_fill_value(extremes, |area| self.find_peak(pixels, largest, area))?;
        self.mapping = Mapping::new(self.job, extremes, || state.mean);
        if self.mapping.gain != 1.0 {
            import(self)?;
        }
        let mut q0sqr = state.q0sqr.max(0.0);
        if self.job.takes_masked_steps() {
            self.queue(abi::srad_mask, image.ptr(), image.ptr(), None)?;
            q0sqr = self.state.fetch()?[0].q0sqr.max(0.0);
        }
        Ok((image, self.job.scheduled_q0sqr(0).unwrap_or(q0sqr)))
    }

    fn find_peak(&self, pixels: *const f32, largest: f32, area: &Region) -> Result<Peak> {
        let (found, layout) = (self.gpu.alloc_zeroed(2)?, self.layout);
        let search = PeakSearch { pixels, found: found.ptr(), layout, area: area.into(), largest };
        self.gpu.launch(abi::srad_find_peak, layout.grid(), &search)?;
        let found = found.fetch()?;
        Ok(Peak {
            first_in_area: (found[0] != 0).then_some(!found[0] as usize),
            runner_up: f32::from_bits(found[1] as u32),
        })
    }

    fn diffuse(&self, mut image: Buffer<'a, f32>, progress: &Progress) -> Result<Buffer<'a, f32>> {
        let mut next = self.working_image()?;
        let work = (self.job.width * self.job.height) as u64;
        progress.begin(work.saturating_mul(self.job.iterations as u64))?;
        let step = match (self.layout.tile_rows, self.mapping.is_wide) {
            (_, false) if self.job.takes_masked_steps() => abi::srad_step_masked,
            (_, true) if self.job.takes_masked_steps() => abi::srad_step_masked_wide,
            (TALL_TILE, false) => abi::srad_step_tall,
            (TALL_TILE, true) => abi::srad_step_tall_wide,
            (_, false) => abi::srad_step_short,
            (_, true) => abi::srad_step_short_wide,
        };
        for iteration in 0..self.job.iterations {
            self.queue(step, image.ptr(), next.ptr(), Some(iteration))?;
            mem::swap(&mut image, &mut next);
            progress.advance_queued(self.gpu, work)?;
        }
        Ok(image)
    }

    fn queue(
        &self,
        kernel: Kernel<Pass>,
        from: *const f32,
        to: *mut f32,
        iteration: Option<usize>,
    ) -> Result<()> {
        let pass = Pass {
            from,
            to,
            state: self.state.ptr(),
            moments: self.moments.ptr(),
            layout: self.layout,
            mapping: self.mapping,
            pixel_limit: self.job.pixel_limit(),
            lambda: self.job.lambda,
            // Each step starts where the last one ended, on what is still in the cache. That gains 2%.
            backwards: iteration.is_some_and(|it| it % 2 == 0).into(),
            q0sqr: iteration.and_then(|it| self.job.scheduled_q0sqr(it)).unwrap_or(0.0),
            mask: self.mask,
        };
        self.gpu.launch(kernel, self.layout.grid(), &pass)
    }
}

//! The whole job on the GPU. `kernels/srad.cu` has the scheme.

use std::mem;

use super::abi::{self, Layout, Mapping, Pass, PeakSearch, State, TALL_TILE, THREADS};
use super::fill::Peak;
use super::mapping::Extremes;
use super::{Job, Region};
use crate::array::{Input, Output};
use crate::cuda::{Buffer, Gpu, Kernel};
use crate::error::Result;
use crate::progress::Progress;

pub fn run(
    gpu: &Gpu,
    job: &Job,
    input: &Input<f32>,
    output: &Output<f32>,
    progress: &Progress,
) -> Result<()> {
    gpu.must_wait("SRAD checks the pixels first")?;
    let mut passes = Passes::new(gpu, job)?;
    let image = passes.import(input)?;
    let image = passes.diffuse(image, progress)?;
    let pixels = gpu.output(output)?;
    passes.queue(abi::srad_export, image.ptr(), pixels.ptr(), false)?;
    gpu.deliver(pixels, output)
}

struct Passes<'a> {
    gpu: &'a Gpu,
    job: &'a Job,
    layout: Layout,
    mapping: Mapping,
    state: Buffer<'a, State>,
    moments: Buffer<'a, f64>,
}

impl<'a> Passes<'a> {
    fn new(gpu: &'a Gpu, job: &'a Job) -> Result<Self> {
        let wave = gpu.multiprocessors() * gpu.resident_blocks(abi::srad_step_tall, THREADS, 0)?;
        let layout = Layout::plan(job, wave, gpu.tuning())?;
        Ok(Self {
            gpu,
            job,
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
    fn import(&mut self, input: &Input<f32>) -> Result<Buffer<'a, f32>> {
        let (pixels, image) = (self.gpu.input(input)?, self.working_image()?);
        let import =
            |passes: &Self| passes.queue(abi::srad_import, pixels.ptr(), image.ptr(), false);
        import(self)?;
        let state = self.state.fetch()?[0];
        if state.first_refused != 0 {
            return Err(self.job.refusal(!state.first_refused as usize, state.refused_pixel));
        }
        let [least, largest] = [!state.least, state.largest].map(f32::from_bits);
        let extremes = Extremes { least, largest };
        self.job.refuse_fill_value(extremes, |area| self.find_peak(pixels.ptr(), largest, area))?;
        self.mapping = Mapping::new(self.job, extremes, || state.mean);
        if self.mapping.gain != 1.0 {
            import(self)?;
        }
        Ok(image)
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
            (TALL_TILE, false) => abi::srad_step_tall,
            (TALL_TILE, true) => abi::srad_step_tall_wide,
            (_, false) => abi::srad_step_short,
            (_, true) => abi::srad_step_short_wide,
        };
        for iteration in 0..self.job.iterations {
            // Each pass starts where the last one ended, on what is still in the cache. That gains 2%.
            let backwards = iteration % 2 == 0;
            self.queue(step, image.ptr(), next.ptr(), backwards)?;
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
        backwards: bool,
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
            backwards: backwards.into(),
        };
        self.gpu.launch(kernel, self.layout.grid(), &pass)
    }
}

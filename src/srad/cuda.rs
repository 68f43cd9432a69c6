//! The whole job on the GPU. `kernels/srad.cu` has the scheme.

use std::mem;

use super::Job;
use super::abi::{self, Layout, Mapping, Pass, SHORT_TILE, STRIP_WIDTH, State, TALL_TILE, THREADS};
use super::mapping::refusal;
use crate::array::{Input, Output};
use crate::cuda::{Buffer, Gpu, Grid, Kernel};
use crate::error::{Error, Kind, Result};
use crate::progress::Progress;

const WARPS_PER_BLOCK: usize = THREADS as usize / 32;
/// As many as fit at once, by the kernels' launch bounds.
const BLOCKS_PER_MULTIPROCESSOR: usize = 2;
/// Rows start on a 32-byte sector, as strips do, so no two warps write parts of one.
const ROW_ALIGNMENT: u32 = 8;
/// However small the image, a launch takes as long as this many pixels do.
const PIXELS_PER_LAUNCH: usize = 1 << 20;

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
        // Tall tiles repeat less of their neighbours' work, but there must be enough to go round.
        let mut layout = Layout::new(job, TALL_TILE)?;
        if layout.grid().blocks < gpu.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR {
            layout = Layout::new(job, SHORT_TILE)?;
        }
        Ok(Self {
            gpu,
            job,
            layout,
            // Right for most images, and `import` sees to the others.
            mapping: Mapping::new(job, 0.0)?,
            state: gpu.alloc_zeroed(1)?,
            moments: gpu.alloc(2 * layout.grid().blocks)?,
        })
    }

    fn working_image(&self) -> Result<Buffer<'a, f32>> {
        self.gpu.alloc(self.layout.pitch as usize * self.job.height)
    }

    /// Checks and maps the pixels, and measures the region. This is the job's one wait for the GPU.
    fn import(&mut self, input: &Input<f32>) -> Result<Buffer<'a, f32>> {
        let (pixels, image) = (self.gpu.input(input)?, self.working_image()?);
        let import =
            |passes: &Self| passes.queue(abi::srad_import, pixels.ptr(), image.ptr(), false);
        import(self)?;
        let state = self.state.fetch()?[0];
        if state.first_refused != 0 {
            return Err(refusal(self.job, !state.first_refused as usize, state.refused_pixel));
        }
        self.mapping = Mapping::new(self.job, f32::from_bits(state.largest))?;
        if self.mapping.gain != 1.0 {
            import(self)?;
        }
        Ok(image)
    }

    fn diffuse(&self, mut image: Buffer<'a, f32>, progress: &Progress) -> Result<Buffer<'a, f32>> {
        let mut next = self.working_image()?;
        let work = (self.job.width * self.job.height).max(PIXELS_PER_LAUNCH) as u64;
        progress.begin(work.saturating_mul(self.job.iterations as u64))?;
        let step = if self.layout.tile_rows == TALL_TILE {
            abi::srad_step_tall
        } else {
            abi::srad_step_short
        };
        for iteration in 0..self.job.iterations {
            // Each pass starts where the last one ended, on what is still in the cache: 2%.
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
            lambda: self.job.lambda,
            backwards: backwards.into(),
        };
        self.gpu.launch(kernel, self.layout.grid(), &pass)
    }
}

impl Layout {
    fn new(job: &Job, tile_rows: u32) -> Result<Self> {
        // The job's limit on a side keeps these casts whole.
        let (width, height, region) = (job.width as u32, job.height as u32, &job.region);
        let strips = width.div_ceil(STRIP_WIDTH);
        let tiles = i32::try_from(u64::from(strips) * u64::from(height.div_ceil(tile_rows)))
            .map_err(|_| Error::new(Kind::OutOfMemory, "the image is too large for any GPU"))?;
        Ok(Self {
            width,
            height,
            pitch: width.next_multiple_of(ROW_ALIGNMENT),
            strips,
            tiles: tiles as u32,
            tile_rows,
            region_x: region.columns.start as u32,
            region_y: region.rows.start as u32,
            region_width: region.columns.len() as u32,
            region_height: region.rows.len() as u32,
        })
    }

    fn grid(&self) -> Grid {
        Grid::new((self.tiles as usize).div_ceil(WARPS_PER_BLOCK), THREADS)
    }
}

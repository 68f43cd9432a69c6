//! Blending on the GPU: gets each region's pixels there, and its canvas back.

mod jacobi;
mod multigrid;

use std::ptr;

use super::abi::{self, PATCH_HEIGHT, PATCH_WIDTH, Scene, Survey, Transfer, Window};
use super::regions::{Coverage, Rect, Region};
use super::{Job, Method, host};
use crate::array::Output;
use crate::cuda::{Gpu, Grid, Place};
use crate::error::Result;
use crate::progress::Progress;

/// The launches for one more region cost about as much as this many pixels.
const REGION_OVERHEAD: usize = 1 << 19;
/// Twice what a multiprocessor holds at once. From 4 to 64 the times differ by 4% at most.
const BLOCKS_PER_MULTIPROCESSOR: usize = 16;

pub fn blend(gpu: &Gpu, job: &Job, progress: &Progress) -> Result<()> {
    gpu.must_wait("the work of blending depends on the mask")?;
    if job.arrays().iter().any(|array| array.place.is_resident()) {
        blend_on_device(gpu, job, progress)
    } else {
        blend_from_host(gpu, job, progress)
    }
}

/// Only the regions cross the bus: all in one parcel, with the canvases first, as they come back.
fn blend_from_host(gpu: &Gpu, job: &Job, progress: &Progress) -> Result<()> {
    if job.arrays().iter().any(|array| array.place != Place::Pageable) {
        gpu.wait()?; // Queued work may still be writing pinned memory.
    }
    let coverage = host::survey(job)?;
    let regions = coverage.regions(REGION_OVERHEAD);
    progress.begin(job.work(&regions))?;

    let channels = job.shape.channels;
    let area: usize = regions.iter().map(|region| region.rect.area()).sum();
    let mut parcel = gpu.host_buffer(area * (2 * channels + usize::from(job.mask.is_some())))?;
    // Where a region's canvas, source and mask start, given the pixels of the regions before it.
    let starts = |before: usize| {
        [before * channels, (area + before) * channels, 2 * area * channels + before]
    };
    let placed = regions.iter().scan(0, |pixels, region| {
        *pixels += region.rect.area();
        Some((region, starts(*pixels - region.rect.area())))
    });
    for (region, starts) in placed.clone() {
        // SAFETY: the output is not written before the loop ends.
        let scene = unsafe { host::Scene::new(job, region.rect) };
        for (view, start) in [scene.dest, scene.source].into_iter().chain(scene.mask).zip(starts) {
            view.crop_to(&mut parcel[start..][..region.rect.height * view.row_bytes]);
        }
    }

    // SAFETY: the parcel is left alone until the array's last use.
    let array = unsafe { Output::new("parcel", parcel.as_mut_ptr(), &[parcel.len()]) }?;
    let mirror = gpu.update(&array)?;
    for (region, starts) in placed.clone() {
        let [canvas, source, mask] = starts.map(|start| mirror.ptr().wrapping_add(start));
        let mask = if job.mask.is_some() { mask } else { ptr::null_mut() };
        let dense = |start, channels| Window { start, pitch: region.rect.width * channels };
        let windows = [dense(source, channels), dense(mask, 1), dense(canvas, channels)];
        solve(gpu, job, windows, region, progress)?;
    }

    // The CPU copies while the GPU works, unless that spoils what a retry on the CPU would need.
    let spoils_inputs =
        [Some(job.source), job.mask].iter().flatten().any(|it| it.overlaps(&job.output));
    let canvases = array.part(0..area * channels);
    // SAFETY: no scene is left, and the parcel is not read before the wait.
    unsafe {
        let returns_by_itself = array.place != Place::Pageable;
        if returns_by_itself {
            gpu.copy(mirror.ptr(), canvases.as_mut_ptr(), canvases.len())?;
        }
        if !spoils_inputs {
            host::copy_dest(job);
        }
        if !returns_by_itself && area > 0 {
            gpu.deliver(mirror, &canvases)?;
        }
        gpu.wait()?;
        if spoils_inputs {
            host::copy_dest(job);
        }
        for (region, [canvas, ..]) in placed {
            host::paste(job, &parcel[canvas..][..region.rect.area() * channels], region.rect);
        }
    }
    Ok(())
}

fn blend_on_device(gpu: &Gpu, job: &Job, progress: &Progress) -> Result<()> {
    let (shape, channels) = (job.shape, job.shape.channels);
    let (source, dest) = (gpu.input(&job.source)?, gpu.input(&job.dest)?);
    let mask = job.mask.as_ref().map(|mask| gpu.input(mask)).transpose()?;
    let in_dest = |image, rect| Window::new(image, shape.dest[0], channels, rect);
    let in_source = |image, channels, rect| {
        Window::new(image, shape.source[0], channels, shape.in_source(rect))
    };
    let windows = |rect, canvas| {
        let mask = mask.as_ref().map_or(Window::NONE, |mask| in_source(mask.ptr(), 1, rect));
        [in_source(source.ptr(), channels, rect), mask, canvas]
    };

    let mut coverage = Coverage { shape, cells: Vec::new() };
    if shape.window().area() > 0 {
        let scene = Scene::new(windows(shape.window(), Window::NONE), shape.window(), channels);
        let [columns, rows] = Coverage::size(&shape);
        let cells = gpu.alloc(columns * rows)?;
        let grid = patches(gpu, shape.window().width, rows);
        gpu.launch(abi::blend_survey, grid, &Survey { scene, cells: cells.ptr() })?;
        coverage.cells = cells.fetch()?;
    }
    let regions = coverage.regions(REGION_OVERHEAD);
    progress.begin(job.work(&regions))?;

    let mut canvases = Vec::new();
    for region @ &Region { rect, .. } in &regions {
        let memory = gpu.alloc(rect.area() * channels)?;
        let canvas = Window { start: memory.ptr(), pitch: rect.width * channels };
        transfer(gpu, in_dest(dest.ptr(), rect), canvas, rect, channels)?;
        solve(gpu, job, windows(rect, canvas), region, progress)?;
        canvases.push((canvas, rect, memory));
    }

    let output = gpu.output(&job.output)?;
    if output.ptr() != dest.ptr() {
        // SAFETY: the two images have one size, and are apart unless they are the same.
        unsafe { gpu.copy(dest.ptr(), output.ptr(), job.dest.len()) }?;
    }
    for &(canvas, rect, _) in &canvases {
        transfer(gpu, canvas, in_dest(output.ptr(), rect), rect, channels)?;
    }
    gpu.deliver(output, &job.output)
}

/// Queues the blending of a region onto its canvas. `windows` are its source, mask and canvas.
fn solve(
    gpu: &Gpu,
    job: &Job,
    windows: [Window; 3],
    region: &Region,
    progress: &Progress,
) -> Result<()> {
    let scene = Scene {
        open_sides: region.open_sides(),
        ..Scene::new(windows, region.rect, job.shape.channels)
    };
    match job.method {
        Method::Jacobi { steps } => jacobi::solve(gpu, scene, region, steps, progress),
        Method::Converge { tolerance } => multigrid::solve(gpu, scene, region, tolerance, progress),
    }
}

fn transfer(gpu: &Gpu, from: Window, to: Window, rect: Rect, channels: usize) -> Result<()> {
    let [width, height, channels] = [rect.width, rect.height, channels].map(|it| it as i32);
    let (grid, job) =
        (patches(gpu, rect.width, rect.height), Transfer { from, to, width, height, channels });
    gpu.launch(abi::blend_transfer, grid, &job)
}

/// For a kernel that walks a rectangle with `for_each_point`.
fn patches(gpu: &Gpu, width: usize, height: usize) -> Grid {
    let patches = width.div_ceil(PATCH_WIDTH) * height.div_ceil(PATCH_HEIGHT);
    let blocks = patches.min(BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors());
    Grid::new(blocks, (PATCH_WIDTH * PATCH_HEIGHT) as u32)
}

impl Window {
    const NONE: Self = Self { start: ptr::null_mut(), pitch: 0 };

    fn new(image: *mut u8, width: usize, channels: usize, rect: Rect) -> Self {
        Self {
            start: image.wrapping_add((rect.y * width + rect.x) * channels),
            pitch: width * channels,
        }
    }
}

impl Scene {
    fn new([source, mask, canvas]: [Window; 3], rect: Rect, channels: usize) -> Self {
        let [width, height, channels] = [rect.width, rect.height, channels].map(|it| it as i32);
        Self { source, mask, canvas, width, height, channels, open_sides: [false; 4] }
    }
}

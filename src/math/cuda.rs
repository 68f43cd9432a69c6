//! Image arithmetic on the GPU. On device arrays, each job is one launch and nothing else.

use std::ptr;

use super::abi::{self, MATH_THREADS, MathBorders, MathExtreme, MathMap, MathTotal};
use super::{Map, plan};
use crate::array::{Input, Output};
use crate::cuda::{Gpu, Grid, Kernel};
use crate::error::Result;
use crate::mirror::Mirror;

pub fn map(gpu: &Gpu, map: &Map, result: &Output<f32>) -> Result<()> {
    // A thread reads only the elements that it writes, so the result itself needs no copy.
    let is_result = |image: &Input<f32>| image.as_ptr() == result.as_ptr();
    let (images, scalars) = (map.images(), map.scalars.each_ref().map(Option::as_ref));
    // Resident arrays get no mirror, whose cost would show in a small call.
    let mut copies = Vec::new();
    let mut reach = |input: Option<&Input<f32>>| match input {
        None => Ok(ptr::null()),
        Some(input) if input.place.is_resident() && !input.overlaps(result) => Ok(input.as_ptr()),
        Some(input) => gpu.input_apart_from(input, result).map(|copy| {
            let start = copy.ptr().cast_const();
            copies.push(copy);
            start
        }),
    };
    let [first, second] = images.map(|image| image.filter(|image| !is_result(image)));
    let others = [reach(first)?, reach(second)?];
    let scalars = [reach(scalars[0])?, reach(scalars[1])?];
    let in_place = images.into_iter().flatten().any(is_result);
    let mirror = if in_place { gpu.update(result) } else { gpu.output(result) }?;

    let arguments = MathMap {
        images: [0, 1].map(|which| match images[which] {
            Some(image) if is_result(image) => mirror.ptr().cast_const(),
            _ => others[which],
        }),
        scalars,
        values: map.values,
        result: mirror.ptr(),
        len: result.len() as u32,
        operation: map.operation,
    };
    let grid = Grid::new(plan::map_blocks(mirror.ptr().addr(), result.len()), MATH_THREADS);
    gpu.launch(abi::math_map, grid, &arguments)?;
    gpu.deliver(mirror, result)
}

pub fn total(gpu: &Gpu, image: &Input<f32>, divisor: usize, result: &Output<f32>) -> Result<()> {
    let (input, output) = (gpu.input(image)?, gpu.output(result)?);
    let arguments = MathTotal {
        image: input.ptr(),
        result: output.ptr(),
        len: image.len() as u32,
        divisor: divisor as u32,
    };
    reduce(gpu, abi::math_total, image.len(), &arguments)?;
    gpu.deliver(output, result)
}

pub fn extreme(
    gpu: &Gpu,
    image: &Input<f32>,
    sign: f32,
    value: &Output<f32>,
    index: Option<&Output<i32>>,
) -> Result<()> {
    let (input, value_mirror) = (gpu.input(image)?, gpu.output(value)?);
    let index_mirror = index.map(|index| gpu.output(index)).transpose()?;
    let arguments = MathExtreme {
        image: input.ptr(),
        value: value_mirror.ptr(),
        index: index_mirror.as_ref().map_or(ptr::null_mut(), Mirror::ptr),
        len: image.len() as u32,
        sign,
    };
    reduce(gpu, abi::math_extreme, image.len(), &arguments)?;
    gpu.deliver(value_mirror, value)?;
    index_mirror.zip(index).map_or(Ok(()), |(mirror, index)| gpu.deliver(mirror, index))
}

pub fn attenuate_borders(
    gpu: &Gpu,
    image: &Output<f32>,
    width: usize,
    border: usize,
) -> Result<()> {
    let height = image.len() / width;
    let plan = plan::Border::new(width, height, border);
    if plan.pixels == 0 {
        return Ok(());
    }
    let mirror = gpu.update(image)?;
    let [width, height, border, rows, columns] =
        [width, height, border, plan.rows, plan.columns].map(|size| size as u32);
    let arguments = MathBorders { image: mirror.ptr(), width, height, border, rows, columns };
    gpu.launch(abi::math_borders, Grid::new(plan.blocks(), MATH_THREADS), &arguments)?;
    gpu.deliver(mirror, image)
}

fn reduce<Job>(gpu: &Gpu, kernel: Kernel<Job>, len: usize, job: &Job) -> Result<()> {
    let each = gpu.resident_blocks(kernel, MATH_THREADS, 0)?.min(gpu.tuning().reduction_blocks);
    let blocks = plan::reduction_blocks(len, gpu.multiprocessors(), each);
    gpu.launch(kernel, Grid::new(blocks, MATH_THREADS), job)
}

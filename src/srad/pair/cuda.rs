//! The two halves on the GPU. `kernels/srad_pair.cu` has the scheme.

use crate::array::{Input, Output};
use crate::cuda::{Gpu, Grid, Kernel};
use crate::error::Result;
use crate::srad::abi::{self, Half, QUAD, THREADS};

pub fn find_terms(
    gpu: &Gpu,
    image: &Input<f32>,
    terms: &[Output<f32>; 5],
    width: usize,
    q0sqr: f32,
) -> Result<()> {
    let pixels = gpu.input(image)?;
    let mirrors = terms.iter().map(|term| gpu.output(term)).collect::<Result<Vec<_>>>()?;
    let half = Half::new(|term| mirrors[term].ptr(), pixels.ptr(), width, image.len(), q0sqr);
    half.queue(gpu, abi::srad_find_quads, abi::srad_find_pixels)?;
    mirrors.into_iter().zip(terms).try_for_each(|(mirror, term)| gpu.deliver(mirror, term))
}

pub fn apply_terms(
    gpu: &Gpu,
    terms: &[Input<f32>; 5],
    image: &Output<f32>,
    width: usize,
    lambda: f32,
) -> Result<()> {
    let mirrors = terms.iter().map(|term| gpu.input(term)).collect::<Result<Vec<_>>>()?;
    let pixels = gpu.update(image)?;
    let half = Half::new(|term| mirrors[term].ptr(), pixels.ptr(), width, image.len(), lambda);
    half.queue(gpu, abi::srad_apply_quads, abi::srad_apply_pixels)?;
    gpu.deliver(pixels, image)
}

impl Half {
    fn new(
        term: impl FnMut(usize) -> *mut f32,
        image: *mut f32,
        width: usize,
        pixels: usize,
        parameter: f32,
    ) -> Self {
        let [east, west, north, south, coefficient] = std::array::from_fn(term);
        Self { east, west, north, south, coefficient, image, width, pixels, parameter }
    }

    /// Takes the kernel `by_quads` if every row of every array starts on 16 bytes.
    fn queue(&self, gpu: &Gpu, by_quads: Kernel<Self>, by_pixels: Kernel<Self>) -> Result<()> {
        let arrays = [self.east, self.west, self.north, self.south, self.coefficient, self.image];
        let is_round = self.width.is_multiple_of(QUAD as usize)
            && arrays.iter().all(|array| array.addr().is_multiple_of(16));
        let kernel = if is_round { by_quads } else { by_pixels };
        let grid = Grid::new(self.pixels.div_ceil((QUAD * THREADS) as usize), THREADS);
        gpu.launch(kernel, grid, self)
    }
}

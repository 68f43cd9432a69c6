//! The two halves on the GPU. `kernels/srad_pair.cu` has the scheme.

use crate::array::{Input, Output};
use crate::cuda::{Gpu, Grid, Image};
use crate::error::Result;
use crate::srad::abi::{Half, QUAD, THREADS};

static KERNELS: Image = kernel_image!("srad_pair");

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
    // SAFETY: the mirrors are apart, and as long as the image.
    unsafe { half.queue(gpu, "srad_find_quads", "srad_find_pixels") }?;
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
    // SAFETY: the mirrors are as long as the image, and apart from it.
    unsafe { half.queue(gpu, "srad_apply_quads", "srad_apply_pixels") }?;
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
    ///
    /// # Safety
    /// Each array holds `pixels` floats, and those that the kernels write overlap no other.
    unsafe fn queue(
        &self,
        gpu: &Gpu,
        by_quads: &'static str,
        by_pixels: &'static str,
    ) -> Result<()> {
        let arrays = [self.east, self.west, self.north, self.south, self.coefficient, self.image];
        let is_round = self.width.is_multiple_of(QUAD as usize)
            && arrays.iter().all(|array| array.addr().is_multiple_of(16));
        let kernel = KERNELS.kernel(if is_round { by_quads } else { by_pixels });
        let grid = Grid::new(self.pixels.div_ceil((QUAD * THREADS) as usize), THREADS);
        // SAFETY: the grid has a thread for every four pixels, and our caller vouches for the arrays.
        unsafe { gpu.launch(kernel, grid, self) }
    }
}

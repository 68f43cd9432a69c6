// Takes the place of Rodinia's srad_kernel.cu, in programs that include that file and launch its
// kernels with <<<>>>. It needs srad_device.cuh beside it, and no library. Apache-2.0.
//
// The threads of a launch are numbered straight through, and stride over the pixels together. So
// any grid and any block cover any image, and `block_size`, which Rodinia's own form lacks, has no
// effect.
#pragma once

// Programs may lean on what the original file includes.
#if __has_include("srad.h")
#include "srad.h"
#endif
#include <stdio.h>

#include "srad_device.cuh"

namespace recore_srad_device {

template <typename Visit>
__device__ __forceinline__ void for_each_site(int cols, int rows, Visit visit) {
  if (cols < 1 || rows < 1) return;
  const size_t pixels = (size_t)cols * rows;
  const size_t threads = blockDim.x * blockDim.y * blockDim.z;
  const size_t blocks = (size_t)gridDim.x * gridDim.y * gridDim.z;
  const size_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const size_t block = ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  for (size_t index = block * threads + thread; index < pixels; index += blocks * threads) {
    visit(site_of(index, cols, pixels));
  }
}

}  // namespace recore_srad_device

// Writes each pixel's differences to its four neighbours, and its diffusion coefficient.
__global__ void srad_cuda_1(float *E_C, float *W_C, float *N_C, float *S_C, float *J_cuda,
                            float *C_cuda, int cols, int rows, float q0sqr,
                            int /* block_size */ = 16) {
  namespace device = recore_srad_device;
  const device::Terms terms = {E_C, W_C, N_C, S_C, C_cuda};
  const device::Speckle speckle = device::speckle_of(q0sqr);
  device::for_each_site(cols, rows, [&](device::Site at) {
    device::store_terms(terms, at.own, J_cuda[at.own], device::differences_at(J_cuda, at), speckle);
  });
}

// Moves the image on by the time step `lambda`, from what srad_cuda_1 wrote.
__global__ void srad_cuda_2(float *E_C, float *W_C, float *N_C, float *S_C, float *J_cuda,
                            float *C_cuda, int cols, int rows, float lambda, float /* q0sqr */,
                            int /* block_size */ = 16) {
  namespace device = recore_srad_device;
  const device::Terms terms = {E_C, W_C, N_C, S_C, C_cuda};
  device::for_each_site(cols, rows, [&](device::Site at) {
    J_cuda[at.own] = device::stepped_at(J_cuda, terms, at, lambda);
  });
}

// A program with CUDA's headers declares your_blend and CudaBC3D itself, as the old ones do, so the
// mangled names come from CUDA's own types. Its data is on the host: it needs no GPU.

#include <cuda_runtime.h>

#include <vector>

#include "check.h"

void your_blend(const uchar4 *const source, const size_t rows, const size_t cols,
                const uchar4 *const dest, uchar4 *const out);
cudaError_t CudaBC3D(const unsigned char *M, const long long m, const unsigned char bits_m,
                     const unsigned TPB, const int nn, unsigned *n);

int main() {
  // The mask is a cross, and only its middle is inside. That keeps its lead of 10 over the arms.
  std::vector<uchar4> source(9, make_uchar4(255, 255, 255, 255)), out(9);
  const std::vector<uchar4> dest(9, make_uchar4(100, 110, 120, 255));
  for (const int arm : {1, 3, 5, 7}) source[arm] = make_uchar4(50, 50, 50, 255);
  source[4] = make_uchar4(60, 60, 60, 255);
  your_blend(source.data(), 3, 3, dest.data(), out.data());
  CHECK(out[4].x == 110 && out[4].y == 120 && out[4].z == 130 && out[3].x == 100);

  const std::vector<unsigned char> full(8 * 8 * 8, 1);
  unsigned n[2];
  CHECK(CudaBC3D(full.data(), 8, 3, 128, 2, n) == cudaSuccess && n[0] == 64 && n[1] == 8);
  CHECK(CudaBC3D(full.data(), 9, 3, 128, 2, n) == cudaErrorInvalidValue);
}

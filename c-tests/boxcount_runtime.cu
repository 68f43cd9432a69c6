// A CUDA program counts a grid that its own kernel is still drawing.

#include <bcCUDA3D.cuh>

#include "check.h"

constexpr int BITS = 8, SIDE = 1 << BITS;

__global__ void draw_sierpinski_tetrahedron(unsigned char *grid) {
  const unsigned x = threadIdx.x, y = blockIdx.x, z = blockIdx.y;
  grid[(z * SIDE + y) * SIDE + x] = (x ^ y) == z;
}

static void check_counts(unsigned char *grid) {
  draw_sierpinski_tetrahedron<<<dim3(SIDE, SIDE), SIDE>>>(grid);
  unsigned n[BITS - 1];
  CHECK(CudaBC3D(grid, SIDE, BITS, 128, BITS - 1, n) == cudaSuccess);
  for (int i = 0; i < BITS - 1; i++) CHECK(n[i] == 1u << 2 * (BITS - 1 - i));
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return SKIPPED;
  unsigned char *on_device, *pinned;
  CHECK(cudaMalloc(&on_device, SIDE * SIDE * SIDE) == cudaSuccess);
  CHECK(cudaMallocHost(&pinned, SIDE * SIDE * SIDE) == cudaSuccess);
  check_counts(on_device);
  check_counts(pinned);
  CHECK(cudaFree(on_device) == cudaSuccess && cudaFreeHost(pinned) == cudaSuccess);
}

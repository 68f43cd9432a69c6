// A CUDA program takes turns between its own kernels and the arithmetic functions, and never waits.

#include <cuda_c_mathops.h>
#include <recore.h>

#include "check.h"

constexpr int TILE = 256, SIZE = 640 * 480, ROUNDS = 500;

struct Memory {
  float image[SIZE], buf[SIZE / TILE], mean, least;
  int loc[SIZE / TILE], faults;
};

__global__ void add_one(Memory *memory) { memory->image[blockIdx.x * TILE + threadIdx.x] += 1; }

__global__ void expect(Memory *memory, float value) {
  memory->faults += memory->mean != value || memory->least != value || memory->buf[0] != value;
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return SKIPPED;
  Memory *memory;
  CHECK(cudaMalloc(&memory, sizeof *memory) == cudaSuccess);
  CHECK(cudaMemset(memory, 0, sizeof *memory) == cudaSuccess);
  for (int round = 1; round <= ROUNDS; round++) {
    add_one<<<SIZE / TILE, TILE>>>(memory);
    cuda_c_inplaceAddHostScalar(memory->image, 2, TILE, SIZE);
    cuda_c_getAvg(memory->image, &memory->mean, memory->buf, TILE, SIZE);
    cuda_c_inplaceSubtractScalar(memory->image, &memory->mean, TILE, SIZE);
    cuda_c_inplaceAddScalar(memory->image, &memory->mean, TILE, SIZE);
    cuda_c_getMin(memory->image, &memory->least, memory->buf, TILE, SIZE);
    cuda_c_findMax(memory->image, memory->buf, memory->loc, TILE, SIZE);
    CHECK(recore_last_status() == RECORE_OK && recore_last_backend() == RECORE_BACKEND_CUDA);
    expect<<<1, 1>>>(memory, 3.0f * round);
  }
  int faults = -1;
  CHECK(cudaMemcpy(&faults, &memory->faults, sizeof faults, cudaMemcpyDeviceToHost) == cudaSuccess);
  CHECK(faults == 0);
  CHECK(cudaFree(memory) == cudaSuccess);
}

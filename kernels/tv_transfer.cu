// Copies a dual field between the caller's layout and that of the state.
#include "tv.cuh"

// A thread for each pixel of the state, padding included.
template <bool IMPORT>
__device__ __forceinline__ void transfer(const Transfer &job) {
  follow_stream();
  const Batch &batch = job.batch;
  int64_t image = blockIdx.x / job.blocks_per_image;
  int64_t index = int64_t(blockIdx.x % job.blocks_per_image) * blockDim.x + threadIdx.x;
  int64_t place = index % batch.area, z = job.planes.start + index / batch.area;
  if (z >= job.planes.end || !takes_part(batch, image)) return;

  int64_t x = place % batch.across.len, y = place / batch.across.len;
  bool inside = y < batch.down.len;
  float *state = job.state + image * batch.state_stride + z * 2 * job.rank * batch.area;
  float *fields = job.fields + image * job.rank * pixels(batch) + x * batch.across.stride +
                  y * batch.down.stride + (z - job.planes.start) * batch.along.stride;
#pragma unroll
  for (int axis = 0; axis < 3; axis++) {
    if (axis == job.rank) break;
    int field = job.iterate * job.rank + axis;
    float &held = job.rank == 2 ? state[field * batch.area + place]
                  : field < 4   ? state[4 * place + field]
                                : state[4 * batch.area + 2 * place + field - 4];
    if (IMPORT) {
      // Nothing may flow out of the image, whatever the caller's field says.
      bool has_next = axis == 0              ? x + 1 < batch.across.len
                      : axis == job.rank - 1 ? z + 1 < job.image_planes
                                             : y + 1 < batch.down.len;
      held = inside && has_next ? fields[job.offsets[axis]] : 0;
    } else if (inside) {
      fields[job.offsets[axis]] = held;
    }
  }
}

extern "C" __global__ void tv_import(const Transfer job) { transfer<true>(job); }
extern "C" __global__ void tv_export(const Transfer job) { transfer<false>(job); }

// The engine's own kernels. They judge the last checks, and copy a field between the caller's
// layout and that of the state.
#include "checks.cuh"

// A warp for each image.
extern "C" __global__ void stencil_judge(const Judgement job) {
  follow_stream();
  judge(job.verdicts, job.checks, blockIdx.x, true);
}

// A thread for each pixel of the state, padding included.
template <bool IMPORT>
__device__ __forceinline__ void transfer(const Transfer &job) {
  follow_stream();
  const Batch &batch = job.batch;
  const int64_t image = blockIdx.x / job.blocks_per_image;
  const int64_t index = int64_t(blockIdx.x % job.blocks_per_image) * blockDim.x + threadIdx.x;
  const int64_t place = index % batch.area, z = job.planes.start + index / batch.area;
  if (z >= job.planes.end || (batch.verdicts && !takes_part(batch, batch.verdicts[image]))) return;

  const int64_t x = place % batch.across.len, y = place / batch.across.len;
  const bool inside = y < batch.down.len;
  float *state =
      job.state.start + image * batch.state_stride + slot_of(job.state, z) * job.plane_floats;
  float *array = job.array + image * job.component_count * pixels(batch) + x * batch.across.stride +
                 y * batch.down.stride + (z - job.planes.start) * batch.along.stride;
#pragma unroll
  for (int axis = 0; axis < 3; axis++) {
    if (axis == job.component_count) break;
    const Component component = job.components[axis];
    float &held = state[component.in_state + place * component.stride];
    if (IMPORT) {
      // No flux may leave the image, whatever the caller's field says.
      const bool has_next = axis == job.component_count - 1 ? z + 1 < batch.along.len
                            : axis == 0                     ? x + 1 < batch.across.len
                                                            : y + 1 < batch.down.len;
      held = inside && (has_next || !job.is_flux) ? array[component.in_array] : 0;
    } else if (inside) {
      array[component.in_array] = held;
    }
  }
}

extern "C" __global__ void stencil_import(const Transfer job) { transfer<true>(job); }
extern "C" __global__ void stencil_export(const Transfer job) { transfer<false>(job); }

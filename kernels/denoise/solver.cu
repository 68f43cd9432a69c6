// What comes before a certified run on device arrays. src/denoise/solver has the same for the CPU.
#include <float.h>

#include "common.cuh"
#include "solver_abi.h"

__device__ __forceinline__ int64_t thread_index() {
  return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

extern "C" __global__ void solver_merge(const Merge job) {
  follow_stream();
  const int64_t index = thread_index();
  if (index >= job.len) return;
  const float weight = job.weights ? job.weights[index / job.channels] : FLT_MAX;
  job.guide[index] = !job.mask || job.mask[index] ? weight : NAN;
}

__device__ __forceinline__ unsigned key_of(float value) {
  const int bits = __float_as_int(value);
  return bits ^ (bits >> 31 | 1 << 31);
}

extern "C" __global__ void solver_survey(const Survey job) {
  // Loads in flight for each thread.
  constexpr int AT_ONCE = 8;
  follow_stream();
  const int64_t image = blockIdx.x / job.blocks_per_image, step = job.blocks_per_image * THREADS;
  Extremes found = {};
  for (int64_t first = blockIdx.x % job.blocks_per_image * THREADS + threadIdx.x;
       first < job.values; first += AT_ONCE * step) {
    float values[AT_ONCE], guides[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      const int64_t index = image * job.values + first + (first + i * step < job.values) * i * step;
      values[i] = job.input[index], guides[i] = job.guide ? job.guide[index] : 0;
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      if (isnan(guides[i])) continue;
      const unsigned value = key_of(values[i]), guide = key_of(guides[i]);
      const unsigned keys[] = {value, ~value, guide, ~guide};
#pragma unroll
      for (int which = 0; which < 4; which++)
        found.keys[which] = max(found.keys[which], keys[which]);
    }
  }
  raise_to<THREADS>(job.extremes[image].keys, found.keys);
}

extern "C" __global__ void solver_gather(const Gather job) {
  follow_stream();
  const int64_t index = thread_index();
  if (index >= job.len) return;
  int64_t rest = index, source = 0;
#pragma unroll
  for (const Runs &runs : job.axes) {
    const int64_t at = rest % (runs.count * runs.len);
    source += (runs.start + at / runs.len * runs.period + at % runs.len) * runs.stride;
    rest /= runs.count * runs.len;
  }
  job.sample[index] = job.guide && isnan(job.guide[source]) ? NAN : job.input[source];
}

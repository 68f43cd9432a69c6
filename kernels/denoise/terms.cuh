// The terms that several methods have. src/denoise/terms.rs is the same for the CPU.
//
// This folder is compiled without contraction, so that a pixel gets the same bits whichever stage
// or kernel makes it. Each fused multiply-add is spelled out.
#pragma once

#include "stencil/march.cuh"
// After the engine's types.
#include "denoise_abi.h"

// For a value of at least 2^-126. Plain division would spend time on the range's ends.
__device__ __forceinline__ float reciprocal(float value) {
#if __CUDA_ARCH__ >= 800
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return __fdividef(1, value);
#endif
}

// Components from `DOUBLED_FROM` on count twice, as those off a symmetric matrix's diagonal do.
template <int LEN, int DOUBLED_FROM = LEN>
__device__ __forceinline__ void project(const Ball &ball, float (&vector)[LEN]) {
  float square = 0;
#pragma unroll
  for (int i = 0; i < LEN; i++) {
    const float part = vector[i] * ball.per_radius;
    square = i == 0 ? part * part : fmaf(i < DOUBLED_FROM ? part : 2 * part, part, square);
  }
  const float scale = fminf(inverse_root(square), 1);
#pragma unroll
  for (float &part : vector) part = fminf(fmaxf(part * scale, -ball.radius), ball.radius);
}

// An explicit step of the flow, which also pulls the image back to the input.
template <typename At>
__device__ __forceinline__ void step_image(At &at, float time_step, float weight, float flow) {
  at.set(IMAGE, fmaf(time_step, fmaf(weight, flow, at[INPUT] - at[IMAGE]), at[IMAGE]));
}

// The minmod, up to its sign: the smaller of two values, or 0 if their signs differ.
__device__ __forceinline__ float minmod(float a, float b) {
#if __CUDA_ARCH__ >= 860
  asm("min.xorsign.abs.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return fmaxf(a, 0);
#else
  return fminf(fmaxf(a, fminf(b, 0)), fmaxf(b, 0));
#endif
}

// The gradient over its length, which takes the minmod of the two differences on the other axes.
template <int RANK, typename At>
__device__ __forceinline__ void set_normal(At &at, int normal, const Neighbours (&around)[RANK],
                                           float floor) {
  float minmods[RANK];
#pragma unroll
  for (int axis = 0; axis < RANK; axis++) {
    minmods[axis] = minmod(at[IMAGE] - around[axis].behind, around[axis].ahead - at[IMAGE]);
  }
#pragma unroll
  for (int axis = 0; axis < RANK; axis++) {
    const float slope = around[axis].ahead - at[IMAGE];
    float square = fmaf(slope, slope, floor);
#pragma unroll
    for (int other = 0; other < RANK; other++) {
      if (other != axis) square = fmaf(minmods[other], minmods[other], square);
    }
    at.set(normal + axis, slope * inverse_root(square));
  }
}

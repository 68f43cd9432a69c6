// What the kernels of PDHG share. The iteration is set out in src/denoise/pdhg/mod.rs.
//
// Strips and tiles do several iterations in one trip through memory (temporal blocking). They send
// planes through a pipeline in registers, with a stage for each iteration. A stage makes a plane's
// new image, which is the last thing that the dual of the plane before it lacked. It finishes that
// plane, hands it on, and holds the new one, with its dual stepped along the plane's own axes.
// Tiles overlap by a halo whose results are dropped.
//
// Outside the image nothing is fetched. The input there is the scaling's offset, so the state is 0
// and stays so. A slope is `has_next * own - next`, which is then 0 at the far edge at no cost.
#pragma once

#include <float.h>

#include "prefetch.cuh"
#include "stencil/checks.cuh"
// After the types that it uses.
#include "pdhg_abi.h"

// Each can do more than the one before, and is slower. A shifted one minds the offset and the
// floor. A general one also minds the guide, and may be anisotropic, begin a warm start, or cross
// the end of a ring buffer. All give the same bits.
enum Variant { PLAIN, SHIFTED, GENERAL };

// The guide of a value that has the image's own weight.
constexpr float UNGUIDED = FLT_MAX;

struct alignas(16) Quad {
  float at[4];
};

template <int RANK>
struct Sample {
  float image, dual[RANK];
};

// Goes to the next plane.
template <Variant VARIANT>
__device__ __forceinline__ void move_on(Cursor &cursor, const RingView &ring, int64_t stride) {
  if (VARIANT == GENERAL) return cursor.step(ring, stride);
  cursor.plane += stride;
}

// The same cursor, which the compiler then keeps. It would work its place out again on every step.
__device__ __forceinline__ Cursor kept(Cursor cursor) {
  cursor.plane = reinterpret_cast<float *>(opaque(reinterpret_cast<size_t>(cursor.plane)));
  return cursor;
}

// NaN becomes the least.
__device__ __forceinline__ float within_range(const Scaling &scaling, float pixel) {
  return fminf(fmaxf(pixel, scaling.least), scaling.most);
}

// The image that a pass takes in: NaN where there is no data.
template <Variant VARIANT>
__device__ __forceinline__ float starting_image(const PdhgPass &job, const Scaling &scaling,
                                                float image, float guide) {
  if (VARIANT != GENERAL) return image;
  const float scaled = (within_range(scaling, image) - scaling.offset) * scaling.per_unit;
  return isnan(guide) ? guide : job.is_warm_start ? scaled : image;
}

__device__ __forceinline__ float radius_for(const Scaling &scaling, float guide) {
  return fminf(guide * scaling.per_weight, 1);
}

// Called by whole warps. The vote tells the compiler that they stay whole.
__device__ __forceinline__ bool is_selected(const Batch &batch, int64_t image) {
  return __all_sync(ALL_LANES, !batch.verdicts || takes_part(batch, batch.verdicts[image]));
}

// Shared among so many threads.
template <typename T>
__device__ __forceinline__ void fill_shared(T &array, float value, int thread, int threads) {
  for (int index = thread; index < int(sizeof array / sizeof(float4)); index += threads)
    reinterpret_cast<float4 *>(&array)[index] = make_float4(value, value, value, value);
}

template <int RANK>
__device__ __forceinline__ float less_divergence(const Model &model, float value,
                                                 const float (&outflow)[RANK]) {
#pragma unroll
  for (int axis = 0; axis < RANK; axis++) value = fmaf(-model.links[axis], outflow[axis], value);
  return value;
}

template <Variant VARIANT, int RANK>
__device__ __forceinline__ float step_image(const Model &model, const Scaling &scaling, float step,
                                            float input, float image,
                                            const float (&outflow)[RANK]) {
  const float shifted = VARIANT == PLAIN ? input : input - scaling.offset;
  const float residual = less_divergence(model, fmaf(shifted, scaling.per_unit, -image), outflow);
  image = fmaf(step, residual, image);
  return VARIANT == PLAIN ? image : at_least(model.floor, image);
}

template <Variant VARIANT>
__device__ __forceinline__ float step_flux(float flux, float rate, float slope) {
  return VARIANT == GENERAL && isnan(slope) ? 0 : fmaf(rate, slope, flux);
}

// Onto the ball, or the cube if anisotropic. Only a general kernel minds the radius.
template <Variant VARIANT, int RANK>
__device__ __forceinline__ void project(const Model &model, float (&dual)[RANK], float radius) {
  float square = dual[0] * dual[0];
#pragma unroll
  for (int axis = 1; axis < RANK; axis++) square = fmaf(dual[axis], dual[axis], square);
  const float root = inverse_root(square);
  const float scale =
      VARIANT == GENERAL ? __saturatef(fmaf(radius, root, model.anisotropic)) : fminf(root, 1);
  const float side = model.anisotropic ? radius : INFINITY;
#pragma unroll
  for (float &part : dual) {
    part = VARIANT == GENERAL ? fminf(fmaxf(part * scale, -side), side) : part * scale;
  }
}

// What the passes of total-variation denoising share. The iteration is set out in src/tv/mod.rs.
//
// Strips and tiles stream planes through a pipeline with a stage for each iteration. A stage takes
// in a plane's lead and dual and makes its image. That is the last thing that the plane before it
// lacked, so the stage finishes that one and hands it on. All of it stays in registers. An
// iteration reaches one pixel each way, so tiles overlap by a halo whose results are dropped.
//
// Rounding is spelled out, so that a pixel gets the same bits whichever stage or kernel makes it.
#pragma once

#include "prefetch.cuh"
#include "tv_abi.h"

constexpr int STAGES = CHECK_EVERY;

// The same value, but opaque. Short of registers, the compiler would otherwise work it out again on
// every step. Called by whole warps.
template <typename T>
__device__ __forceinline__ T pinned(T value) {
  return __shfl_xor_sync(ALL_LANES, value, 0);
}

// The same for a value that the whole warp agrees on, which can then have a warp's register.
template <typename T>
__device__ __forceinline__ T uniform(T value) {
  return __shfl_sync(ALL_LANES, value, 0);
}

struct Interval {
  int start;
  unsigned len;

  __device__ bool has(int plane) const { return unsigned(plane - start) < len; }
  __device__ int end() const { return start + int(len); }
};

// A block's share of a pass. Planes count from `origin`, the first that it reads.
struct Share {
  int64_t image, origin;
  unsigned tile_across, tile_down;
  Interval owned, counted;
  // The planes of the image that have a next one. Nothing flows on from any other.
  Interval inner;
};

__device__ __forceinline__ int clamped(int64_t value, int low, int high) {
  return value < low ? low : value > high ? high : int(value);
}

__device__ __forceinline__ Share find_share(const Pass &pass, bool checks) {
  Share share;
  unsigned block = blockIdx.x;
  share.tile_across = block % pass.tiles_across, block /= pass.tiles_across;
  share.tile_down = block % pass.tiles_down, block /= pass.tiles_down;
  share.image = block / pass.segments;
  int64_t first = pass.planes.start + int64_t(block % pass.segments) * pass.segment;
  int start = clamped(first, 0, pass.iterations);
  int end = start + clamped(pass.planes.end - first, 0, pass.segment);
  share.origin = first - start;
  int counted_start = clamped(pass.counted.start - share.origin, start, end);
  int counted_end = checks ? clamped(pass.counted.end - share.origin, start, end) : counted_start;
  share.owned = {uniform(start), uniform<unsigned>(end - start)};
  share.counted = {uniform(counted_start), uniform<unsigned>(counted_end - counted_start)};
  share.inner = {0, uniform<unsigned>(pass.batch.along.len - 1 - share.origin)};
  return share;
}

// Whether a position in a tile is clear of the halo. There is none at the image's edges.
__device__ __forceinline__ bool is_owned(int position, int size, int halo, unsigned tile,
                                         unsigned tiles) {
  return (position >= halo || tile == 0) && (position < size - halo || tile == tiles - 1);
}

__device__ __forceinline__ bool takes_part(const Batch &batch, int64_t image) {
  return !batch.verdicts || batch.verdicts[image].stopped_after == batch.stopped_after;
}

// The stop rule needs no kernel of its own: each warp looks through the checks of earlier passes.
// Called by whole warps.
__device__ __forceinline__ int hits_so_far(const Pass &pass, int64_t image) {
  int hits = pass.batch.verdicts ? pass.batch.verdicts[image].hits : 0;
  const Sums *sums = pass.sums + image * pass.sums_per_image;
  bool is_hit[CHECKS_PER_LOOK / WARP];
#pragma unroll
  for (int turn = 0; turn < int(CHECKS_PER_LOOK / WARP); turn++) {
    const int check = turn * WARP + threadIdx.x % WARP;
    const Sums seen = check < pass.earlier_checks ? sums[check] : Sums{INFINITY, 0};
    is_hit[turn] = seen.change < pass.threshold * (seen.image == 0 ? 1 : seen.image);
  }
#pragma unroll
  for (bool hit : is_hit) hits += __popc(__ballot_sync(ALL_LANES, hit));
  return hits;
}

// A pass that repeats one for the images that stopped in it does not mind their hits.
__device__ __forceinline__ bool takes_part(const Pass &pass, int64_t image, int hits) {
  return takes_part(pass.batch, image) && (pass.batch.stopped_after || hits < int(HITS_TO_STOP));
}

__device__ __forceinline__ int64_t pixels(const Batch &batch) {
  return batch.across.len * batch.down.len * batch.along.len;
}

template <bool NONNEGATIVE>
__device__ __forceinline__ float make_image(float input, float lambda, float divergence) {
  float image = fmaf(-lambda, divergence, input);
  return NONNEGATIVE && image < 0 ? 0 : image;
}

// 1 / sqrt(square), or 1 if that is less. Plain rsqrtf would spend time on denormals.
__device__ __forceinline__ float shrinkage(float square) {
  float root;
#if __CUDA_ARCH__ >= 800
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
#else
  root = rsqrtf(square);
#endif
  return fminf(root, 1);
}

// Onto the unit ball, or the unit cube if anisotropic.
template <bool ANISOTROPIC, int RANK>
__device__ __forceinline__ void project(float (&vector)[RANK]) {
  float square = __fmul_rn(vector[0], vector[0]);
#pragma unroll
  for (int axis = 1; axis < RANK; axis++) square = fmaf(vector[axis], vector[axis], square);
  const float scale = shrinkage(square);
#pragma unroll
  for (float &part : vector) {
    part = ANISOTROPIC ? fminf(fmaxf(part, -1), 1) : __fmul_rn(part, scale);
  }
}

// A thread's part of a check.
struct Tally {
  float change = 0, image = 0;

  __device__ void add(float before, float after) {
    change = fmaf(after - before, after - before, change);
    image = fmaf(after, after, image);
  }

  template <typename Pixels>
  __device__ void add(const Pixels &before, const Pixels &after) {
    for (unsigned i = 0; i < sizeof after / sizeof(float); i++) add(before.at[i], after.at[i]);
  }

  // To a check counted back from the pass's last. Called by whole warps.
  __device__ void hand_in(const Pass &pass, int64_t image_index, int check) const {
    Sums &sums = pass.sums[image_index * pass.sums_per_image + pass.earlier_checks + pass.checks -
                           1 - check];
    const float warp_change = warp_sum(change), warp_image = warp_sum(image);
    // From two lanes at once, which makes one request of them.
    const int lane = threadIdx.x % WARP;
    double *total = lane ? &sums.image : &sums.change;
    if (lane < 2) atomicAdd(total, double(lane ? warp_image : warp_change));
  }
};

// Called by whole blocks.
__device__ __forceinline__ void clear_shared(void *start, int bytes) {
  for (int index = threadIdx.x; index < bytes / 16; index += blockDim.x) {
    static_cast<float4 *>(start)[index] = make_float4(0, 0, 0, 0);
  }
  __syncthreads();
}

// Stamps out a kernel for each choice of <ANISOTROPIC, NONNEGATIVE>.
#define FOR_EACH_VARIANT(KERNEL, ...) \
  KERNEL(0, 0, __VA_ARGS__)           \
  KERNEL(0, 1, __VA_ARGS__) KERNEL(1, 0, __VA_ARGS__) KERNEL(1, 1, __VA_ARGS__)

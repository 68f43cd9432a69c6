// A block's share of a pass: its image, its tile, and its segment of the planes.
#pragma once

#include "common.cuh"
#include "stencil_abi.h"

// The same value, but opaque. Short of registers, the compiler would otherwise work it out again on
// every step. Called by whole warps.
template <typename T>
__device__ __forceinline__ T opaque(T value) {
  return __shfl_xor_sync(ALL_LANES, value, 0);
}

// The same for a value that the whole warp agrees on, which can then go in a uniform register.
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

// Planes count from `origin`, the first that the block reads.
struct Share {
  int64_t image, origin;
  unsigned tile_across, tile_down;
  // Among the image's blocks.
  bool is_first;
  // The planes that it writes.
  Interval owned;
  // Those that it may read and that have a next one: neither the image nor the halo ends there.
  Interval inner;
};

__device__ __forceinline__ int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// The pass reaches so many planes behind and ahead. Called by whole warps.
__device__ __forceinline__ Share find_share(const Pass &pass, int behind, int ahead) {
  Share share;
  unsigned block = blockIdx.x;
  share.tile_across = block % pass.tiles_across, block /= pass.tiles_across;
  share.tile_down = block % pass.tiles_down, block /= pass.tiles_down;
  share.image = uniform(block % pass.images), block /= pass.images;
  share.is_first = (share.tile_across | share.tile_down | block) == 0;
  const int64_t first = pass.planes.start + int64_t(block) * pass.segment;
  const int64_t end = least(first + pass.segment, pass.planes.end);
  const int lead_in = int(least(first, behind));
  share.origin = uniform(int(first - lead_in));
  share.owned = {uniform(lead_in), uniform<unsigned>(end - first)};
  share.inner = {0, uniform<unsigned>(least(pass.batch.along.len, end + ahead) - 1 - share.origin)};
  return share;
}

// Whether a position in a tile is clear of the halo. There is none at the image's edges.
__device__ __forceinline__ bool is_owned(int position, int size, int halo, unsigned tile,
                                         unsigned tiles) {
  return (position >= halo || tile == 0) && (position < size - halo || tile == tiles - 1);
}

// Where a ring buffer has plane z, in planes past its start.
__device__ __forceinline__ int slot_of(const RingView &ring, int z) {
  return z >= ring.wraps_at ? z - ring.len : z;
}

// Walks through the planes of a ring buffer.
struct Cursor {
  float *plane;
  // Steps until it goes back to the buffer's start.
  int to_wrap;

  // `offset` is that of the image, and `z` counts from its first plane.
  __device__ Cursor(const RingView &ring, int64_t offset, int z, int64_t stride)
      : plane(ring.start + offset + slot_of(ring, z) * stride), to_wrap(ring.wraps_at - z) {}

  __device__ bool wraps_within(unsigned steps) const { return unsigned(to_wrap - 1) < steps; }

  template <bool MAY_WRAP = true>
  __device__ void step(const RingView &ring, int64_t stride) {
    plane += stride;
    if (MAY_WRAP && --to_wrap == 0) plane -= ring.len * stride;
  }
};

__device__ __forceinline__ int64_t pixels(const Batch &batch) {
  return batch.across.len * batch.down.len * batch.along.len;
}

// The strips of a block, in the 2D kernels that hand rows from warp to warp.
//
// A block may have several strips side by side. Each has its own pipeline of warps, with four
// pixels to a lane. Where two meet, their halo is only a *seam* that lasts for one warp's
// iterations, since the next warp takes those pixels from the other strip.
#pragma once

#include "share.cuh"

constexpr int PIXELS = STRIP_WIDTH / WARP, SEAM = (STRIP_WIDTH - STRIP_SPACING) / 2;
static_assert(PIXELS == 4 && SEAM % PIXELS == 0, "a lane's part of a row is a float4");

struct Strip {
  int index = 0, count = 1;

  // Of the calling warp, if each strip has so many.
  __device__ static Strip of_warp(unsigned warps) {
    return {int(uniform(threadIdx.x / WARP / warps)), int(blockDim.x / WARP / warps)};
  }

  // Of an array in shared memory. The compiler would work its address out again on every step.
  template <typename Shared>
  __device__ Shared &part_of(Shared *all) const {
    const unsigned address = uniform<unsigned>(__cvta_generic_to_shared(all + index));
    return *static_cast<Shared *>(__cvta_shared_to_generic(address));
  }

  __device__ int block_width() const { return count * STRIP_SPACING + 2 * SEAM; }

  __device__ int64_t first_column(const Share &share, int halo) const {
    return int64_t(share.tile_across) * (block_width() - 2 * halo) + index * STRIP_SPACING;
  }

  __device__ bool owns(int lane, const Pass &pass, const Share &share, int halo) const {
    const int in_block = index * STRIP_SPACING + lane * PIXELS;
    return is_owned(in_block, block_width(), halo, share.tile_across, pass.tiles_across) &&
           is_owned(lane * PIXELS, STRIP_WIDTH, SEAM, index, count);
  }

  // Where a lane finds its pixels in a row that the warp before has handed on, in float4s from the
  // start of this strip's row. Each strip has one `Shared`, in an array.
  template <typename Shared>
  __device__ int source_of(int lane) const {
    constexpr int TO_NEXT_STRIP = sizeof(Shared) / sizeof(float4) - STRIP_SPACING / PIXELS;
    if (is_owned(lane * PIXELS, STRIP_WIDTH, SEAM, index, count)) return lane;
    return lane < WARP / 2 ? lane - TO_NEXT_STRIP : lane + TO_NEXT_STRIP;
  }
};

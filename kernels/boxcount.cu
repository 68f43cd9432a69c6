// Box counting. `box_pack_*` reads the bytes once, counts the boxes of side 1 and 2, and leaves
// those of side 2 as bits. `box_coarsen` makes each further level from the bits of the one before.
// Threads count in registers, and a block adds to each total once.

#include "boxcount_abi.h"
#include "common.cuh"

namespace {

constexpr int WORD_BITS = 32;

__device__ __forceinline__ size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }

// Takes the fastest coordinate off a flat index.
__device__ __forceinline__ unsigned peel(unsigned &index, unsigned extent) {
  const unsigned rest = index / extent, coordinate = index - rest * extent;
  index = rest;
  return coordinate;
}

// Called by whole blocks, which it also synchronises.
__device__ __forceinline__ void add_to_total(uint64_t *total, unsigned long long count) {
  __shared__ unsigned long long of_warp[BOX_THREADS / WARP];
  count = warp_sum(count);
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = count;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < BOX_THREADS / WARP; warp++) count += of_warp[warp];
    if (count) atomicAdd(reinterpret_cast<unsigned long long *>(total), count);
  }
  __syncthreads();
}

// ORs each two neighbouring bits into one.
__device__ __forceinline__ unsigned halve(unsigned bits) {
  bits = (bits | bits >> 1) & 0x55555555;
  bits = (bits | bits >> 1) & 0x33333333;
  bits = (bits | bits >> 2) & 0x0f0f0f0f;
  bits = (bits | bits >> 4) & 0x00ff00ff;
  return (bits | bits >> 8) & 0x0000ffff;
}

// A bit for each of 16 bytes.
__device__ __forceinline__ unsigned nonzero_bits(uint4 chunk) {
  const unsigned words[] = {chunk.w, chunk.z, chunk.y, chunk.x};
  unsigned bits = 0;
#pragma unroll
  for (unsigned word : words) {
    const unsigned flags = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    // The product gathers the four flags in its top four bits.
    bits = __funnelshift_l(flags * 0x00204081, bits, 4);
  }
  return bits;
}

// The same for a chunk that may stick out of the grid.
__device__ __noinline__ unsigned nonzero_bits_within(const uint8_t *chunk, const uint8_t *begin,
                                                     const uint8_t *end) {
  unsigned bits = 0;
  for (int i = 0; i < BOX_CHUNK; i++) {
    if (begin <= chunk + i && chunk + i < end && chunk[i]) bits |= 1 << i;
  }
  return bits;
}

// How much of an extent lies at or after `at`, up to `most`. Negative past the end.
__device__ __forceinline__ int left_of(size_t extent, size_t at, int most) {
  const int64_t left = extent - at;
  return left < most ? int(left) : most;
}

// A thread takes one chunk of x in eight rows: 8 along y, 4 x 2 along y and z, or 2 x 2 x 2. It
// loads them all, turns each into 16 bits, and ORs those into a byte for each row of level 1.
//
// SKEWED rows do not start on a 16-byte boundary. Their loads are still aligned: a thread gets the
// bits that it lacks from the next lane. So a row has one more chunk, and warps overlap by a lane.
template <int RANK, bool SKEWED>
__device__ __forceinline__ void pack(const BoxPack &job) {
  constexpr int ROWS_PER_BOX = 1 << (RANK - 1), BOXES = BOX_PACK_ROWS / ROWS_PER_BOX;
  constexpr int LANES = WARP - SKEWED;
  const size_t width = job.extents[0], height = job.extents[1];
  const size_t depth = RANK > 2 ? job.extents[2] : 1, frames = RANK > 3 ? job.extents[3] : 1;
  const size_t plane = width * height, frame = plane * depth;
  const uint8_t *const end = job.grid + frame * frames;
  const unsigned pitch = job.chunks - SKEWED, lane = threadIdx.x % WARP;
  const unsigned warp = (blockIdx.x * BOX_THREADS + threadIdx.x) / WARP;
  const unsigned stride = gridDim.x * (BOX_THREADS / WARP) * LANES;

  follow_stream();
  unsigned voxels = 0, boxes = 0;
  for (unsigned first = warp * LANES; first < job.items; first += stride) {
    unsigned index = first + lane;
    const bool live = index < job.items;
    const unsigned chunk = peel(index, job.chunks);
    const unsigned box_y = (RANK > 2 ? peel(index, job.bands) : index) * BOXES;
    const unsigned box_plane = RANK > 2 ? index : 0;
    const unsigned box_z = RANK > 3 ? peel(index, unsigned(ceil_div(depth, 2))) : box_plane;
    const unsigned box_t = RANK > 3 ? index : 0;
    const size_t x = size_t(chunk) * BOX_CHUNK;
    const int left_x = left_of(width, x, BOX_CHUNK);
    const int left_y = live ? left_of(height, size_t(box_y) * 2, 2 * BOXES) : 0;
    const bool two_planes = box_z < depth / 2, two_frames = box_t < frames / 2;
    const uint8_t *const corner =
        job.grid + 2 * (box_t * frame + box_z * plane + box_y * width) + x;

    const uint8_t *start[BOX_PACK_ROWS];
    bool present[BOX_PACK_ROWS];
#pragma unroll
    for (int row = 0; row < BOX_PACK_ROWS; row++) {
      const int dy = row / ROWS_PER_BOX * 2 + row % 2;
      const int dz = row % ROWS_PER_BOX / 2 % 2, dt = row % ROWS_PER_BOX / 4;
      start[row] = corner + (dt * frame + dz * plane + dy * width);
      present[row] = dy < left_y && (!dz || two_planes) && (!dt || two_frames);
    }
    const auto skew = [&](int row) {
      return SKEWED ? unsigned(uintptr_t(start[row]) % BOX_CHUNK) : 0;
    };

    const uint8_t *const last =
        corner + two_frames * frame + two_planes * plane + (left_y - 1) * width;
    unsigned bits[BOX_PACK_ROWS];
    if (SKEWED && (corner < job.grid + BOX_CHUNK || last + BOX_CHUNK > end)) {
#pragma unroll
      for (int row = 0; row < BOX_PACK_ROWS; row++) {
        bits[row] = present[row] ? nonzero_bits_within(start[row] - skew(row), job.grid, end) : 0;
      }
    } else {
      uint4 loaded[BOX_PACK_ROWS] = {};
#pragma unroll
      for (int row = 0; row < BOX_PACK_ROWS; row++) {
        if (present[row] && (SKEWED || left_x > 0)) {
          loaded[row] = __ldcs(reinterpret_cast<const uint4 *>(start[row] - skew(row)));
        }
      }
#pragma unroll
      for (int row = 0; row < BOX_PACK_ROWS; row++) bits[row] = nonzero_bits(loaded[row]);
    }
    if (SKEWED) {
      const unsigned own = lane < LANES && left_x > 0 ? (1u << left_x) - 1 : 0;
#pragma unroll
      for (int row = 0; row < BOX_PACK_ROWS; row++) {
        const unsigned next = __shfl_down_sync(ALL_LANES, bits[row], 1);
        bits[row] = (bits[row] + (next << BOX_CHUNK)) >> skew(row) & own;
      }
    }

    uint8_t *const packed = reinterpret_cast<uint8_t *>(job.bits) +
                            (box_plane * ceil_div(height, 2) + box_y) * pitch + chunk;
#pragma unroll
    for (int box = 0; box < BOXES; box++) {
      unsigned merged = 0;
#pragma unroll
      for (int row = box * ROWS_PER_BOX; row < (box + 1) * ROWS_PER_BOX; row++) {
        voxels += __popc(bits[row]);
        merged |= bits[row];
      }
      merged = halve(merged);
      boxes += __popc(merged);
      if (lane < LANES && chunk < pitch && 2 * box < left_y) packed[size_t(box) * pitch] = merged;
    }
  }
  add_to_total(job.counts, voxels);
  add_to_total(job.counts + 1, boxes);
}

}  // namespace

#define PACK_KERNEL(name, rank, skewed)                                            \
  extern "C" __global__ void __launch_bounds__(BOX_THREADS, 3) name(BoxPack job) { \
    pack<rank, skewed>(job);                                                       \
  }

PACK_KERNEL(box_pack_2d, 2, false)
PACK_KERNEL(box_pack_3d, 3, false)
PACK_KERNEL(box_pack_4d, 4, false)
PACK_KERNEL(box_pack_skewed_2d, 2, true)
PACK_KERNEL(box_pack_skewed_3d, 3, true)
PACK_KERNEL(box_pack_skewed_4d, 4, true)

// A thread makes one word, from two words in each of up to eight rows.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_coarsen(BoxCoarsen job) {
  follow_stream();
  uint32_t *from = job.from, *to = job.to;
  unsigned words = ceil_div(job.extents[0], WORD_BITS);
  unsigned height = job.extents[1], depth = job.extents[2], frames = job.extents[3];
  for (unsigned level = 0; level < job.levels; level++) {
    const unsigned new_words = ceil_div(words, 2), new_height = ceil_div(height, 2);
    const unsigned new_depth = ceil_div(depth, 2), new_frames = ceil_div(frames, 2);
    const unsigned items = new_words * new_height * new_depth * new_frames;
    unsigned boxes = 0;
    for (unsigned item = blockIdx.x * BOX_THREADS + threadIdx.x; item < items;
         item += gridDim.x * BOX_THREADS) {
      unsigned index = item;
      const unsigned x = 2 * peel(index, new_words), y = 2 * peel(index, new_height);
      const unsigned z = 2 * peel(index, new_depth), t = 2 * index;
      const uint32_t *const corner = from + ((t * depth + z) * height + y) * words + x;
      unsigned lower = 0, upper = 0;
#pragma unroll
      for (int row = 0; row < 8; row++) {
        const int dy = row % 2, dz = row / 2 % 2, dt = row / 4;
        const bool inside = y + dy < height && z + dz < depth && t + dt < frames;
        const unsigned offset = ((dt * depth + dz) * height + dy) * words;
        lower |= inside ? corner[offset] : 0;
        upper |= inside && x + 1 < words ? corner[offset + 1] : 0;
      }
      const unsigned bits = halve(lower) | halve(upper) << WORD_BITS / 2;
      to[item] = bits;
      boxes += __popc(bits);
    }
    add_to_total(job.counts + level, boxes);
    uint32_t *const spent = from;
    from = to, to = spent;
    words = new_words, height = new_height, depth = new_depth, frames = new_frames;
  }
}

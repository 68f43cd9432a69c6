// Box counting. `box_pack_*` reads the bytes once, counts the boxes of side 1 and 2, and leaves
// those of side 2 as bits. `box_coarsen` makes each further level from the bits of the one before.
// Threads count in registers, and a block adds to each total once.

#include "boxcount_abi.h"
#include "common.cuh"

namespace {

constexpr int WORD_BITS = 32;
constexpr int CHUNKS_PER_WORD = 2 * WORD_BITS / BOX_CHUNK;

__device__ __forceinline__ size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }

// Takes the fastest coordinate off a flat index.
__device__ __forceinline__ size_t peel(size_t &index, size_t extent) {
  const size_t rest = index / extent, coordinate = index - rest * extent;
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

// The same for a chunk that sticks out of the grid. One before the start has a wrapped offset.
__device__ __noinline__ unsigned nonzero_bits_at_edge(const uint8_t *grid, size_t size,
                                                      size_t offset) {
  unsigned bits = 0;
  for (int i = 0; i < BOX_CHUNK; i++) bits |= (offset + i < size && grid[offset + i]) << i;
  return bits;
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
  const size_t size = width * height * depth * frames;
  const size_t whole_chunks_end = size < BOX_CHUNK ? 0 : size - BOX_CHUNK + 1;
  const size_t pitch = ceil_div(width, 2 * WORD_BITS) * CHUNKS_PER_WORD;
  const size_t chunks = pitch + SKEWED, bands = ceil_div(height, 2 * BOXES);
  const size_t items = chunks * bands * ceil_div(depth, 2) * ceil_div(frames, 2);
  const int lane = threadIdx.x % WARP;
  const size_t warp = (size_t(blockIdx.x) * BOX_THREADS + threadIdx.x) / WARP;
  const size_t stride = size_t(gridDim.x) * (BOX_THREADS / WARP) * LANES;

  follow_stream();
  unsigned long long voxels = 0, boxes = 0;
  for (size_t first = warp * LANES; first < items; first += stride) {
    // Past the last item, the slowest coordinate is outside the grid.
    size_t index = first + lane;
    const size_t chunk = peel(index, chunks), x = chunk * BOX_CHUNK;
    const size_t y = (RANK > 2 ? peel(index, bands) : index) * 2 * BOXES;
    const size_t z = (RANK > 3 ? peel(index, ceil_div(depth, 2)) : RANK > 2 ? index : 0) * 2;
    const size_t t = RANK > 3 ? index * 2 : 0;
    const size_t corner = ((t * depth + z) * height + y) * width + x;
    const auto left = [](size_t at, size_t extent) {
      return at >= extent + BOX_CHUNK   ? -BOX_CHUNK
             : at + BOX_CHUNK <= extent ? BOX_CHUNK
                                        : int(extent - at);
    };
    const int left_x = left(x, width), left_y = left(y, height);
    const int left_z = left(z, depth), left_t = left(t, frames);

    uint4 loaded[BOX_PACK_ROWS];
    size_t offset[BOX_PACK_ROWS];
    int skew[BOX_PACK_ROWS];
    unsigned at_edge = 0;
#pragma unroll
    for (int row = 0; row < BOX_PACK_ROWS; row++) {
      const int dy = row / ROWS_PER_BOX * 2 + row % 2;
      const int dz = row % ROWS_PER_BOX / 2 % 2, dt = row % ROWS_PER_BOX / 4;
      offset[row] = corner + ((dt * depth + dz) * height + dy) * width;
      skew[row] = SKEWED ? (uintptr_t(job.grid) + offset[row]) % BOX_CHUNK : 0;
      offset[row] -= skew[row];
      const bool wanted = -skew[row] < left_x && dy < left_y && dz < left_z && dt < left_t;
      const bool whole = !SKEWED || offset[row] < whole_chunks_end;
      loaded[row] = make_uint4(0, 0, 0, 0);
      if (wanted && whole) {
        loaded[row] = __ldcs(reinterpret_cast<const uint4 *>(job.grid + offset[row]));
      }
      at_edge |= (wanted && !whole) << row;
    }

    unsigned bits[BOX_PACK_ROWS];
#pragma unroll
    for (int row = 0; row < BOX_PACK_ROWS; row++) bits[row] = nonzero_bits(loaded[row]);
    if (SKEWED) {
      if (at_edge) {
#pragma unroll
        for (int row = 0; row < BOX_PACK_ROWS; row++) {
          if (at_edge >> row & 1) bits[row] = nonzero_bits_at_edge(job.grid, size, offset[row]);
        }
      }
      const unsigned own = lane < LANES && left_x > 0 ? (1u << left_x) - 1 : 0;
#pragma unroll
      for (int row = 0; row < BOX_PACK_ROWS; row++) {
        const unsigned next = __shfl_down_sync(ALL_LANES, bits[row], 1);
        bits[row] = (bits[row] | next << BOX_CHUNK) >> skew[row] & own;
      }
    }

    const size_t first_row = (t / 2 * ceil_div(depth, 2) + z / 2) * ceil_div(height, 2) + y / 2;
    uint8_t *const packed = reinterpret_cast<uint8_t *>(job.bits) + first_row * pitch + chunk;
    const bool stores = lane < LANES && chunk < pitch && left_z > 0 && left_t > 0;
    unsigned new_voxels = 0, new_boxes = 0;
#pragma unroll
    for (int box = 0; box < BOXES; box++) {
      unsigned merged = 0;
#pragma unroll
      for (int row = box * ROWS_PER_BOX; row < (box + 1) * ROWS_PER_BOX; row++) {
        new_voxels += __popc(bits[row]);
        merged |= bits[row];
      }
      merged = halve(merged);
      new_boxes += __popc(merged);
      if (stores && 2 * box < left_y) packed[box * pitch] = merged;
    }
    voxels += new_voxels;
    boxes += new_boxes;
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
PACK_KERNEL(box_pack_2d_skewed, 2, true)
PACK_KERNEL(box_pack_3d_skewed, 3, true)
PACK_KERNEL(box_pack_4d_skewed, 4, true)

// A thread makes one word, from two words in each of up to eight rows.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_coarsen(BoxCoarsen job) {
  follow_stream();
  uint32_t *from = job.from, *to = job.to;
  size_t words = ceil_div(job.extents[0], WORD_BITS);
  size_t height = job.extents[1], depth = job.extents[2], frames = job.extents[3];
  for (size_t level = 0; level < job.levels; level++) {
    const size_t new_words = ceil_div(words, 2), new_height = ceil_div(height, 2);
    const size_t new_depth = ceil_div(depth, 2), new_frames = ceil_div(frames, 2);
    const size_t items = new_words * new_height * new_depth * new_frames;
    unsigned long long boxes = 0;
    for (size_t item = size_t(blockIdx.x) * BOX_THREADS + threadIdx.x; item < items;
         item += size_t(gridDim.x) * BOX_THREADS) {
      size_t index = item;
      const size_t x = 2 * peel(index, new_words), y = 2 * peel(index, new_height);
      const size_t z = 2 * peel(index, new_depth), t = 2 * index;
      const uint32_t *const corner = from + ((t * depth + z) * height + y) * words + x;
      unsigned lower = 0, upper = 0;
#pragma unroll
      for (int row = 0; row < 8; row++) {
        const int dy = row % 2, dz = row / 2 % 2, dt = row / 4;
        const bool inside = y + dy < height && z + dz < depth && t + dt < frames;
        const size_t offset = ((dt * depth + dz) * height + dy) * words;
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

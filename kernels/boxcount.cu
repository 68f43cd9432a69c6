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

// Boxes of any side: see src/boxcount/boxes.rs. In these kernels a thread takes a word at a time.

namespace {

__device__ __forceinline__ unsigned first_item() { return blockIdx.x * BOX_THREADS + threadIdx.x; }
__device__ __forceinline__ unsigned all_threads() { return gridDim.x * BOX_THREADS; }

__device__ __forceinline__ unsigned box_of(unsigned at, BoxCut cut) {
  return (at + unsigned(cut.shift)) / unsigned(cut.side);
}

}  // namespace

// Loads are aligned, so the 32 bytes of a word lie in two chunks or in three.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_bits(BoxBits job) {
  const size_t width = job.extents[0];
  const unsigned words = ceil_div(width, WORD_BITS);
  const uint8_t *const end = job.grid + job.rows * width;
  unsigned bounds[8] = {};
  follow_stream();
  for (unsigned item = first_item(); item < job.rows * words; item += all_threads()) {
    unsigned row = item;
    const unsigned x = peel(row, words) * WORD_BITS;
    const uint8_t *const start = job.grid + row * width + x;
    const int skew = uintptr_t(start) % BOX_CHUNK, length = left_of(width, x, WORD_BITS);
    uint64_t flags = 0;
#pragma unroll
    for (int at = 0; at < WORD_BITS + BOX_CHUNK; at += BOX_CHUNK) {
      if (at >= skew + length) continue;
      const uint8_t *const chunk = start - skew + at;
      const bool is_inside = job.grid <= chunk && chunk + BOX_CHUNK <= end;
      flags |= uint64_t(is_inside ? nonzero_bits(__ldg(reinterpret_cast<const uint4 *>(chunk)))
                                  : nonzero_bits_within(chunk, job.grid, end))
               << at;
    }
    const unsigned bits = unsigned(flags >> skew) & ~0u >> (WORD_BITS - length);
    job.bits[job.first_row * words + item] = bits;
    if (!bits || !job.bounds) continue;
    row += job.first_row;
    const unsigned y = peel(row, job.extents[1]), z = peel(row, job.extents[2]);
    const unsigned first[] = {x + __ffs(bits) - 1, y, z, row};
    const unsigned last[] = {x + WORD_BITS - 1 - __clz(bits), y, z, row};
#pragma unroll
    for (int axis = 0; axis < 4; axis++) {
      bounds[axis] = max(bounds[axis], ~first[axis]);
      bounds[4 + axis] = max(bounds[4 + axis], last[axis] + 1);
    }
  }
  if (job.bounds) raise_to<BOX_THREADS>(job.bounds, bounds);
}

// A thread goes down a column of words, which gives it their neighbours along y for nothing.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_outline(BoxOutline job) {
  const unsigned words = ceil_div(job.extents[0], WORD_BITS), height = job.extents[1];
  const unsigned depth = job.extents[2], frames = job.extents[3];
  const unsigned bands = ceil_div(height, BOX_COLUMN_ROWS);
  // Along an axis that the grid lacks, a word is its own neighbour.
  const int plane = job.rank > 2 ? words * height : 0, frame = job.rank > 3 ? plane * depth : 0;
  follow_stream();
  for (unsigned item = first_item(); item < words * bands * depth * frames; item += all_threads()) {
    unsigned index = item;
    const unsigned x = peel(index, words), y = peel(index, bands) * BOX_COLUMN_ROWS;
    const unsigned start = (index * height + y) * words + x, z = peel(index, depth), t = index;
    const bool is_face =
        (plane && (z == 0 || z + 1 == depth)) || (frame && (t == 0 || t + 1 == frames));
    unsigned own[BOX_COLUMN_ROWS + 2], inner[BOX_COLUMN_ROWS];
#pragma unroll
    for (unsigned row = 0; row < BOX_COLUMN_ROWS + 2; row++) {
      own[row] = y + row - 1 < height ? job.from[start + (row - 1) * words] : 0;
    }
#pragma unroll
    for (unsigned row = 0; row < BOX_COLUMN_ROWS; row++) {
      const unsigned bits = own[row + 1];
      inner[row] = is_face ? 0 : own[row] & bits & own[row + 2];
      if (!inner[row]) continue;
      const uint32_t *const word = job.from + start + row * words;
      const unsigned before = x > 0 ? word[-1] : 0, after = x + 1 < words ? word[1] : 0;
      inner[row] &= __funnelshift_l(before, bits, 1) & __funnelshift_r(bits, after, 1);
      inner[row] &= word[-plane] & word[plane] & word[-frame] & word[frame];
    }
#pragma unroll
    for (unsigned row = 0; row < BOX_COLUMN_ROWS; row++) {
      if (y + row < height) job.to[start + row * words] = own[row + 1] & ~inner[row];
    }
  }
}

// What box_pack is to bytes. A thread makes one word, from three in each of up to eight rows.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_crop(BoxCrop job) {
  const unsigned words = ceil_div(job.extents[0], WORD_BITS), skew = job.corner[0] % WORD_BITS;
  const unsigned height = job.extents[1], depth = job.extents[2], frames = job.extents[3];
  const unsigned new_words = ceil_div(job.boxes[0], WORD_BITS);
  const unsigned items = new_words * job.boxes[1] * job.boxes[2] * job.boxes[3];
  unsigned long long voxels = 0, boxes = 0;
  follow_stream();
  for (unsigned item = first_item(); item < items; item += all_threads()) {
    unsigned index = item;
    const unsigned x = job.corner[0] / WORD_BITS + 2 * peel(index, new_words);
    const unsigned y = job.corner[1] + 2 * peel(index, job.boxes[1]);
    const unsigned z = job.corner[2] + 2 * peel(index, job.boxes[2]), t = job.corner[3] + 2 * index;
    const uint32_t *const corner = job.from + ((t * depth + z) * height + y) * words + x;
    unsigned lower = 0, upper = 0, set = 0;
#pragma unroll
    for (int row = 0; row < 8; row++) {
      const int dy = row % 2, dz = row / 2 % 2, dt = row / 4;
      const bool inside = y + dy < height && z + dz < depth && t + dt < frames;
      const unsigned offset = ((dt * depth + dz) * height + dy) * words;
      const auto word = [&](unsigned at) {
        return inside && x + at < words ? corner[offset + at] : 0;
      };
      const unsigned middle = word(1), first = __funnelshift_r(word(0), middle, skew);
      const unsigned second = __funnelshift_r(middle, word(2), skew);
      lower |= first, upper |= second;
      set += __popc(first) + __popc(second);
    }
    const unsigned bits = halve(lower) | halve(upper) << WORD_BITS / 2;
    job.to[item] = bits;
    voxels += set, boxes += __popc(bits);
  }
  add_to_total(job.counts, voxels);
  add_to_total(job.counts + 1, boxes);
}

// Threads share out the source, not the boxes, so that a few large boxes keep them all busy.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_merge(BoxMerge job) {
  const unsigned words = ceil_div(job.extents[0], WORD_BITS), height = job.extents[1];
  const unsigned bands = ceil_div(height, BOX_COLUMN_ROWS), side = job.y.side;
  const unsigned items = words * bands * job.extents[2] * job.extents[3];
  follow_stream();
  for (unsigned item = first_item(); item < items; item += all_threads()) {
    unsigned index = item;
    const unsigned x = peel(index, words), y = peel(index, bands) * BOX_COLUMN_ROWS;
    const uint32_t *const from = job.from + (index * height + y) * words + x;
    const unsigned z = peel(index, job.extents[2]), box_y = box_of(y, job.y);
    const size_t plane = box_of(index, job.t) * job.boxes[2] + box_of(z, job.z);
    uint32_t *to = job.to + (plane * job.boxes[1] + box_y) * words + x;
    unsigned rows[BOX_COLUMN_ROWS];
#pragma unroll
    for (unsigned row = 0; row < BOX_COLUMN_ROWS; row++) {
      rows[row] = y + row < height ? from[row * words] : 0;
    }
    unsigned merged = 0, within = y + unsigned(job.y.shift) - box_y * side;
#pragma unroll
    for (unsigned row = 0; row < BOX_COLUMN_ROWS; row++) {
      merged |= rows[row];
      if (++within < side && row + 1 < BOX_COLUMN_ROWS) continue;
      if (merged) atomicOr(to, merged);
      merged = within = 0, to += words;
    }
  }
}

// A box that spans several words is counted in the first where it holds a bit.
extern "C" __global__ void __launch_bounds__(BOX_THREADS) box_tally(BoxTally job) {
  const unsigned side = job.cut.side;
  unsigned long long boxes = 0;
  follow_stream();
  for (unsigned item = first_item(); item < job.items; item += all_threads()) {
    const unsigned bits = job.bits[item];
    if (!bits) continue;
    const unsigned x = item % job.words * WORD_BITS;
    const unsigned within = (x + unsigned(job.cut.shift)) % side, rest = side - 1 - within;
    const unsigned lasts = (rest < WORD_BITS ? job.multiples << rest : 0) | 1u << (WORD_BITS - 1);
    // Adding ones to a box's other bits carries into its last exactly if any of them is set.
    const unsigned occupied = (((bits & ~lasts) + ~lasts) | bits) & lasts;
    boxes += __popc(occupied);
    if (!(occupied & lasts & -lasts)) continue;
    const uint32_t *earlier = job.bits + item;
    for (int left = min(within, x); left > 0; left -= WORD_BITS) {
      if (*--earlier >> max(WORD_BITS - left, 0)) {
        boxes--;
        break;
      }
    }
  }
  add_to_total(job.count, boxes);
}

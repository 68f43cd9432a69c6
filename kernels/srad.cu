// The whole SRAD job: an import, one pass an iteration between two working images, and an export.
// Working images have padded rows, so the caller's width and alignment do not slow the iterations.
//
// A warp loads a whole tile at once and walks down it, with a quad of each row in each lane. Its
// outer two lanes only feed their neighbours. What flows into a pixel from the north and the west
// is set by its own coefficient, so each flow is worked out once, and handed up a row or across a
// lane.
//
// Each pass also sums the region's moments. The last block to finish adds the blocks' sums in a
// fixed order, and leaves the speckle scale for the next pass.
//
// WIDE is `Mapping::is_wide`. A MASKED working image has NaN outside its mask.

#include <type_traits>

#include "common.cuh"
#include "srad_abi.h"
#include "srad_device.cuh"
#include "srad_quad.cuh"

using namespace recore_srad_device;

namespace {

constexpr int WARPS = THREADS / WARP;
static_assert(STRIP_WIDTH == (WARP - 2) * QUAD);

struct Tile {
  int left, top, bottom;
};

// Each warp has one tile. Those past the last have none.
template <typename Visit>
__device__ __forceinline__ void with_own_tile(const Layout &layout, bool backwards, Visit visit) {
  const unsigned warp = blockIdx.x * WARPS + threadIdx.x / WARP;
  if (warp >= layout.tiles) return;
  const unsigned tile = backwards ? layout.tiles - 1 - warp : warp;
  const unsigned top = tile / layout.strips * layout.tile_rows;
  visit(Tile{int(tile % layout.strips * STRIP_WIDTH), int(top),
             int(min(top + layout.tile_rows, layout.height))});
}

__device__ __forceinline__ bool within(int value, unsigned first, unsigned count) {
  return unsigned(value) - first < count;
}

__device__ __forceinline__ bool within(int x, int y, const Area &area) {
  return within(x, area.x, area.width) && within(y, area.y, area.height);
}

// Sums of deviations from a pivot, and of their squares.
struct Moments {
  double sum, squares;

  __device__ void operator+=(Moments other) { sum += other.sum, squares += other.squares; }
};

// In the block's first thread. The block must synchronise between two calls.
__device__ __forceinline__ Moments block_sum(Moments own) {
  const Moments of_warp = {warp_sum(own.sum), warp_sum(own.squares)};
  __shared__ Moments of_warps[WARPS];
  if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = of_warp;
  __syncthreads();
  Moments total = {0, 0};
  if (threadIdx.x == 0) {
    for (const Moments &part : of_warps) total += part;
  }
  return total;
}

__device__ __forceinline__ unsigned long long *masked_area(const Pass &pass) {
  return reinterpret_cast<unsigned long long *>(&pass.state->masked_area);
}

// A difference to a pixel outside the mask is 0, as one past the image's edge is.
template <bool MASKED>
__device__ __forceinline__ float kept(float difference) {
  return MASKED && difference != difference ? 0.0f : difference;
}

// Turns the moments of all threads into the region's statistics. True in the one thread that does.
template <bool MASKED = false>
__device__ __forceinline__ bool publish_statistics(const Pass &pass, Moments own, float pivot) {
  double2 *const of_blocks = reinterpret_cast<double2 *>(pass.moments);
  Moments total = block_sum(own);
  if (threadIdx.x == 0) of_blocks[blockIdx.x] = make_double2(total.sum, total.squares);
  if (!last_block_to_arrive(&pass.state->blocks_done, gridDim.x)) return false;

  total = {0, 0};
  constexpr int IN_FLIGHT = 8;
  for (unsigned first = threadIdx.x; first < gridDim.x; first += IN_FLIGHT * THREADS) {
    double2 parts[IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      if (first + i * THREADS < gridDim.x) parts[i] = __ldcg(of_blocks + first + i * THREADS);
    }
#pragma unroll
    for (const double2 &part : parts) total += {part.x, part.y};
  }
  total = block_sum(total);
  if (threadIdx.x != 0) return false;

  const double area = MASKED ? fmax(double(__ldcg(masked_area(pass))), 1.0)
                             : double(pass.layout.region.width) * pass.layout.region.height;
  const double shift = total.sum / area, variance = total.squares / area - shift * shift;
  const double mean = pivot + shift;
  pass.state->mean = float(mean);
  pass.state->q0sqr = mean > 0 ? float(fmin(variance / (mean * mean), area)) : 0.0f;
  return true;
}

// What flows into a quad of pixels from two of their sides.
struct Flows {
  Quad north, west;
};

// Called by whole warps. `joined[i]` says whether pixel i and its west neighbour are both in the
// image. Nothing flows where they are not, so the padding, which is never set, does no harm.
template <bool WIDE, bool MASKED>
__device__ __forceinline__ Flows flows_into(Quad above, Quad row, Quad below,
                                            const bool (&joined)[QUAD], Speckle speckle) {
  const float beside[] = {__shfl_up_sync(ALL_LANES, row.at[QUAD - 1], 1), row.at[0], row.at[1],
                          row.at[2]};
  float west[QUAD + 1];
#pragma unroll
  for (int i = 0; i < QUAD; i++) west[i] = joined[i] ? kept<MASKED>(beside[i] - row.at[i]) : 0.0f;
  west[QUAD] = __shfl_down_sync(ALL_LANES, west[0], 1);
  Flows flows;
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    // North is written as minus the row above's south, which the compiler has at hand.
    const float pixel = row.at[i];
    const Differences to = {-west[i + 1], west[i], -kept<MASKED>(pixel - above.at[i]),
                            kept<MASKED>(below.at[i] - pixel)};
    const float coefficient =
        WIDE ? coefficient_at_any_scale(pixel, to, speckle) : coefficient_of(pixel, to, speckle);
    flows.north.at[i] = coefficient * to.north;
    flows.west.at[i] = coefficient * to.west;
  }
  return flows;
}

// Called by whole warps. A pixel loses what flows into its east and south neighbours.
__device__ __forceinline__ Quad after_flows(Quad row, const Flows &into, const Flows &below,
                                            float rate) {
  const Quad &west = into.west;
  const float east[] = {west.at[1], west.at[2], west.at[3],
                        __shfl_down_sync(ALL_LANES, west.at[0], 1)};
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    row.at[i] += rate * ((into.north.at[i] - below.north.at[i]) + (west.at[i] - east[i]));
  }
  return row;
}

// Calls `visit(x, y, value)` for this thread's share of `image`, with a warp on consecutive floats.
template <typename Visit>
__device__ __forceinline__ void for_each_pixel(const Layout &layout, const float *image,
                                               size_t pitch, Visit visit) {
  with_own_tile(layout, false, [&](Tile tile) {
    const int left = tile.left + threadIdx.x % WARP;
    const int right = min(tile.left + STRIP_WIDTH, int(layout.width));
    for (int top = tile.top; top < tile.bottom; top += SHORT_TILE) {
      // Loads past the tile are moved inside it, so that all can be issued without a branch.
      float values[SHORT_TILE][QUAD];
#pragma unroll
      for (int i = 0; i < SHORT_TILE; i++) {
        const float *const row = image + min(top + i, tile.bottom - 1) * pitch;
#pragma unroll
        for (int j = 0; j < QUAD; j++) values[i][j] = row[min(left + j * WARP, right - 1)];
      }
#pragma unroll
      for (int i = 0; i < SHORT_TILE; i++) {
#pragma unroll
        for (int j = 0; j < QUAD; j++) {
          const int x = left + j * WARP, y = top + i;
          if (x < right && y < tile.bottom) visit(x, y, values[i][j]);
        }
      }
    }
  });
}

// One iteration of one tile. Returns this lane's share of the new moments.
template <int ROWS, bool WIDE, bool MASKED>
__device__ __forceinline__ Moments step_tile(const Pass &pass, Tile tile, Speckle speckle,
                                             float pivot) {
  const Layout &layout = pass.layout;
  const int lane = threadIdx.x % WARP, x = tile.left + (lane - 1) * QUAD;
  const bool in_image = within(x, 0, layout.width), writes = in_image && within(lane, 1, WARP - 2);
  bool joined[QUAD];
#pragma unroll
  for (int i = 0; i < QUAD; i++) joined[i] = within(x + i, 1, layout.width - 1);
  // Lanes and rows outside the image load from inside it. Nothing flows into a repeated row.
  const float *const column = pass.from + (in_image ? x : tile.left);
  const auto load_row = [&](int y) {
    return load_quad(column + size_t(min(unsigned(y), layout.height - 1)) * layout.pitch);
  };

  const Quad above = load_row(max(tile.top - 1, 0));
  Quad row = load_row(tile.top), below = load_row(tile.top + 1), ahead[ROWS];
#pragma unroll
  for (int i = 0; i < ROWS; i++) ahead[i] = load_row(tile.top + 2 + i);

  const float rate = 0.25f * pass.lambda;
  Flows flows = flows_into<WIDE, MASKED>(above, row, below, joined, speckle);
  // About the last mean, single precision is enough for the few values of a tile, if they fit it.
  using Sum = std::conditional_t<WIDE, double, float>;
  Sum sums[QUAD] = {}, squares[QUAD] = {};
#pragma unroll
  for (int i = 0; i < ROWS; i++) {
    const int y = tile.top + i;
    const Flows flows_below = flows_into<WIDE, MASKED>(row, below, ahead[i], joined, speckle);
    const Quad result = after_flows(row, flows, flows_below, rate);
    if (writes && y < tile.bottom) {
      store_quad(pass.to + size_t(unsigned(y)) * layout.pitch + x, result);
    }
    if (within(y, layout.region.y, layout.region.height)) {
#pragma unroll
      for (int j = 0; j < QUAD; j++) {
        const Sum deviation = kept<MASKED>(result.at[j] - pivot);
        sums[j] += deviation;
        squares[j] += deviation * deviation;
      }
    }
    row = below, below = ahead[i], flows = flows_below;
  }

  Sum sum = 0, square = 0;
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    if (writes && within(x + i, layout.region.x, layout.region.width)) {
      sum += sums[i];
      square += squares[i];
    }
  }
  return {sum, square};
}

template <int ROWS, bool WIDE, bool MASKED = false>
__device__ __forceinline__ void step(const Pass &pass) {
  follow_stream();
  const float pivot = pass.state->mean;
  const Speckle speckle = speckle_of(MASKED && pass.q0sqr > 0 ? pass.q0sqr : pass.state->q0sqr);
  Moments moments = {0, 0};
  with_own_tile(pass.layout, pass.backwards, [&](Tile tile) {
    moments = step_tile<ROWS, WIDE, MASKED>(pass, tile, speckle, pivot);
  });
  publish_statistics<MASKED>(pass, moments, pivot);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_import(const Pass pass) {
  follow_stream();
  const Layout &layout = pass.layout;
  const Mapping &mapping = pass.mapping;
  State &state = *pass.state;
  auto *const first_of_all = reinterpret_cast<unsigned long long *>(&state.first_refused);
  unsigned long long first_refused = 0;
  float largest = 0, least = INFINITY;
  Moments moments = {0, 0};  // With no mean yet to pivot on, these need double precision.
  for_each_pixel(layout, pass.from, layout.width, [&](int x, int y, float pixel) {
    if (!(pixel >= 0 && pixel <= pass.pixel_limit)) {
      first_refused = max(first_refused, ~(1ull * y * layout.width + x));
    }
    if (pixel > largest) largest = pixel;
    if (pixel > 0 && pixel < least) least = pixel;
    const float value =
        mapping.log_scale == 0 ? pixel * mapping.gain : expf(pixel / mapping.log_scale);
    pass.to[size_t(y) * layout.pitch + x] = value;
    if (within(x, y, layout.region)) moments += {value, double(value) * value};
  });

  if (first_refused != 0) atomicMax(first_of_all, first_refused);
  largest = warp_max(largest), least = -warp_max(-least);
  if (threadIdx.x % WARP == 0) {
    // Positive floats sort as their bits do. Few warps find a new extreme, so most only read.
    const unsigned top = __float_as_uint(largest), bottom = ~__float_as_uint(least);
    if (top > __ldcg(&state.largest)) atomicMax(&state.largest, top);
    if (bottom > __ldcg(&state.least)) atomicMax(&state.least, bottom);
  }
  if (publish_statistics(pass, moments, 0)) {
    first_refused = __ldcg(first_of_all);
    if (first_refused != 0) state.refused_pixel = pass.from[~first_refused];
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_find_peak(const PeakSearch search) {
  follow_stream();
  const Layout &layout = search.layout;
  unsigned long long first = 0;
  float runner_up = 0;
  for_each_pixel(layout, search.pixels, layout.width, [&](int x, int y, float pixel) {
    if (pixel < search.largest) {
      if (pixel > runner_up) runner_up = pixel;
    } else if (within(x, y, search.area)) {
      first = max(first, ~(1ull * y * layout.width + x));
    }
  });
  auto *const found = reinterpret_cast<unsigned long long *>(search.found);
  const unsigned long long bits = __float_as_uint(warp_max(runner_up));
  if (first > __ldcg(found)) atomicMax(found, first);
  if (threadIdx.x % WARP == 0 && bits > __ldcg(found + 1)) atomicMax(found + 1, bits);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_short(const Pass pass) {
  step<SHORT_TILE, false>(pass);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_tall(const Pass pass) {
  step<TALL_TILE, false>(pass);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_short_wide(const Pass pass) {
  step<SHORT_TILE, true>(pass);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_tall_wide(const Pass pass) {
  step<TALL_TILE, true>(pass);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_masked(const Pass pass) {
  step<SHORT_TILE, false, true>(pass);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_step_masked_wide(const Pass pass) {
  step<SHORT_TILE, true, true>(pass);
}

// Puts NaN outside the mask of a working image, and measures what is left of the region.
extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_mask(const Pass pass) {
  follow_stream();
  const Layout &layout = pass.layout;
  Moments moments = {0, 0};
  unsigned long long area = 0;
  for_each_pixel(layout, pass.from, layout.pitch, [&](int x, int y, float value) {
    if (pass.mask && !pass.mask[size_t(y) * layout.width + x]) {
      pass.to[size_t(y) * layout.pitch + x] = NAN;
    } else if (within(x, y, layout.region)) {
      moments += {value, double(value) * value};
      area++;
    }
  });
  area = warp_sum(area);
  if (threadIdx.x % WARP == 0 && area) atomicAdd(masked_area(pass), area);
  publish_statistics<true>(pass, moments, 0);
}

// Clamps, so that rounding cannot make a result that would be refused as an input.
extern "C" __global__ void __launch_bounds__(THREADS, 2) srad_export(const Pass pass) {
  follow_stream();
  const Mapping &mapping = pass.mapping;
  const float loss = 1 / mapping.gain;
  for_each_pixel(pass.layout, pass.from, pass.layout.pitch, [&](int x, int y, float value) {
    const float pixel = mapping.log_scale == 0 ? value * loss : logf(value) * mapping.log_scale;
    pass.to[size_t(y) * pass.layout.width + x] = fminf(fmaxf(pixel, 0.0f), mapping.largest);
  });
}

namespace {

constexpr float OCTAVES_PER_DECIBEL = 0.33219281f;

// Calls `visit(index, is_in_mask)` for this thread's four pixels.
template <typename Visit>
__device__ __forceinline__ void convert(const Conversion &job, Visit visit) {
  follow_stream();
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    const size_t index = (size_t(blockIdx.x) * QUAD + i) * THREADS + threadIdx.x;
    if (index < job.len) visit(index, !job.mask || job.mask[index]);
  }
}

}  // namespace

// A level out of range becomes NaN, which the import refuses.
extern "C" __global__ void __launch_bounds__(THREADS) srad_to_intensities(const Conversion job) {
  convert(job, [&](size_t index, bool is_in_mask) {
    float value = job.pixels[index];
    if (job.decibels) {
      const bool is_level = fabsf(value) <= MAX_DECIBELS || value == -INFINITY;
      value = is_level ? exp2f(value * OCTAVES_PER_DECIBEL) : NAN;
    }
    job.intensities[index] = is_in_mask ? value : 0.0f;
  });
}

extern "C" __global__ void __launch_bounds__(THREADS) srad_from_intensities(const Conversion job) {
  convert(job, [&](size_t index, bool is_in_mask) {
    float &value = job.intensities[index];
    if (!is_in_mask || job.is_unchanged) {
      value = job.pixels[index];
    } else if (job.decibels) {
      value = log2f(value) / OCTAVES_PER_DECIBEL;
    }
  });
}

// A thread sums one cell.
extern "C" __global__ void __launch_bounds__(THREADS) srad_survey(const SurveyPass pass) {
  follow_stream();
  const Survey &survey = pass.survey;
  const unsigned cell = blockIdx.x * THREADS + threadIdx.x;
  const unsigned window = cell / (CELLS_PER_SIDE * CELLS_PER_SIDE);
  if (window >= survey.windows[0] * survey.windows[1]) return;
  const size_t left =
      window % survey.windows[0] * survey.step[0] + cell % CELLS_PER_SIDE * survey.cell[0];
  const size_t top = window / survey.windows[0] * survey.step[1] +
                     cell / CELLS_PER_SIDE % CELLS_PER_SIDE * survey.cell[1];
  CellSums sums = {0, 0, 0};
  for (size_t y = top; y < top + survey.cell[1]; y++) {
    for (size_t x = left; x < left + survey.cell[0]; x++) {
      const double pixel = pass.pixels[y * survey.width + x];
      sums.lit += pixel > 0, sums.sum += pixel, sums.squares += pixel * pixel;
    }
  }
  pass.sums[cell] = sums;
}

// The original's two halves of an SRAD iteration. Between them they move 52 bytes a pixel, and that
// sets their pace, so each thread takes four pixels and makes all its loads before any store.
//
// Where every row starts on 16 bytes, the four lie side by side and move as one. Elsewhere they lie
// a block's width apart, so that a warp still touches consecutive floats, and results
// pass through shared memory to be stored in whole cache lines.

#include "common.cuh"
#include "srad_abi.h"
#include "srad_device.cuh"
#include "srad_quad.cuh"

using namespace recore_srad_device;

namespace {

__device__ __forceinline__ size_t quad_index() {
  return (size_t(blockIdx.x) * THREADS + threadIdx.x) * QUAD;
}

constexpr unsigned BLOCK_PIXELS = THREADS * QUAD;

__device__ __forceinline__ unsigned place_in_block(int turn) {
  return turn * THREADS + threadIdx.x;
}

__device__ __forceinline__ size_t index_of(unsigned place) {
  return size_t(blockIdx.x) * BLOCK_PIXELS + place;
}

// Rotates the block's values among its threads, so that each warp writes one cache line wherever
// the array starts. Stores that straddle lines are a third slower; loads that do are not.
__device__ __forceinline__ void store_block(const Half &job, float *array,
                                            const float (&values)[BLOCK_PIXELS]) {
  const unsigned lead = uintptr_t(array) / sizeof(float) % WARP;
#pragma unroll
  for (int turn = 0; turn < QUAD; turn++) {
    const unsigned place = (place_in_block(turn) - lead) % BLOCK_PIXELS;
    if (index_of(place) < job.pixels) array[index_of(place)] = values[place];
  }
}

// Past the end, the last pixel: loads then need no branch, and can all be in flight at once.
__device__ __forceinline__ Site pixel_site(const Half &job, int turn) {
  const size_t index = index_of(place_in_block(turn));
  return site_of(index < job.pixels ? index : job.pixels - 1, job.width, job.pixels);
}

// Of its first pixel, but with the east neighbour of its last.
__device__ __forceinline__ Site quad_site(const Half &job) {
  Site at = site_of(quad_index(), job.width, job.pixels);
  at.east = at.own + (at.own % job.width + QUAD < job.width ? QUAD : QUAD - 1);
  return at;
}

__device__ __forceinline__ Terms terms_of(const Half &job) {
  return {job.east, job.west, job.north, job.south, job.coefficient};
}

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS) srad_find_quads(const Half job) {
  follow_stream();
  if (quad_index() >= job.pixels) return;
  const Site at = quad_site(job);
  const Quad above = load_quad(job.image + at.north), row = load_quad(job.image + at.own),
             below = load_quad(job.image + at.south);
  const float line[] = {job.image[at.west], row.at[0], row.at[1],
                        row.at[2],          row.at[3], job.image[at.east]};
  const Speckle speckle = speckle_of(job.parameter);
  Quad east, west, north, south, coefficient;
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    const float pixel = row.at[i];
    const Differences to = {line[i + 2] - pixel, line[i] - pixel, above.at[i] - pixel,
                            below.at[i] - pixel};
    store_terms({east.at, west.at, north.at, south.at, coefficient.at}, i, pixel, to, speckle);
  }
  store_quad(job.east + at.own, east);
  store_quad(job.west + at.own, west);
  store_quad(job.north + at.own, north);
  store_quad(job.south + at.own, south);
  store_quad(job.coefficient + at.own, coefficient);
}

extern "C" __global__ void __launch_bounds__(THREADS) srad_find_pixels(const Half job) {
  follow_stream();
  float pixel[QUAD];
  Differences to[QUAD];
#pragma unroll
  for (int turn = 0; turn < QUAD; turn++) {
    const Site at = pixel_site(job, turn);
    pixel[turn] = job.image[at.own];
    to[turn] = differences_at(job.image, at);
  }
  const Speckle speckle = speckle_of(job.parameter);
  __shared__ float east[BLOCK_PIXELS], west[BLOCK_PIXELS], north[BLOCK_PIXELS], south[BLOCK_PIXELS],
      coefficient[BLOCK_PIXELS];
#pragma unroll
  for (int turn = 0; turn < QUAD; turn++) {
    store_terms({east, west, north, south, coefficient}, place_in_block(turn), pixel[turn],
                to[turn], speckle);
  }
  __syncthreads();
  store_block(job, job.east, east);
  store_block(job, job.west, west);
  store_block(job, job.north, north);
  store_block(job, job.south, south);
  store_block(job, job.coefficient, coefficient);
}

extern "C" __global__ void __launch_bounds__(THREADS) srad_apply_quads(const Half job) {
  follow_stream();
  if (quad_index() >= job.pixels) return;
  const Site at = quad_site(job);
  const Quad east = load_quad(job.east + at.own), west = load_quad(job.west + at.own),
             north = load_quad(job.north + at.own), south = load_quad(job.south + at.own),
             own = load_quad(job.coefficient + at.own),
             below = load_quad(job.coefficient + at.south);
  const float beside[] = {own.at[1], own.at[2], own.at[3], job.coefficient[at.east]};
  Quad row = load_quad(job.image + at.own);
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    const Differences to = {east.at[i], west.at[i], north.at[i], south.at[i]};
    row.at[i] = stepped(row.at[i], to, {own.at[i], beside[i], below.at[i]}, job.parameter);
  }
  store_quad(job.image + at.own, row);
}

extern "C" __global__ void __launch_bounds__(THREADS) srad_apply_pixels(const Half job) {
  follow_stream();
  float pixel[QUAD];
#pragma unroll
  for (int turn = 0; turn < QUAD; turn++) {
    pixel[turn] = stepped_at(job.image, terms_of(job), pixel_site(job, turn), job.parameter);
  }
  __shared__ float image[BLOCK_PIXELS];
#pragma unroll
  for (int turn = 0; turn < QUAD; turn++) image[place_in_block(turn)] = pixel[turn];
  __syncthreads();
  store_block(job, job.image, image);
}

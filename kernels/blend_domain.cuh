// Walking a domain, and finding its points in arrays. src/blend/layout.rs explains packed ones.
#pragma once

#include "blend_abi.h"
#include "common.cuh"

constexpr int PATCH_THREADS = PATCH_WIDTH * PATCH_HEIGHT;

// Makes the kernels NAME_dense and NAME_packed of the function NAME<bool PACKED>.
#define DENSE_AND_PACKED(name, Arguments, ...)                          \
  extern "C" __global__ void __VA_ARGS__ name##_dense(Arguments job) {  \
    follow_stream();                                                    \
    name<false>(job);                                                   \
  }                                                                     \
  extern "C" __global__ void __VA_ARGS__ name##_packed(Arguments job) { \
    follow_stream();                                                    \
    name<true>(job);                                                    \
  }

// The slot of the cell round any point. Several are loaded at once, as long as this has no branch
// and no __ldg, which is volatile.
__device__ __forceinline__ Slot slot_at(const Domain &domain, unsigned x, unsigned y) {
  constexpr unsigned SIDE = CELL;
  const unsigned width = domain.width, height = domain.height;
  const bool exists = (x < width) & (y / SIDE < (height + SIDE - 1) / SIDE);
  const size_t cell = exists ? size_t(y / SIDE) * ((width + SIDE - 1) / SIDE) + x / SIDE : 0;
  const uint2 slot = reinterpret_cast<const uint2 *>(domain.slots)[cell];
  return {exists ? slot.x : 0, exists ? slot.y : 0};
}

// Where a point of that cell lies in a packed array: in the blank line, if it is not stored.
__device__ __forceinline__ size_t index_in(const Domain &domain, Slot slot, unsigned x,
                                           unsigned y) {
  const unsigned row = y % CELL;
  const unsigned line = y < unsigned(domain.height) ? slot.first_line + row * slot.pitch : 0;
  return size_t(line) * CELL + x % CELL;
}

// Calls visit(x, y) for each stored square of SIDE by SIDE points, with x and y counted in squares.
// `threads` share the work, of which this is number `thread`.
template <int SIDE, typename Visit>
__device__ __forceinline__ void for_each_packed(const Domain &domain, size_t thread, size_t threads,
                                                Visit visit) {
  constexpr unsigned ACROSS = CELL / SIDE, IN_CELL = ACROSS * ACROSS;
  for (size_t square = thread; square < size_t(domain.cell_count) * IN_CELL; square += threads) {
    const uint2 cell = reinterpret_cast<const uint2 *>(domain.cells)[square / IN_CELL];
    const int x = cell.x * ACROSS + square % ACROSS, y = cell.y * ACROSS + square / ACROSS % ACROSS;
    if (x * SIDE < domain.width && y * SIDE < domain.height) visit(x, y);
  }
}

// Calls visit(x, y) for each point of a rectangle. Blocks stride over its patches.
template <typename Visit>
__device__ __forceinline__ void for_each_point(int width, int height, Visit visit) {
  const unsigned across = (width + PATCH_WIDTH - 1) / PATCH_WIDTH;
  const unsigned patches = across * ((height + PATCH_HEIGHT - 1) / PATCH_HEIGHT);
  for (unsigned patch = blockIdx.x; patch < patches; patch += gridDim.x) {
    const int x = patch % across * PATCH_WIDTH + threadIdx.x % PATCH_WIDTH;
    const int y = patch / across * PATCH_HEIGHT + threadIdx.x / PATCH_WIDTH;
    if (x < width && y < height) visit(x, y);
  }
}

// The whole grid walks either kind of domain, by points or by squares.
template <bool PACKED, int SIDE = 1, typename Visit>
__device__ __forceinline__ void for_each_in(const Domain &domain, Visit visit) {
  if constexpr (PACKED) {
    const size_t thread = size_t(blockIdx.x) * PATCH_THREADS + threadIdx.x;
    for_each_packed<SIDE>(domain, thread, size_t(gridDim.x) * PATCH_THREADS, visit);
  } else {
    for_each_point(domain.width / SIDE, domain.height / SIDE, visit);
  }
}

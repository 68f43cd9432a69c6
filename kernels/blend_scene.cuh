// What the blending kernels share: a walk over a rectangle, and the pixels of a scene.
#pragma once

#include "blend_abi.h"
#include "common.cuh"

constexpr int PATCH_THREADS = PATCH_WIDTH * PATCH_HEIGHT;

// Calls visit(x, y) for each point of a rectangle. Blocks take turns at its patches.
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

__device__ __forceinline__ uint8_t *pixel_at(Window window, int channels, int x, int y) {
  return window.start + y * window.pitch + size_t(x) * channels;
}

__device__ __forceinline__ const uint8_t *source_at(const Scene &scene, int2 at) {
  return pixel_at(scene.source, scene.channels, at.x, at.y);
}

__device__ __forceinline__ uint8_t *canvas_at(const Scene &scene, int2 at) {
  return pixel_at(scene.canvas, scene.channels, at.x, at.y);
}

// The sides are west, east, north and south. Past the scene's edge, the pixel itself.
__device__ __forceinline__ int2 neighbour(const Scene &scene, int2 at, int side) {
  return make_int2(min(max(at.x + (side == 1) - (side == 0), 0), scene.width - 1),
                   min(max(at.y + (side == 3) - (side == 2), 0), scene.height - 1));
}

__device__ __forceinline__ bool is_same(int2 a, int2 b) { return a.x == b.x && a.y == b.y; }

__device__ __forceinline__ bool is_masked(const Scene &scene, int2 at) {
  if (scene.mask.start) return *pixel_at(scene.mask, 1, at.x, at.y) != 0;
  const uint8_t *pixel = source_at(scene, at);
  return (pixel[0] & pixel[1] & pixel[2]) != 255;
}

__device__ __forceinline__ bool is_inside(const Scene &scene, int2 at) {
  bool inside = is_masked(scene, at);
#pragma unroll
  for (int side = 0; side < 4; side++) {
    const int2 next = neighbour(scene, at, side);
    inside &= is_masked(scene, next) & (scene.open_sides[side] | !is_same(next, at));
  }
  return inside;
}

// Clamps and truncates a colour onto the canvas, if the pixel is inside.
__device__ __forceinline__ void paint(const Scene &scene, int2 at, const float (&colour)[3]) {
  if (!is_inside(scene, at)) return;
  uint8_t *pixel = canvas_at(scene, at);
#pragma unroll
  for (int channel = 0; channel < 3; channel++) {
    pixel[channel] = int(fminf(fmaxf(colour[channel], 0), 255));
  }
  if (scene.channels == 4) pixel[3] = 255;
}

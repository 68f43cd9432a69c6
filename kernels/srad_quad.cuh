// Four pixels side by side, moved in one 16-byte access.
#pragma once

#include "srad_abi.h"

struct Quad {
  float at[QUAD];
};

__device__ __forceinline__ Quad load_quad(const float *from) {
  const float4 quad = *reinterpret_cast<const float4 *>(from);
  return {{quad.x, quad.y, quad.z, quad.w}};
}

__device__ __forceinline__ void store_quad(float *to, Quad quad) {
  *reinterpret_cast<float4 *>(to) = make_float4(quad.at[0], quad.at[1], quad.at[2], quad.at[3]);
}

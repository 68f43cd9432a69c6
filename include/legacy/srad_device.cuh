// The arithmetic of one SRAD pixel, shared by recore's own kernels and by srad_kernel.cu.
// Apache-2.0.
#pragma once

#include <float.h>
#include <stddef.h>

namespace recore_srad_device {

// What each neighbour exceeds a pixel by. Past the image's edge, a pixel is its own neighbour.
struct Differences {
  float east, west, north, south;
};

// The speckle scale q = variance / mean^2, as two weights that stay within [0, 1] for any q.
struct Speckle {
  float of_mean;    // q / (1 + q)
  float of_spread;  // 1 / (1 + q)^2
};

// On a flat or black region, a caller's own sums can give a q0sqr below 0, or NaN. Both count as 0.
__device__ __forceinline__ Speckle speckle_of(float q0sqr) {
  const float q = fmaxf(q0sqr, 0.0f), share = 1.0f / (1.0f + q);
  return Speckle{q * share, share * share};
}

__device__ __forceinline__ float reciprocal(float value) {
#if __CUDA_ARCH__ >= 800
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));  // Within one bit, in one instruction.
  return value;
#else
  return __fdividef(1.0f, value);
#endif
}

// The paper's diffusion coefficient, multiplied through by the pixel squared so that black is no
// divisor. Where all is flat the quotient may be 0 / 0, and fminf makes that 1.
__device__ __forceinline__ float coefficient_of(float pixel, Differences to, Speckle speckle) {
  const float rise = 0.25f * ((to.east + to.west) + (to.north + to.south));
  const float squares =
      to.east * to.east + to.west * to.west + to.north * to.north + to.south * to.south;
  const float mean = pixel + rise, spread = 0.5f * squares - rise * rise;
  const float over = speckle.of_mean * mean * mean;
  // Among denormals, rounding can take the spread below 0.
  const float under = fabsf(speckle.of_mean * over + speckle.of_spread * spread);
  return fminf(over * reciprocal(under), 1.0f);
}

// The same for pixels of any size. A coefficient has no unit, so the five values are first brought
// near 1. That is done by a power of two, which changes no rounding.
__device__ __forceinline__ float coefficient_at_any_scale(float pixel, Differences to,
                                                          Speckle speckle) {
  const unsigned EXPONENT = 0x7f800000;
  const float across = fmaxf(fabsf(to.east), fabsf(to.west));
  const float down = fmaxf(fabsf(to.north), fabsf(to.south));
  const float size = fmaxf(fmaxf(across, down), fmaxf(fabsf(pixel), FLT_MIN));
  const float scale = __uint_as_float(EXPONENT - (__float_as_uint(size) & EXPONENT));
  const Differences scaled = {to.east * scale, to.west * scale, to.north * scale, to.south * scale};
  return coefficient_of(pixel * scale, scaled, speckle);
}

// The coefficients that one pixel's step needs: its own, and those of two neighbours.
struct Coefficients {
  float own, east, south;
};

__device__ __forceinline__ float stepped(float pixel, Differences to, Coefficients c,
                                         float lambda) {
  // Quartered first, so that no sum overflows beside the largest float.
  return pixel + lambda * (c.own * (0.25f * to.north + 0.25f * to.west) +
                           c.south * (0.25f * to.south) + c.east * (0.25f * to.east));
}

// A pixel's index in a dense image, and those of its neighbours.
struct Site {
  size_t own, east, west, north, south;
};

__device__ __forceinline__ Site site_of(size_t index, size_t width, size_t pixels) {
  const size_t x = index % width;
  return Site{index, index + (x + 1 < width), index - (x > 0),
              index >= width ? index - width : index,
              index + width < pixels ? index + width : index};
}

__device__ __forceinline__ Differences differences_at(const float *image, Site at) {
  const float pixel = image[at.own];
  return Differences{image[at.east] - pixel, image[at.west] - pixel, image[at.north] - pixel,
                     image[at.south] - pixel};
}

// The five arrays in which the two halves of an iteration meet.
struct Terms {
  float *east, *west, *north, *south, *coefficient;
};

__device__ __forceinline__ void store_terms(Terms terms, size_t index, float pixel, Differences to,
                                            Speckle speckle) {
  terms.east[index] = to.east;
  terms.west[index] = to.west;
  terms.north[index] = to.north;
  terms.south[index] = to.south;
  terms.coefficient[index] = coefficient_at_any_scale(pixel, to, speckle);
}

__device__ __forceinline__ float stepped_at(const float *image, Terms terms, Site at,
                                            float lambda) {
  const size_t own = at.own;
  const Differences to = {terms.east[own], terms.west[own], terms.north[own], terms.south[own]};
  const float *c = terms.coefficient;
  return stepped(image[own], to, Coefficients{c[own], c[at.east], c[at.south]}, lambda);
}

}  // namespace recore_srad_device

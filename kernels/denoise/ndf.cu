// Nonlinear diffusion. The iteration is set out in src/denoise/ndf/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "ndf_abi.h"

template <int RANK, Falloff FALLOFF>
struct Iteration : Diffusion {
  enum { SCRATCH = FIRST_FIELD, FLUX = SCRATCH, SLOTS = FLUX + RANK };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 2, LOOKS_AHEAD = 0b01 };

  __device__ float flux(float difference) const {
    const float ratio = difference * per_edge;
    if (FALLOFF == Falloff::PeronaMalik) return difference * reciprocal(fmaf(ratio, ratio, 1));
    if (FALLOFF == Falloff::Clipped) {
      return float(fabsf(difference) <= cutoff) * fminf(fmaxf(ratio, -most), most);
    }
    const float weight = fmaxf(fmaf(-ratio, ratio, 1), 0);
    return difference * weight * weight;
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    float inflow = 0;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      if (STAGE == 0) {
        at.set(FLUX + axis, flux(at.forward(IMAGE, axis)));
      } else {
        const float times = at.is_first(axis) || at.is_last(axis) ? 2 : 1;
        inflow = fmaf(times, at.backward(FLUX + axis, axis), inflow);
      }
    }
    if (STAGE == 1) step_image(at, time_step, lambda, inflow);
  }
};

template <int RANK>
using Clipped = Iteration<RANK, Falloff::Clipped>;
template <int RANK>
using PeronaMalik = Iteration<RANK, Falloff::PeronaMalik>;
template <int RANK>
using Tukey = Iteration<RANK, Falloff::Tukey>;

constexpr Tuning TUNING_2D = {2, 1}, TUNING_3D = {2, 2};
MARCH_KERNELS(ndf_clipped, Clipped, Diffusion)
MARCH_KERNELS(ndf_perona_malik, PeronaMalik, Diffusion)
MARCH_KERNELS(ndf_tukey, Tukey, Diffusion)

// Nonlinear diffusion. The iteration is set out in src/denoise/ndf/mod.rs.
#include "stencil/march.cuh"
// After the engine's types, which it uses.
#include "ndf_abi.h"

template <Penalty PENALTY>
struct Step {
  Diffusion method;

  __device__ float flux(float difference) const {
    const float ratio = difference * method.per_edge, clipped = fminf(fmaxf(ratio, -1), 1);
    const float weight = fmaxf(1 - ratio * ratio, 0), size = fabsf(difference);
    switch (PENALTY) {
      case Penalty::Huber:
        return clipped;
      case Penalty::PeronaMalik:
        return __fdividef(difference, 1 + ratio * ratio);
      case Penalty::Tukey:
        return difference * weight * weight;
      case Penalty::TruncatedLinear:
        return size <= method.edge ? difference : 0;
      case Penalty::TruncatedHuber:
        return size <= 2 * method.edge ? clipped : 0;
      default:
        return difference;
    }
  }

  template <int RANK>
  __device__ float next_value(const Site<RANK> &at) const {
    float inflow = 0;
#pragma unroll
    for (const auto &[behind, ahead] : at.neighbours) {
      inflow += flux(behind - at.value) + flux(ahead - at.value);
    }
    return fmaf(method.time_step, fmaf(method.lambda, inflow, at.input - at.value), at.value);
  }
};

template <int RANK, Penalty... PENALTIES>
__device__ __forceinline__ void march_with_one_of(const DiffusionPass &job) {
  const Diffusion &method = job.method;
  ((method.penalty == PENALTIES ? march<RANK>(job.pass, Step<PENALTIES>{method}) : void()), ...);
}

#define KERNEL(RANK)                                                                               \
  extern "C" __global__ void __launch_bounds__(MARCH_THREADS)                                      \
      ndf_march_##RANK##d(const GRID_CONSTANT DiffusionPass job) {                                 \
    march_with_one_of<RANK, Penalty::Linear, Penalty::Huber, Penalty::PeronaMalik, Penalty::Tukey, \
                      Penalty::TruncatedLinear, Penalty::TruncatedHuber>(job);                     \
  }
KERNEL(2)
KERNEL(3)

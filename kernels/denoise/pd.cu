// Primal-dual total variation. The iteration is set out in src/denoise/pd/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "pd_abi.h"

template <int RANK>
struct Iteration : PrimalDual {
  enum { DUAL = FIRST_FIELD, SCRATCH = DUAL + RANK, SLOTS = SCRATCH };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 2, LOOKS_AHEAD = 0b01 };

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
      float dual[RANK];
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) {
        dual[axis] = fmaf(dual_step, at.mirrored(IMAGE, axis).ahead - at[IMAGE], at[DUAL + axis]);
      }
      project(ball, dual);
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) at.set(DUAL + axis, dual[axis]);
      return;
    }
    const float divergence =
        sum_over_axes<RANK>([&](int axis) { return at.backward(DUAL + axis, axis); });
    const float old = at_least(floor, at[IMAGE]);
    const float change = fmaf(lambda, divergence, at[INPUT] - old) * RELAXATION;
    at.set(IMAGE, fmaf(2, change, old));
    at.report(old, old + change);
    if (at.factor != 0) at.set(DUAL, change);
  }
};

constexpr Tuning TUNING_2D = {2, 1}, TUNING_3D = {1, 1};
MARCH_KERNELS(pd, Iteration, PrimalDual)

// LLT-ROF. The iteration is set out in src/denoise/llt/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "llt_abi.h"

template <int RANK>
struct Iteration : Llt {
  enum { SCRATCH = FIRST_FIELD, NORMAL = SCRATCH, BEND = NORMAL + RANK, SLOTS = BEND + RANK };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 2, LOOKS_AHEAD = 0b11 };

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
      Neighbours around[RANK];
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) {
        around[axis] = at.mirrored(IMAGE, axis);
        const float bend = fmaf(-2, at[IMAGE], around[axis].behind + around[axis].ahead);
        at.set(BEND + axis, bend * reciprocal(fabsf(bend) + FLOOR));
      }
      return set_normal(at, NORMAL, around, FLOOR);
    }
    const float curvature =
        sum_over_axes<RANK>([&](int axis) { return at.backward_mirrored(NORMAL + axis, axis); });
    const float fourth =
        sum_over_axes<RANK>([&](int axis) { return at.second(BEND + axis, axis); });
    step_image(at, time_step, 1, fmaf(lambda_rof, curvature, -lambda_llt * fourth));
  }
};

constexpr Tuning TUNING_2D = {2, 12}, TUNING_3D = {2, 2};
MARCH_KERNELS(llt, Iteration, Llt)

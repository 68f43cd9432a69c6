// Total variation by gradient descent. The iteration is set out in src/denoise/rof/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "rof_abi.h"

template <int RANK>
struct Iteration : Rof {
  enum { SCRATCH = FIRST_FIELD, NORMAL = SCRATCH, SLOTS = NORMAL + RANK };
  enum { CARRIES_IMAGE = true, STAGES = 2, LOOKS_AHEAD = 0b11 };

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
      Neighbours around[RANK];
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) around[axis] = at.mirrored(IMAGE, axis);
      return set_normal(at, NORMAL, around, FLOOR);
    }
    const float curvature =
        sum_over_axes<RANK>([&](int axis) { return at.backward_mirrored(NORMAL + axis, axis); });
    step_image(at, time_step, lambda * at[GUIDE], curvature);
  }
};

MARCH_KERNELS(rof, Iteration, Rof)

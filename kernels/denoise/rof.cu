// Total variation by gradient descent. The iteration is set out in src/denoise/rof/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "rof_abi.h"

template <int RANK, bool IS_WEIGHTED>
struct Iteration : Rof {
  enum { SCRATCH = FIRST_FIELD, NORMAL = SCRATCH, SLOTS = NORMAL + RANK };
  enum { CARRIES_IMAGE = true, IS_GUIDED = IS_WEIGHTED, STAGES = 2, LOOKS_AHEAD = 0b11 };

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
    step_image(at, time_step, IS_WEIGHTED ? lambda * at[GUIDE] : lambda, curvature);
  }
};

template <int RANK>
using Unweighted = Iteration<RANK, false>;
template <int RANK>
using Weighted = Iteration<RANK, true>;

constexpr Tuning TUNING_2D = {3, 1}, TUNING_3D = {3, 1};
MARCH_KERNELS(rof, Unweighted, Rof)
MARCH_KERNELS(rof_weighted, Weighted, Rof)

// Directional total variation. The iteration is set out in src/denoise/dtv/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "dtv_abi.h"

template <int RANK>
struct Iteration : Directional {
  enum { LEAD = FIRST_FIELD, DUAL = LEAD + RANK, SCRATCH = DUAL + RANK, SLOTS = SCRATCH };
  enum { CARRIES_IMAGE = false, IS_GUIDED = true, STAGES = 2, LOOKS_AHEAD = 0b10 };

  // Takes from a vector its part along the reference's gradient.
  __device__ static void steer(float (&vector)[RANK], const float (&normal)[RANK],
                               float per_square) {
    float along = vector[0] * normal[0];
#pragma unroll
    for (int axis = 1; axis < RANK; axis++) along = fmaf(vector[axis], normal[axis], along);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++)
      vector[axis] = fmaf(-along * per_square, normal[axis], vector[axis]);
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
      const float divergence =
          sum_over_axes<RANK>([&](int axis) { return at.backward(LEAD + axis, axis); });
      return at.set(IMAGE, at_least(floor, fmaf(-lambda, divergence, at[INPUT])));
    }
    float normal[RANK], dual[RANK], lead[RANK], square = eta_squared;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      normal[axis] = (at.ahead_or(0, GUIDE, axis) - at[GUIDE]) * per_unit;
      square = fmaf(normal[axis], normal[axis], square);
      dual[axis] = -rate * at.forward(IMAGE, axis);
    }
    const float per_square = reciprocal(square);
    steer(dual, normal, per_square);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) dual[axis] += at[LEAD + axis];
    project(ball, dual);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++)
      lead[axis] = fmaf(at.factor, dual[axis] - at[DUAL + axis], dual[axis]);
    steer(lead, normal, per_square);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++)
      at.set(LEAD + axis, lead[axis]), at.set(DUAL + axis, dual[axis]);
  }
};

constexpr Tuning TUNING_2D = {0, 1}, TUNING_3D = {0, 1};
MARCH_KERNELS(dtv, Iteration, Directional)

// Fourth-order diffusion. The iteration is set out in src/denoise/diff4/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "diff4_abi.h"

template <int RANK>
struct Iteration : FourthOrder {
  enum { SCRATCH = FIRST_FIELD, WEIGHTED = SCRATCH, SLOPE, SLOTS = SLOPE + RANK - 1 };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 3, LOOKS_AHEAD = 0b110 };

  template <typename At>
  __device__ float weighted_laplacian(At &at) const {
    // Adding to -0 changes no bits, so the compiler leaves that first addition out.
    float square = -0.0f, laplacian = -0.0f, along = -0.0f;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      const auto [behind, ahead] = at.mirrored(IMAGE, axis);
      const float slope = axis < RANK - 1 ? at[SLOPE + axis] : (ahead - behind) * 0.5f;
      const float bend = fmaf(-2, at[IMAGE], behind + ahead);
      float row = slope * bend;
#pragma unroll
      for (int other = 0; other < axis; other++) {
        const Neighbours slopes = at.mirrored(SLOPE + other, axis);
        row = fmaf(at[SLOPE + other], slopes.ahead - slopes.behind, row);
      }
      square = fmaf(slope, slope, square), laplacian += bend, along = fmaf(slope, row, along);
    }
    const float across = fmaf(square, laplacian, -along);
    const float conductance = reciprocal(fmaf(square, per_sigma_squared, 1));
    return conductance * fmaf(conductance, along, across) * reciprocal(fmaxf(square, FLOOR));
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
#pragma unroll
      for (int axis = 0; axis < RANK - 1; axis++) {
        const auto [behind, ahead] = at.mirrored(IMAGE, axis);
        at.set(SLOPE + axis, (ahead - behind) * 0.5f);
      }
    } else if (STAGE == 1) {
      at.set(WEIGHTED, weighted_laplacian(at));
    } else {
      step_image(at, time_step, -lambda, fmaf(-2 * RANK, at[WEIGHTED], at.sum_around(WEIGHTED)));
    }
  }
};

constexpr Tuning TUNING_2D = {3, 12}, TUNING_3D = {2, 2};
MARCH_KERNELS(diff4, Iteration, FourthOrder)

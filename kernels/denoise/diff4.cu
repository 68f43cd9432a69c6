// Fourth-order diffusion. The iteration is set out in src/denoise/diff4/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "diff4_abi.h"

template <int RANK>
struct Iteration : FourthOrder {
  enum { SCRATCH = FIRST_FIELD, WEIGHTED = SCRATCH, SLOPE, SLOTS = SLOPE + RANK - 1 };
  enum { CARRIES_IMAGE = true, STAGES = 3, LOOKS_AHEAD = 0b110 };

  __device__ static float central(Neighbours around) { return (around.ahead - around.behind) / 2; }

  template <typename At>
  __device__ float weighted_laplacian(At &at) const {
    float square = 0, laplacian = 0, along = 0, slopes[RANK];
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      const Neighbours around = at.mirrored(IMAGE, axis);
      const float slope = slopes[axis] = central(around);
      const float bend = fmaf(-2, at[IMAGE], around.behind + around.ahead);
      float row = slope * bend;
#pragma unroll
      for (int other = 0; other < axis; other++) {
        const auto [behind, ahead] = at.mirrored(SLOPE + other, axis);
        row = fmaf(slopes[other], ahead - behind, row);
      }
      square = fmaf(slope, slope, square), laplacian += bend, along = fmaf(slope, row, along);
    }
    const float across = fmaf(square, laplacian, -along);
    const float conductance = __fdividef(gain, fmaf(square, per_sigma_squared, 1));
    return __fdividef(conductance * fmaf(conductance, along, across), fmaxf(square, FLOOR));
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
#pragma unroll
      for (int axis = 0; axis < RANK - 1; axis++)
        at.set(SLOPE + axis, central(at.mirrored(IMAGE, axis)));
    } else if (STAGE == 1) {
      at.set(WEIGHTED, weighted_laplacian(at));
    } else {
      step_image(at, time_step, -lambda,
                 sum_over_axes<RANK>([&](int axis) { return at.second(WEIGHTED, axis); }));
    }
  }
};

MARCH_KERNELS(diff4, Iteration, FourthOrder)

// Split Bregman total variation. The iteration is set out in src/denoise/sb/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "sb_abi.h"

template <int RANK>
struct Iteration : SplitBregman {
  enum {
    BREGMAN = FIRST_FIELD,
    SCRATCH = BREGMAN + RANK,
    SOURCE = SCRATCH,
    SWEPT,
    GAP,
    SLOTS = GAP + RANK
  };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 3, LOOKS_AHEAD = 0b111 };

  template <typename At>
  __device__ static float sweep(At &at, int image, float source) {
    return fmaf(2, at.sum_around(image), source) * (1.0f / (1 + 4 * RANK));
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) {
      float sum[RANK], bregman[RANK];
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) {
        const float slope = at.mirrored(IMAGE, axis).ahead - at[IMAGE];
        bregman[axis] = sum[axis] = fmaf(at.factor, slope, at[BREGMAN + axis]);
      }
      project(ball, bregman);
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) {
        at.set(BREGMAN + axis, bregman[axis]);
        at.set(GAP + axis, fmaf(2, bregman[axis], -sum[axis]));
      }
    } else if (STAGE == 1) {
      const float divergence =
          sum_over_axes<RANK>([&](int axis) { return at.backward_mirrored(GAP + axis, axis); });
      const float source = fmaf(2, divergence, at[INPUT]);
      at.set(SOURCE, source);
      at.set(SWEPT, sweep(at, IMAGE, source));
    } else {
      const float image = sweep(at, SWEPT, at[SOURCE]);
      at.set(IMAGE, image);
      at.report(at[SWEPT], image);
    }
  }
};

constexpr Tuning TUNING_2D = {2, 1}, TUNING_3D = {0, 1};
MARCH_KERNELS(sb, Iteration, SplitBregman)

// Total generalised variation. The iteration is set out in src/denoise/tgv/mod.rs.
#include "terms.cuh"
// After the types that it uses.
#include "tgv_abi.h"

template <int RANK>
struct Iteration : Tgv {
  enum { ENTRIES = RANK * (RANK + 1) / 2 };
  enum {
    SLOPE = FIRST_FIELD,
    DUAL = SLOPE + RANK,
    MATRIX = DUAL + RANK,
    SCRATCH = MATRIX + ENTRIES,
    SLOTS = SCRATCH
  };
  enum { CARRIES_IMAGE = true, IS_GUIDED = false, STAGES = 2, LOOKS_AHEAD = 0b01 };

  // The diagonal comes first.
  __device__ static int entry(int row, int column) {
    return row == column ? row : RANK + row + column - 1;
  }

  template <typename At>
  __device__ void update_duals(At &at) const {
    float dual[RANK], matrix[ENTRIES];
#pragma unroll
    for (int row = 0; row < RANK; row++) {
      dual[row] = fmaf(step, at.forward(IMAGE, row) - at[SLOPE + row], at[DUAL + row]);
      matrix[row] = fmaf(step, at.forward(SLOPE + row, row), at[MATRIX + row]);
#pragma unroll
      for (int column = 0; column < row; column++) {
        const float first = at.forward(SLOPE + row, column),
                    shear = first + at.forward(SLOPE + column, row);
        matrix[entry(row, column)] = fmaf(step / 2, shear, at[MATRIX + entry(row, column)]);
      }
    }
    project(first_order, dual);
    project<ENTRIES, RANK>(second_order, matrix);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) at.set(DUAL + axis, dual[axis]);
#pragma unroll
    for (int index = 0; index < ENTRIES; index++) at.set(MATRIX + index, matrix[index]);
  }

  template <int STAGE, typename At>
  __device__ void update(At &at) const {
    if (STAGE == 0) return update_duals(at);
    const float divergence =
        sum_over_axes<RANK>([&](int axis) { return at.backward_closed(DUAL + axis, axis); });
    step_image(at, image_step, lambda, divergence);
#pragma unroll
    for (int row = 0; row < RANK; row++) {
      const float of_row = sum_over_axes<RANK>(
          [&](int axis) { return at.backward_closed(MATRIX + entry(row, axis), axis); });
      at.set(SLOPE + row, fmaf(2 * step, at[DUAL + row] + of_row, at[SLOPE + row]));
    }
  }
};

constexpr Tuning TUNING_2D = {1, 1}, TUNING_3D = {0, 1};
MARCH_KERNELS(tgv, Iteration, Tgv)

// Box counting from C: the original functions under their plain names, and the new ones.

#include <recore.h>
#include <string.h>
#include <bcCUDA2D.cuh>
#include <bcCUDA3D.cuh>
#include <bcCUDA4D.cuh>

#include "check.h"

enum { SIDE = 256 };
static unsigned char triangle[SIDE][SIDE];

static void original_functions(void) {
  static unsigned char full[8 * 8 * 8 * 8];
  memset(full, 200, sizeof full);
  unsigned n[4] = {7, 7, 7, 7};
  CHECK(CudaBC2D(full, 8, 3, 128, 2, n) == cudaSuccess && n[0] == 16 && n[1] == 4 && n[2] == 7);
  CHECK(CudaBC3D(full, 8, 3, 128, 2, n) == cudaSuccess && n[0] == 64 && n[1] == 8 && n[2] == 7);
  CHECK(CudaBC4D(full, 8, 3, 128, 3, n) == cudaSuccess && n[0] == 256 && n[2] == 0 && n[3] == 7);
  CHECK(CudaBC3D(full, 6, 3, 128, 2, n) == cudaErrorInvalidValue && n[0] == 256);
}

static void sierpinski_triangle(void) {
  for (int y = 0; y < SIDE; y++) {
    for (int x = 0; x < SIDE; x++) triangle[y][x] = (x & y) == 0;
  }
  const int64_t shape[] = {SIDE, SIDE};
  const int32_t levels = recore_box_levels(shape, 2);
  CHECK(levels == 9);

  recore_box_options options;
  int64_t counts[RECORE_BOX_MAX_LEVELS];
  CHECK(recore_box_defaults(&options, sizeof options) == RECORE_OK);
  CHECK(recore_box_count(triangle[0], shape, 2, counts, levels, &options) == RECORE_OK);
  for (int level = levels - 1, want = 1; level >= 0; level--, want *= 3)
    CHECK(counts[level] == want);

  recore_fractal_fit of_grid, of_counts;
  CHECK(recore_fractal_dimension(triangle[0], shape, 2, 2, 100, &of_grid, NULL) == RECORE_OK);
  CHECK(recore_fit_box_counts(counts, levels, 2, 100, &of_counts) == RECORE_OK);
  CHECK(memcmp(&of_grid, &of_counts, sizeof of_grid) == 0);
  CHECK_CLOSE(of_grid.dimension, log2(3), 1e-12);
  CHECK(of_grid.min_side == 2 && of_grid.max_side == 64);

  memset(triangle, 0, sizeof triangle);
  CHECK(recore_fractal_dimension(triangle[0], shape, 2, 0, 0, &of_grid, NULL) ==
        RECORE_INVALID_ARGUMENT);
  CHECK(strstr(recore_last_error(), "empty"));
}

int main(void) {
  original_functions();
  sierpinski_triangle();
  return 0;
}

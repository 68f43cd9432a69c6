// A C caller runs Rodinia's loop over the two halves, and gets what the whole job gives.

#include <recore.h>
#include <srad_cuda.h>
#include <string.h>

#include "check.h"

enum { COLS = 75, ROWS = 41, PIXELS = COLS * ROWS, REGION_SIDE = 20, ITERATIONS = 15 };

static float E[PIXELS], W[PIXELS], N[PIXELS], S[PIXELS], J[PIXELS], C[PIXELS];

static float speckle_scale(void) {
  double sum = 0, squares = 0;
  for (int y = 0; y < REGION_SIDE; y++) {
    for (int x = 0; x < REGION_SIDE; x++) {
      const double pixel = J[y * COLS + x];
      sum += pixel;
      squares += pixel * pixel;
    }
  }
  return (float)(squares * REGION_SIDE * REGION_SIDE / (sum * sum) - 1);
}

int main(void) {
  static float image[PIXELS], result[PIXELS];
  for (int i = 0; i < PIXELS; i++) {
    image[i] = (float)((i % COLS < 40 ? 40 : 160) + rand() % 60);
    J[i] = expf(image[i] / 255);
  }

  const float scale_before = speckle_scale();
  for (int iteration = 0; iteration < ITERATIONS; iteration++) {
    const float q0sqr = speckle_scale();
    srad_cuda_1(E, W, N, S, J, C, COLS, ROWS, q0sqr, 16);
    srad_cuda_2(E, W, N, S, J, C, COLS, ROWS, 0.5f, q0sqr, 16);
  }
  CHECK(speckle_scale() < scale_before / 10);

  recore_srad_options options;
  CHECK(recore_srad_defaults(&options, sizeof options) == RECORE_OK);
  options.region_width = options.region_height = REGION_SIDE;
  options.iterations = ITERATIONS;
  options.log_scale = 255;
  CHECK(recore_srad(image, result, COLS, ROWS, &options) == RECORE_OK);
  for (int i = 0; i < PIXELS; i++) CHECK_CLOSE(result[i], 255 * log(J[i]), 2e-5 * 255);

  CHECK(recore_srad(image, result, COLS, ROWS, NULL) == RECORE_OK);
  image[COLS + 2] = -1;
  CHECK(recore_srad(image, result, COLS, ROWS, NULL) == RECORE_INVALID_ARGUMENT);
  CHECK(strstr(recore_last_error(), "x = 2, y = 1") != NULL);
  return 0;
}

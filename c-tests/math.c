// The arithmetic functions from C, on host memory.

#include <cuda_c_mathops.h>
#include <recore.h>
#include <string.h>

#include "check.h"

enum {
  TILE = 256,
  WIDTH = 40,
  HEIGHT = 25,
  SIZE = WIDTH * HEIGHT,
  TILES = (SIZE + TILE - 1) / TILE
};

int main(void) {
  static float x[SIZE], y[SIZE];
  float low, high, mean, buf[TILES];
  int loc[TILES];
  for (int i = 0; i < SIZE; i++) x[i] = (float)((i + 7) % SIZE);

  cuda_c_multiplyHostScalar(x, 4, y, TILE, SIZE);
  cuda_c_inplaceMultiplyHostScalar(x, -3, TILE, SIZE);
  cuda_c_quadEnergy(x, y, x, TILE, SIZE);
  cuda_c_findMax(x, buf, loc, TILE, SIZE);
  CHECK(buf[0] == 5 * (SIZE - 1) && loc[0] == SIZE - 8);

  cuda_c_getMin(x, &low, buf, TILE, SIZE);
  cuda_c_getMax(x, &high, buf, TILE, SIZE);
  cuda_c_inplaceNormalize(x, &low, &high, 10, 20, TILE, SIZE);
  cuda_c_getAvg(x, &mean, buf, TILE, SIZE);
  CHECK_CLOSE(mean, 15, 1e-5);

  cuda_c_clear(y, 16, TILE, SIZE);
  cuda_c_inplaceAttenuateBorders(y, 3, TILE, WIDTH, HEIGHT);
  CHECK(y[0] == 1 && y[5] == 4 && y[5 * WIDTH + 5] == 16 && y[SIZE - 2] == 2);
  CHECK(recore_last_status() == RECORE_OK && recore_last_backend() == RECORE_BACKEND_CPU);

  cuda_c_addImages(x, NULL, y, TILE, SIZE);
  CHECK(strcmp(recore_last_error(), "cuda_c_addImages: im2 is null") == 0 && y[0] == 1);
  return 0;
}

// A C caller of the original TV entry point, with nothing but its header.
#include <TV_FGP_GPU_core.h>

#include "check.h"

enum { WIDTH = 20, HEIGHT = 6, PIXELS = WIDTH * HEIGHT };

int main(void) {
  float step[PIXELS], result[PIXELS], info[2];
  memset(info, 0, sizeof info);  // Declared through the header, as old callers expect.
  for (int i = 0; i < PIXELS; i++) step[i] = i % WIDTH >= WIDTH / 2;

  // Each side of a step moves towards the other by lambda over its width.
  CHECK(TV_FGP_GPU_main(step, result, info, 0.5f, 3000, 0, 0, 0, WIDTH, HEIGHT, 1) == 0);
  for (int i = 0; i < PIXELS; i++) CHECK_CLOSE(result[i], step[i] ? 0.95 : 0.05, 1e-3);
  CHECK(info[0] == 3000);

  CHECK(TV_FGP_GPU_main(step, result, info, 0.5f, 3000, 1e-4f, 0, 0, WIDTH, HEIGHT / 2, 2) == 0);
  CHECK(info[0] < 3000 && (int)info[0] % 5 == 0 && info[1] < 1e-4f);

  memcpy(result, step, sizeof step);
  CHECK(TV_FGP_GPU_main(step, result, NULL, -1, 10, 0, 0, 0, WIDTH, HEIGHT, 1) == -1);
  CHECK(memcmp(result, step, sizeof step) == 0);
  return 0;
}

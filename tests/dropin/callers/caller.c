// A program of someone else's, with an old header and the new one.

#include <TV_FGP_GPU_core.h>
#include <recore.h>
#include <stdio.h>

// Its own function with a name from CUDA's driver API, which librecore.a must not clash with.
int cuInit(unsigned flags) { return (int)flags + 42; }

int main(void) {
  // The two sides of a step each move by lambda over their length.
  float step[] = {0, 0, 1, 1}, smoothed[4], info[2];
  if (TV_FGP_GPU_main(step, smoothed, info, 0.25f, 500, 0, 0, 0, 4, 1, 1) != 0) return 1;
  printf("%s %.3f %.3f %d\n", recore_version(), smoothed[0], smoothed[3], cuInit(0));
  return 0;
}

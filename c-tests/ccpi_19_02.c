// CCPi up to 19.02 calls the same symbol with other arguments. Its count of iterations arrives as
// `infovector`, and the call must be refused rather than crash.

#include <recore.h>
#include <string.h>

#include "check.h"

int TV_FGP_GPU_main(float *Input, float *Output, float lambda, int iter, float epsil, int methodTV,
                    int nonneg, int printM, int dimX, int dimY, int dimZ);

int main(void) {
  const int iterations[] = {1, 100, 301, 4096, 5000, 100000};
  float input[64] = {1}, output[64] = {7};
  for (size_t i = 0; i < sizeof iterations / sizeof *iterations; i++) {
    CHECK(TV_FGP_GPU_main(input, output, 0.04f, iterations[i], 1e-4f, 1, 0, 0, 8, 8, 1) == -1);
    CHECK(recore_last_status() == RECORE_INVALID_ARGUMENT);
    CHECK(strstr(recore_last_error(), "CCPi 19.02 or earlier") != NULL);
    CHECK(recore_last_call_wrote() == 0 && output[0] == 7);
  }
  return 0;
}

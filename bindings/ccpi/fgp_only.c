// Takes the place of libcilregcuda.so in CCPi 19.05 to 22, and defines its FGP denoiser alone. The
// dynamic linker finds the other regularisers in the old library, which this one lists as needed.

#define TV_FGP_GPU_main TV_FGP_GPU_main_of_librecore
#include "legacy/TV_FGP_GPU_core.h"
#undef TV_FGP_GPU_main

#include "mark.h"

enum { STEP_DIVISOR = 26 };

int TV_FGP_GPU_main(float *Input, float *Output, float *infovector, float lambdaPar, int iter,
                    float epsil, int methodTV, int nonneg,
#if GENERATION >= 22
                    int gpu_device,
#endif
                    int dimX, int dimY, int dimZ) {
#if GENERATION < 22
  const int gpu_device = -1;
#endif
  return recore_ccpi_fgp(Input, Output, infovector, lambdaPar, iter, epsil, methodTV, nonneg,
                         gpu_device, dimX, dimY, dimZ, STEP_DIVISOR);
}

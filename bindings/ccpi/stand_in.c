// Takes the place of CCPi's libcilregcuda.so, and defines its FGP denoiser alone. The dynamic
// linker finds the toolkit's other regularisers in the old library, which this one lists as needed.
//
// GENERATION is the first CCPi release with this signature and 3D step: 19, 22 or 23.

#define TV_FGP_GPU_main TV_FGP_GPU_main_of_librecore
#include "TV_FGP_GPU_core.h"
#undef TV_FGP_GPU_main

#define QUOTED(text) #text
#define MARK(generation) "recore stand-in for CCPi generation " QUOTED(generation)

// recore-upgrade-ccpi knows a stand-in by this text.
const char recore_ccpi_stand_in[] = MARK(GENERATION);

enum { STEP_DIVISOR = GENERATION < 23 ? 26 : 12 };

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

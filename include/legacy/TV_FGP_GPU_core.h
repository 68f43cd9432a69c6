// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_TV_FGP_GPU_CORE_H
#define RECORE_TV_FGP_GPU_CORE_H

// The original header includes this, and its callers lean on that.
#include <memory.h>

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Total-variation denoising. Returns 0, or -1 after printing why it failed.
//
// x varies fastest, and `dimZ` of 1 or less is 2D. `Output` may be `Input`. `methodTV` other than 0
// is anisotropic. With `epsil` other than 0, every fifth iteration compares the relative change
// with it, and the fourth that is smaller ends the run. `infovector`, unless null, gets the loop's
// index at the end and the last such change.
int TV_FGP_GPU_main(float *Input,
                    float *Output,
                    float *infovector,
                    float lambdaPar,
                    int iter,
                    float epsil,
                    int methodTV,
                    int nonneg,
                    int dimX,
                    int dimY,
                    int dimZ);

// `TV_FGP_GPU_main` with the two things that vary between CCPi's releases. `gpu_device` is a GPU's
// number, or -1 for the current one. A 3D step is 1 / (step_divisor * lambdaPar).
int recore_ccpi_fgp(float *Input,
                    float *Output,
                    float *infovector,
                    float lambdaPar,
                    int iter,
                    float epsil,
                    int methodTV,
                    int nonneg,
                    int gpu_device,
                    int dimX,
                    int dimY,
                    int dimZ,
                    int step_divisor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RECORE_TV_FGP_GPU_CORE_H */

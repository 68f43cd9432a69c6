// The CPU functions of the CCPi Regularisation Toolkit, release 23 and later. Link -lcilreg.
//
// x varies fastest. An output may be its input. A call that is refused prints why in one line,
// leaves its outputs as they were, and returns -1. recore.h describes each method's parameters.

#ifndef RECORE_CILREG_H
#define RECORE_CILREG_H

// The original headers include these, and their callers lean on that.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// The nine denoisers return 0. `dimZ` of 1 or less is 2D.
//
// With `epsil` other than 0, every fifth iteration compares the relative change with it, and the
// fourth that is smaller ends the run. `infovector`, unless null, gets the loop's index at the end
// and the last such change. `methodTV` other than 0 is anisotropic, and `nonneg` of 1 clamps at 0.

// `lambda` points to one number, or with `lambda_is_array` to one for each pixel.
float TV_ROF_CPU_main(float *Input, float *Output, float *infovector, float *lambda,
                      int lambda_is_array, int iterations, float tau, float epsil, int dimX,
                      int dimY, int dimZ);

float TV_FGP_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                      float epsil, int methodTV, int nonneg, int dimX, int dimY, int dimZ);

float PDTV_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                    float epsil, float lipschitz, int methodTV, int nonneg, int dimX, int dimY,
                    int dimZ);

// Here only a `methodTV` of 1 is anisotropic.
float SB_TV_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                     float epsil, int methodTV, int dimX, int dimY, int dimZ);

float TGV_main(float *Input, float *Output, float *infovector, float lambda, float alpha1,
               float alpha0, int iterations, float L2, float epsil, int dimX, int dimY, int dimZ);

float LLT_ROF_CPU_main(float *Input, float *Output, float *infovector, float lambda_rof,
                       float lambda_llt, int iterations, float tau, float epsil, int dimX, int dimY,
                       int dimZ);

float Diffusion_CPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                         int iterations, float tau, int penalty, float epsil, int dimX, int dimY,
                         int dimZ);

float Diffus4th_CPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                         int iterations, float tau, float epsil, int dimX, int dimY, int dimZ);

float dTV_FGP_CPU_main(float *Input, float *Reference, float *Output, float *infovector,
                       float lambda, int iterations, float epsil, float eta, int methodTV,
                       int nonneg, int dimX, int dimY, int dimZ);

// Returns 1. Each table has `NumNeighb` planes of the image's shape. Only a `dimZ` of 0 is 2D, and
// then `H_k` is not used.
float PatchSelect_CPU_main(float *Input, unsigned short *H_i, unsigned short *H_j,
                           unsigned short *H_k, float *Weights, int dimX, int dimY, int dimZ,
                           int SearchWindow, int SimilarWin, int NumNeighb, float h);

// The rest return the first value that they write.

// Takes such tables. In 2D, a `switchM` of 1 swaps `H_i` and `H_j`.
float Nonlocal_TV_CPU_main(float *Input, float *Output, unsigned short *H_i, unsigned short *H_j,
                           unsigned short *H_k, float *Weights, int dimX, int dimY, int dimZ,
                           int NumNeighb, float lambda, int iterations, int switchM);

float TNV_CPU_main(float *Input, float *Output, float lambda, int iterations, float tolerance,
                   int dimX, int dimY, int channels);

// 2 lambda TV(U), plus the squared distance from `U0` if `type` is 1 rather than 2.
float TV_energy2D(float *U, float *U0, float *energy, float lambda, int type, int dimX, int dimY);

float TV_energy3D(float *U, float *U0, float *energy, float lambda, int type, int dimX, int dimY,
                  int dimZ);

float Im_scale2D(float *Input, float *Scaled, int width, int height, int new_width, int new_height);

#ifdef __cplusplus
}
#endif

#endif

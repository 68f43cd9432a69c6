// The GPU functions of the CCPi Regularisation Toolkit, release 23 and later. Link -lcilregcuda.
//
// They are those of cilreg.h, except that all return 0 or -1, and that any `nonneg` but 0 clamps.
// `gpu_device` is a GPU's number, or -1 for the current one. Without a GPU they run on the CPU.
// Images may be in device memory, but `infovector` and an array of lambdas are in host memory.

#ifndef RECORE_CILREGCUDA_H
#define RECORE_CILREGCUDA_H

// The original headers include these, and their callers lean on that.
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

int TV_ROF_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                    float tau, float epsil, int gpu_device, int dimX, int dimY, int dimZ);

// The same with the lambda of TV_ROF_CPU_main. The toolkit has no such function.
int recore_ccpi_weighted_rof(float *Input, float *Output, float *infovector, float *lambda,
                             int lambda_is_array, int iterations, float tau, float epsil,
                             int gpu_device, int dimX, int dimY, int dimZ);

// librecore exports this name with the arguments of release 21, and the dynamic linker may find it
// there first. So callers get a second name.
#define TV_FGP_GPU_main recore_ccpi_fgp_23
int TV_FGP_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                    float epsil, int methodTV, int nonneg, int gpu_device, int dimX, int dimY,
                    int dimZ);

// As in the original, each check of `epsil` overwrites the dual field's x component.
int TV_PD_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                   float epsil, float lipschitz, int methodTV, int nonneg, int gpu_device, int dimX,
                   int dimY, int dimZ);

int TV_SB_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                   float epsil, int methodTV, int gpu_device, int dimX, int dimY, int dimZ);

int TGV_GPU_main(float *Input, float *Output, float *infovector, float lambda, float alpha1,
                 float alpha0, int iterations, float L2, float epsil, int gpu_device, int dimX,
                 int dimY, int dimZ);

int LLT_ROF_GPU_main(float *Input, float *Output, float *infovector, float lambda_rof,
                     float lambda_llt, int iterations, float tau, float epsil, int gpu_device,
                     int dimX, int dimY, int dimZ);

int NonlDiff_GPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                      int iterations, float tau, int penalty, float epsil, int gpu_device, int dimX,
                      int dimY, int dimZ);

int Diffus4th_GPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                       int iterations, float tau, float epsil, int gpu_device, int dimX, int dimY,
                       int dimZ);

int dTV_FGP_GPU_main(float *Input, float *Reference, float *Output, float *infovector, float lambda,
                     int iterations, float epsil, float eta, int methodTV, int nonneg,
                     int gpu_device, int dimX, int dimY, int dimZ);

int PatchSelect_GPU_main(float *Input, unsigned short *H_i, unsigned short *H_j, float *Weights,
                         int dimX, int dimY, int SearchWindow, int SimilarWin, int NumNeighb,
                         float h, int gpu_device);

#ifdef __cplusplus
}

// The toolkit's own mex wrappers still call the forms of release 21, which take the current GPU.

inline int TV_ROF_GPU_main(float *Input, float *Output, float *infovector, float *lambda,
                           int lambda_is_array, int iterations, float tau, float epsil, int dimX,
                           int dimY, int dimZ) {
  return recore_ccpi_weighted_rof(Input, Output, infovector, lambda, lambda_is_array, iterations,
                                  tau, epsil, -1, dimX, dimY, dimZ);
}

inline int TV_FGP_GPU_main(float *Input, float *Output, float *infovector, float lambda,
                           int iterations, float epsil, int methodTV, int nonneg, int dimX,
                           int dimY, int dimZ) {
  return TV_FGP_GPU_main(Input, Output, infovector, lambda, iterations, epsil, methodTV, nonneg, -1,
                         dimX, dimY, dimZ);
}

inline int TV_PD_GPU_main(float *Input, float *Output, float *infovector, float lambda,
                          int iterations, float epsil, float lipschitz, int methodTV, int nonneg,
                          int dimX, int dimY, int dimZ) {
  return TV_PD_GPU_main(Input, Output, infovector, lambda, iterations, epsil, lipschitz, methodTV,
                        nonneg, -1, dimX, dimY, dimZ);
}

inline int TV_SB_GPU_main(float *Input, float *Output, float *infovector, float lambda,
                          int iterations, float epsil, int methodTV, int dimX, int dimY, int dimZ) {
  return TV_SB_GPU_main(Input, Output, infovector, lambda, iterations, epsil, methodTV, -1, dimX,
                        dimY, dimZ);
}

inline int TGV_GPU_main(float *Input, float *Output, float *infovector, float lambda, float alpha1,
                        float alpha0, int iterations, float L2, float epsil, int dimX, int dimY,
                        int dimZ) {
  return TGV_GPU_main(Input, Output, infovector, lambda, alpha1, alpha0, iterations, L2, epsil, -1,
                      dimX, dimY, dimZ);
}

inline int LLT_ROF_GPU_main(float *Input, float *Output, float *infovector, float lambda_rof,
                            float lambda_llt, int iterations, float tau, float epsil, int dimX,
                            int dimY, int dimZ) {
  return LLT_ROF_GPU_main(Input, Output, infovector, lambda_rof, lambda_llt, iterations, tau, epsil,
                          -1, dimX, dimY, dimZ);
}

inline int NonlDiff_GPU_main(float *Input, float *Output, float *infovector, float lambda,
                             float sigma, int iterations, float tau, int penalty, float epsil,
                             int dimX, int dimY, int dimZ) {
  return NonlDiff_GPU_main(Input, Output, infovector, lambda, sigma, iterations, tau, penalty,
                           epsil, -1, dimX, dimY, dimZ);
}

inline int Diffus4th_GPU_main(float *Input, float *Output, float *infovector, float lambda,
                              float sigma, int iterations, float tau, float epsil, int dimX,
                              int dimY, int dimZ) {
  return Diffus4th_GPU_main(Input, Output, infovector, lambda, sigma, iterations, tau, epsil, -1,
                            dimX, dimY, dimZ);
}

inline int dTV_FGP_GPU_main(float *Input, float *Reference, float *Output, float *infovector,
                            float lambda, int iterations, float epsil, float eta, int methodTV,
                            int nonneg, int dimX, int dimY, int dimZ) {
  return dTV_FGP_GPU_main(Input, Reference, Output, infovector, lambda, iterations, epsil, eta,
                          methodTV, nonneg, -1, dimX, dimY, dimZ);
}

inline int PatchSelect_GPU_main(float *Input, unsigned short *H_i, unsigned short *H_j,
                                float *Weights, int dimX, int dimY, int SearchWindow,
                                int SimilarWin, int NumNeighb, float h) {
  return PatchSelect_GPU_main(Input, H_i, H_j, Weights, dimX, dimY, SearchWindow, SimilarWin,
                              NumNeighb, h, -1);
}

#endif

#endif

// Takes the place of the toolkit's libcilregcuda.so, from release 23 on.

#include "cilregcuda.h"

#include "adapters.h"

#undef TV_FGP_GPU_main
#define TV_FGP_GPU_main TV_FGP_GPU_main_of_librecore
#include "legacy/TV_FGP_GPU_core.h"
#undef TV_FGP_GPU_main

#define ENTRY ((Entry){__func__, {RECORE_BACKEND_AUTO, gpu_device, NULL}, .follows_openmp = false})

#define LEAST_PATCH_DISTANCE 1e-8f

int TV_ROF_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                    float tau, float epsil, int gpu_device, int dimX, int dimY, int dimZ) {
  return rof(RUN(ENTRY), &lambda, false, tau);
}

int recore_ccpi_weighted_rof(float *Input, float *Output, float *infovector, float *lambda,
                             int lambda_is_array, int iterations, float tau, float epsil,
                             int gpu_device, int dimX, int dimY, int dimZ) {
  return rof(RUN(ENTRY), lambda, lambda_is_array, tau);
}

int recore_ccpi_fgp_23(float *Input, float *Output, float *infovector, float lambda, int iterations,
                       float epsil, int methodTV, int nonneg, int gpu_device, int dimX, int dimY,
                       int dimZ) {
  // librecore has this one, which also takes an infovector in device memory.
  return recore_ccpi_fgp(Input, Output, infovector, lambda, iterations, epsil, methodTV, nonneg,
                         gpu_device, dimX, dimY, dimZ, FGP_STEP_DIVISOR);
}

__typeof__(recore_ccpi_fgp_23) TV_FGP_GPU_main __attribute__((alias("recore_ccpi_fgp_23")));

int TV_PD_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                   float epsil, float lipschitz, int methodTV, int nonneg, int gpu_device, int dimX,
                   int dimY, int dimZ) {
  return pd(RUN(ENTRY), lambda, lipschitz, (Variant){methodTV, nonneg}, true);
}

int TV_SB_GPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                   float epsil, int methodTV, int gpu_device, int dimX, int dimY, int dimZ) {
  return sb(RUN(ENTRY), lambda, methodTV);
}

int TGV_GPU_main(float *Input, float *Output, float *infovector, float lambda, float alpha1,
                 float alpha0, int iterations, float L2, float epsil, int gpu_device, int dimX,
                 int dimY, int dimZ) {
  return tgv(RUN(ENTRY), lambda, alpha1, alpha0, L2);
}

int LLT_ROF_GPU_main(float *Input, float *Output, float *infovector, float lambda_rof,
                     float lambda_llt, int iterations, float tau, float epsil, int gpu_device,
                     int dimX, int dimY, int dimZ) {
  return llt(RUN(ENTRY), lambda_rof, lambda_llt, tau);
}

int NonlDiff_GPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                      int iterations, float tau, int penalty, float epsil, int gpu_device, int dimX,
                      int dimY, int dimZ) {
  return ndf(RUN(ENTRY), lambda, sigma, tau, penalty);
}

int Diffus4th_GPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                       int iterations, float tau, float epsil, int gpu_device, int dimX, int dimY,
                       int dimZ) {
  return diff4(RUN(ENTRY), lambda, sigma, tau);
}

int dTV_FGP_GPU_main(float *Input, float *Reference, float *Output, float *infovector, float lambda,
                     int iterations, float epsil, float eta, int methodTV, int nonneg,
                     int gpu_device, int dimX, int dimY, int dimZ) {
  return dtv(RUN(ENTRY), Reference, lambda, eta, (Variant){methodTV, nonneg});
}

int PatchSelect_GPU_main(float *Input, unsigned short *H_i, unsigned short *H_j, float *Weights,
                         int dimX, int dimY, int SearchWindow, int SimilarWin, int NumNeighb,
                         float h, int gpu_device) {
  const Tables tables = {H_i, H_j, NULL, Weights, dimX, dimY, 1, NumNeighb};
  return patch_select(ENTRY, Input, tables, SearchWindow, SimilarWin, h, LEAST_PATCH_DISTANCE);
}

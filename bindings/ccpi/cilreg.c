// Takes the place of the toolkit's libcilreg.so.

#include "cilreg.h"

#include "adapters.h"

// Callers of a CPU function may share a node, whose GPUs are not theirs unless they say so.
static recore_backend allowed_backend(void) {
  const char *wish = getenv("RECORE_BACKEND");
  return wish && *wish ? RECORE_BACKEND_AUTO : RECORE_BACKEND_CPU;
}

#define ENTRY_ON(backend) ((Entry){__func__, {backend, -1, NULL}, .follows_openmp = true})
#define ENTRY ENTRY_ON(allowed_backend())
// For the jobs that have no GPU code.
#define CPU_ENTRY ENTRY_ON(RECORE_BACKEND_CPU)

#define LEAST_PATCH_DISTANCE 1e-12f

static Variant variant(int methodTV, int nonneg) { return (Variant){methodTV != 0, nonneg == 1}; }

float TV_ROF_CPU_main(float *Input, float *Output, float *infovector, float *lambda,
                      int lambda_is_array, int iterations, float tau, float epsil, int dimX,
                      int dimY, int dimZ) {
  return rof(RUN(ENTRY), lambda, lambda_is_array, tau);
}

float TV_FGP_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                      float epsil, int methodTV, int nonneg, int dimX, int dimY, int dimZ) {
  return fgp(RUN(ENTRY), lambda, variant(methodTV, nonneg));
}

float PDTV_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                    float epsil, float lipschitz, int methodTV, int nonneg, int dimX, int dimY,
                    int dimZ) {
  return pd(RUN(ENTRY), lambda, lipschitz, variant(methodTV, nonneg), false);
}

float SB_TV_CPU_main(float *Input, float *Output, float *infovector, float lambda, int iterations,
                     float epsil, int methodTV, int dimX, int dimY, int dimZ) {
  return sb(RUN(ENTRY), lambda, methodTV);
}

float TGV_main(float *Input, float *Output, float *infovector, float lambda, float alpha1,
               float alpha0, int iterations, float L2, float epsil, int dimX, int dimY, int dimZ) {
  return tgv(RUN(ENTRY), lambda, alpha1, alpha0, L2);
}

float LLT_ROF_CPU_main(float *Input, float *Output, float *infovector, float lambda_rof,
                       float lambda_llt, int iterations, float tau, float epsil, int dimX, int dimY,
                       int dimZ) {
  return llt(RUN(ENTRY), lambda_rof, lambda_llt, tau);
}

float Diffusion_CPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                         int iterations, float tau, int penalty, float epsil, int dimX, int dimY,
                         int dimZ) {
  return ndf(RUN(ENTRY), lambda, sigma, tau, penalty);
}

float Diffus4th_CPU_main(float *Input, float *Output, float *infovector, float lambda, float sigma,
                         int iterations, float tau, float epsil, int dimX, int dimY, int dimZ) {
  return diff4(RUN(ENTRY), lambda, sigma, tau);
}

float dTV_FGP_CPU_main(float *Input, float *Reference, float *Output, float *infovector,
                       float lambda, int iterations, float epsil, float eta, int methodTV,
                       int nonneg, int dimX, int dimY, int dimZ) {
  return dtv(RUN(ENTRY), Reference, lambda, eta, variant(methodTV, nonneg));
}

// Takes them from the parameters of an entry point, by their names.
#define TABLES(x, y) \
  ((Tables){x, y, dimZ ? H_k : NULL, Weights, dimX, dimY, dimZ ? dimZ : 1, NumNeighb})

float PatchSelect_CPU_main(float *Input, unsigned short *H_i, unsigned short *H_j,
                           unsigned short *H_k, float *Weights, int dimX, int dimY, int dimZ,
                           int SearchWindow, int SimilarWin, int NumNeighb, float h) {
  const int status = patch_select(ENTRY, Input, TABLES(H_i, H_j), SearchWindow, SimilarWin, h,
                                  LEAST_PATCH_DISTANCE);
  return status ? status : 1;
}

float Nonlocal_TV_CPU_main(float *Input, float *Output, unsigned short *H_i, unsigned short *H_j,
                           unsigned short *H_k, float *Weights, int dimX, int dimY, int dimZ,
                           int NumNeighb, float lambda, int iterations, int switchM) {
  const Entry entry = CPU_ENTRY;
  const Tables tables = dimZ == 0 && switchM == 1 ? TABLES(H_j, H_i) : TABLES(H_i, H_j);
  OPTIONS(nltv, entry);
  options.lambda = lambda;
  options.iterations = iterations;
  const int32_t entered = enter(entry);
  const recore_status status =
      recore_nltv_denoise(Input, Output, tables.x, tables.y, tables.z, tables.weights, tables.width,
                          tables.height, tables.depth, tables.neighbours, &options);
  return leave(entry, entered, status) ? -1 : Output[0];
}

float TNV_CPU_main(float *Input, float *Output, float lambda, int iterations, float tolerance,
                   int dimX, int dimY, int channels) {
  const Entry entry = CPU_ENTRY;
  OPTIONS(tnv, entry);
  options.lambda = lambda;
  options.iterations = iterations;
  // Neither is ever met.
  options.tolerance = tolerance < 0 ? 0 : tolerance;
  const int32_t entered = enter(entry);
  const recore_status status =
      recore_tnv_denoise(Input, Output, dimX, dimY, channels ? channels : 1, &options, NULL);
  return leave(entry, entered, status) ? -1 : Output[0];
}

static float tv_energy(Entry entry, const float *U, const float *U0, float *energy, float lambda,
                       int type, int dimX, int dimY, int dimZ) {
  if (type != 1 && type != 2) return refuse(entry, "type must be 1 or 2");
  if (type == 1 && !U0) return refuse(entry, "U0 is null");
  if (!energy) return refuse(entry, "energy is null");
  OPTIONS(tv_energy, entry);
  options.lambda = lambda;
  double sum;
  const int32_t entered = enter(entry);
  const recore_status status =
      recore_tv_energy(U, type == 1 ? U0 : NULL, dimX, dimY, dimZ ? dimZ : 1, &options, &sum);
  if (leave(entry, entered, status)) return -1;
  *energy = sum;
  return *energy;
}

float TV_energy2D(float *U, float *U0, float *energy, float lambda, int type, int dimX, int dimY) {
  return tv_energy(CPU_ENTRY, U, U0, energy, lambda, type, dimX, dimY, 1);
}

float TV_energy3D(float *U, float *U0, float *energy, float lambda, int type, int dimX, int dimY,
                  int dimZ) {
  return tv_energy(CPU_ENTRY, U, U0, energy, lambda, type, dimX, dimY, dimZ);
}

float Im_scale2D(float *Input, float *Scaled, int width, int height, int new_width,
                 int new_height) {
  const Entry entry = CPU_ENTRY;
  OPTIONS(resize, entry);
  const int32_t entered = enter(entry);
  const recore_status status =
      recore_resize(Input, Scaled, width, height, new_width, new_height, &options);
  return leave(entry, entered, status) ? -1 : Scaled[0];
}

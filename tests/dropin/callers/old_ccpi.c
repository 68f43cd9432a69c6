// Plays the part of a user's old libcilregcuda.so: a plain isotropic FGP with the signature and the
// 3D step of a GENERATION, and one other regulariser. With NO_GPU, its FGP fails as CCPi's does.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef STEP_DIVISOR
#define STEP_DIVISOR (GENERATION < 23 ? 26 : 12)
#endif
#ifndef NO_GPU
#define NO_GPU 0
#endif

int old_fgp_calls;

int TV_ROF_GPU_main(void) { return GENERATION; }

static void fgp(const float *input, float *output, float lambda, int iterations,
                const int sides[3]) {
  const int count = sides[0] * sides[1] * sides[2], strides[] = {1, sides[0], sides[0] * sides[1]};
  const double rate = 1 / ((sides[2] > 1 ? STEP_DIVISOR : 8) * lambda);
  double (*dual)[3] = calloc(count, sizeof *dual), (*lead)[3] = calloc(count, sizeof *lead);
  for (double t = 1; iterations > 0; iterations--) {
    const double next_t = (1 + sqrt(1 + 4 * t * t)) / 2;
    for (int i = 0; i < count; i++) {
      double divergence = 0;
      for (int a = 0; a < 3; a++) {
        divergence += lead[i][a] - (i / strides[a] % sides[a] ? lead[i - strides[a]][a] : 0);
      }
      output[i] = input[i] - lambda * divergence;
    }
    for (int i = 0; i < count; i++) {
      double moved[3];
      for (int a = 0; a < 3; a++) {
        const int ahead = i / strides[a] % sides[a] < sides[a] - 1 ? i + strides[a] : i;
        moved[a] = lead[i][a] + rate * (output[i] - output[ahead]);
      }
      const double length = fmax(1, hypot(hypot(moved[0], moved[1]), moved[2]));
      for (int a = 0; a < 3; a++) {
        lead[i][a] = moved[a] / length + (t - 1) / next_t * (moved[a] / length - dual[i][a]);
        dual[i][a] = moved[a] / length;
      }
    }
    t = next_t;
  }
  free(dual);
  free(lead);
}

int TV_FGP_GPU_main(float *input, float *output, float *info, float lambda, int iterations,
                    float epsil, int method, int nonneg,
#if GENERATION >= 22
                    int device,
#endif
                    int x, int y, int z) {
#if GENERATION < 22
  const int device = 0;
#endif
  old_fgp_calls++;
  if (NO_GPU) return fputs("no CUDA device\n", stderr), -1;
  if (device != 0 || x < 1 || epsil || method || nonneg) return -1;
  fgp(input, output, lambda, iterations, (const int[]){x, y, z});
  info[0] = iterations;
  info[1] = 0;
  return 0;
}

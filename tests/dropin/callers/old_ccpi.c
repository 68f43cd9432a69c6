// Plays the part of a user's old libcilregcuda.so: a plain FGP with the signature and the
// 3D step of a GENERATION, and one function that recore lacks. With NO_GPU, its FGP fails as CCPi's
// does. With CPU, it is a libcilreg.so. IDLE and CRASHING name one more function each.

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

int old_generation(void) { return GENERATION; }

#ifdef IDLE
int IDLE(void) { return 0; }
#endif
#ifdef CRASHING
int CRASHING(void) { abort(); }
#endif

// Returns the relative change at the last check. It never stops early.
static double fgp(const float *input, float *output, float lambda, int iterations, int anisotropic,
                  int nonneg, const int sides[3]) {
  const int count = sides[0] * sides[1] * sides[2], strides[] = {1, sides[0], sides[0] * sides[1]};
  const double rate = 1 / ((sides[2] > 1 ? STEP_DIVISOR : 8) * lambda);
  double (*dual)[3] = calloc(count, sizeof *dual), (*lead)[3] = calloc(count, sizeof *lead);
  double t = 1, change = 0;
  for (int iteration = 0; iteration < iterations; iteration++) {
    double step = 0, size = 0;
    const double next_t = (1 + sqrt(1 + 4 * t * t)) / 2;
    for (int i = 0; i < count; i++) {
      double divergence = 0;
      for (int a = 0; a < 3; a++) {
        divergence += lead[i][a] - (i / strides[a] % sides[a] ? lead[i - strides[a]][a] : 0);
      }
      const double value = fmax(input[i] - lambda * divergence, nonneg ? 0 : -INFINITY);
      step = hypot(step, value - output[i]);
      size = hypot(size, value);
      output[i] = value;
    }
    if (iteration % 5 == 0) change = step / size;
    for (int i = 0; i < count; i++) {
      double moved[3];
      for (int a = 0; a < 3; a++) {
        const int ahead = i / strides[a] % sides[a] < sides[a] - 1 ? i + strides[a] : i;
        moved[a] = lead[i][a] + rate * (output[i] - output[ahead]);
      }
      const double length = hypot(hypot(moved[0], moved[1]), moved[2]);
      for (int a = 0; a < 3; a++) {
        const double projected = moved[a] / fmax(1, anisotropic ? fabs(moved[a]) : length);
        lead[i][a] = projected + (t - 1) / next_t * (projected - dual[i][a]);
        dual[i][a] = projected;
      }
    }
    t = next_t;
  }
  free(dual);
  free(lead);
  return change;
}

#ifdef CPU
#define FGP_MAIN float TV_FGP_CPU_main
#else
#define FGP_MAIN int TV_FGP_GPU_main
#define TAKES_DEVICE (GENERATION >= 22)
#endif

FGP_MAIN(float *input, float *output, float *info, float lambda, int iterations, float epsil,
         int anisotropic, int nonneg,
#if TAKES_DEVICE
         int device,
#endif
         int x, int y, int z) {
#if !TAKES_DEVICE
  const int device = 0;
#endif
  old_fgp_calls++;
  if (NO_GPU) return fputs("no CUDA device\n", stderr), -1;
  if (device != 0 || x < 1) return -1;
  const double change =
      fgp(input, output, lambda, iterations, anisotropic, nonneg, (const int[]){x, y, z});
  info[0] = iterations;
  info[1] = epsil ? change : 0;
  return 0;
}

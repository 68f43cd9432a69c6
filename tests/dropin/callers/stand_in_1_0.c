// What recore 1.0 put in the place of CCPi 23's libcilregcuda.so.

const char recore_ccpi_stand_in[] = "recore stand-in for CCPi generation 23";

int recore_ccpi_fgp(float *, float *, float *, float, int, float, int, int, int, int, int, int,
                    int);

int TV_FGP_GPU_main(float *input, float *output, float *info, float lambda, int iterations,
                    float epsil, int method, int nonneg, int device, int x, int y, int z) {
  return recore_ccpi_fgp(input, output, info, lambda, iterations, epsil, method, nonneg, device, x,
                         y, z, 12);
}

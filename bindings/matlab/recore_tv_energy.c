// See recore_tv_energy.m.

#include "denoisers.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  REQUIRE((nrhs == 2 || nrhs == 3) && nlhs <= 1,
          "usage: recore_tv_energy(image, lambda, original)");
  const mxArray *image = prhs[0], *original = nrhs == 3 ? prhs[2] : NULL;
  check_array("image", image, 3);
  if (original) require_size_of(image, "original", original);

  recore_tv_energy_options options;
  raise_if_failed(recore_tv_energy_defaults(&options, sizeof options));
  options.lambda = (float)number_of("lambda", prhs[1]);
  double energy;
  raise_if_failed(recore_tv_energy(floats_of(image), original ? floats_of(original) : NULL,
                                   extent(image, 0), extent(image, 1), extent(image, 2), &options,
                                   &energy));
  plhs[0] = mxCreateDoubleScalar(energy);
}

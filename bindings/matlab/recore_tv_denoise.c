// See recore_tv_denoise.m. TV treats all axes alike, so MATLAB's first one serves as x.

#include "arguments.h"

static mxArray *describe(const recore_tv_report *reports, int64_t count) {
  mxArray *info = mxCreateStructMatrix(1, 1, 0, NULL);
  mxArray *iterations = mxCreateDoubleMatrix(1, count, mxREAL);
  mxArray *change = mxCreateDoubleMatrix(1, count, mxREAL);
  mxArray *stopped = mxCreateLogicalMatrix(1, count);
  for (int64_t i = 0; i < count; i++) {
    mxGetPr(iterations)[i] = (double)reports[i].iterations;
    mxGetPr(change)[i] = reports[i].change;
    mxGetLogicals(stopped)[i] = reports[i].stopped;
  }
  set_field(info, "iterations", iterations);
  set_field(info, "change", change);
  set_field(info, "stopped", stopped);
  set_field(info, "backend", last_backend());
  return info;
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(2, nrhs, prhs, "recore_tv_denoise(image, lambda, name, value)");
  const mxArray *image = prhs[0];
  check_array("image", image, 3);

  recore_tv_options options;
  raise_if_failed(recore_tv_defaults(&options, sizeof options));
  options.lambda = (float)number_of("lambda", prhs[1]);
  options.iterations = take_whole(pairs, "Iterations", options.iterations);
  options.tolerance = (float)take_number(pairs, "Tolerance", options.tolerance);
  options.anisotropic = take_flag(pairs, "Anisotropic");
  options.nonnegative = take_flag(pairs, "Nonnegative");
  options.step_divisor = take_whole(pairs, "StepDivisor", options.step_divisor);
  options.batch = take_flag(pairs, "Slices") ? extent(image, 2) : 1;
  options.placement = take_placement_last(pairs);

  const float *input = floats_of(image);
  for (size_t i = 0, count = mxGetNumberOfElements(image); i < count; i++) {
    REQUIRE(isfinite(input[i]), "image(%.0f) is not finite in single precision", i + 1.0);
  }
  mxArray *output = new_floats_like(image);
  recore_tv_report *reports = mxCalloc(options.batch, sizeof *reports);
  raise_if_failed(recore_tv_denoise(input, mxGetData(output), extent(image, 0), extent(image, 1),
                                    extent(image, 2) / options.batch, &options, reports));
  if (nlhs > 1) plhs[1] = describe(reports, options.batch);
  plhs[0] = in_precision_of(image, output);
}

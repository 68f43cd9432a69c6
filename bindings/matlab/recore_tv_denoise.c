// See recore_tv_denoise.m. TV treats all axes alike, so MATLAB's first one serves as x.

#include "denoisers.h"

// An isotropic step is a difference of pixels over a multiple of lambda, and must be finite.
static void refuse_overflow(const recore_tv_options *options, bool is_volume, double least,
                            double most) {
  if (options->anisotropic || options->iterations < 1 || !(options->lambda > 0)) return;
  const double divisor = (is_volume ? options->step_divisor : 8) * (double)options->lambda;
  const double rate = options->lambda < 1e-34 ? 1e27 : 1 / divisor;
  const double span = most - (options->nonnegative ? fmax(least, 0) : least);
  if (divisor > 0) require_range("image", least, most, span, rate);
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
  const int64_t depth = extent(image, 2) / options.batch;
  double least, most;
  scan("image", input, mxGetNumberOfElements(image), &least, &most);
  refuse_overflow(&options, depth > 1, least, most);
  if (options.iterations > 0) warn_if_small("lambda", options.lambda, image, most - least);

  mxArray *output = new_floats_like(image);
  recore_tv_report *reports = mxCalloc(options.batch, sizeof *reports);
  raise_if_failed(recore_tv_denoise(input, mxGetData(output), extent(image, 0), extent(image, 1),
                                    depth, &options, reports));
  if (nlhs > 1) plhs[1] = describe(reports, options.batch);
  plhs[0] = in_precision_of(image, output);
}

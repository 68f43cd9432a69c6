// See recore_tv_denoise.m. TV treats all axes alike, so MATLAB's first one serves as x.

#include <float.h>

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

// Refuses NaN and infinity. Gives the least and the greatest pixel.
static void scan(const float *pixels, size_t count, double *least, double *most) {
  *least = *most = pixels[0];
  for (size_t i = 0; i < count; i++) {
    REQUIRE(isfinite(pixels[i]), "image(%.0f) is not finite in single precision", i + 1.0);
    if (pixels[i] < *least) *least = pixels[i];
    if (pixels[i] > *most) *most = pixels[i];
  }
}

// An isotropic step is a difference of pixels over a multiple of lambda, and must be finite.
static void refuse_overflow(const recore_tv_options *options, bool is_volume, double least,
                            double most) {
  if (options->anisotropic || options->iterations < 1 || !(options->lambda > 0)) return;
  const double divisor = (is_volume ? options->step_divisor : 8) * (double)options->lambda;
  const double rate = options->lambda < 1e-34 ? 1e27 : 1 / divisor;
  const double span = most - (options->nonnegative ? fmax(least, 0) : least);
  REQUIRE(divisor <= 0 || span * fmax(rate, 1) <= FLT_MAX,
          "image has values from %.4g to %.4g, which at this lambda overflow single precision. "
          "If one of them marks missing data, replace it.",
          least, most);
}

static void warn_of_small_lambda(const mxArray *image, const recore_tv_options *options,
                                 double span) {
  const double lambda = options->lambda;
  if (mxIsDouble(image) || mxIsSingle(image) || options->iterations < 1) return;
  if (!(0 < lambda && lambda < 1 && lambda < 0.01 * span)) return;
  const double scale = mxIsUint8(image) ? 255 : mxIsUint16(image) ? 65535 : span;
  mexWarnMsgIdAndTxt("recore:smallLambda",
                     "lambda is %g, which changes next to nothing: the %s image is not scaled to "
                     "the range from 0 to 1. Pass lambda = %.4g, which is %.0f times as much, or "
                     "single(image) if this lambda is meant.",
                     lambda, mxGetClassName(image), lambda * scale, scale);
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
  scan(input, mxGetNumberOfElements(image), &least, &most);
  refuse_overflow(&options, depth > 1, least, most);
  warn_of_small_lambda(image, &options, most - least);

  mxArray *output = new_floats_like(image);
  recore_tv_report *reports = mxCalloc(options.batch, sizeof *reports);
  raise_if_failed(recore_tv_denoise(input, mxGetData(output), extent(image, 0), extent(image, 1),
                                    depth, &options, reports));
  if (nlhs > 1) plhs[1] = describe(reports, options.batch);
  plhs[0] = in_precision_of(image, output);
}

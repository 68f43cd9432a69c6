// What the mex functions that denoise share: checks of the image, and their reports.
#pragma once

#include <float.h>

#include "arguments.h"

static inline mxArray *describe(const recore_tv_report *reports, int64_t count) {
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
static inline void scan(const char *name, const float *pixels, size_t count, double *least,
                        double *most) {
  *least = *most = pixels[0];
  for (size_t i = 0; i < count; i++) {
    REQUIRE(isfinite(pixels[i]), "%s(%.0f) is not finite in single precision", name, i + 1.0);
    if (pixels[i] < *least) *least = pixels[i];
    if (pixels[i] > *most) *most = pixels[i];
  }
}

// Refuses a range of values that overflows once it is multiplied by `gain`.
static inline void require_range(const char *name, double least, double most, double span,
                                 double gain) {
  REQUIRE(span * fmax(gain, 1) <= FLT_MAX,
          "%s has values from %.4g to %.4g, which at this lambda overflow single precision. "
          "If one of them marks missing data, replace it.",
          name, least, most);
}

// For an argument that is in the image's own units.
static inline void warn_if_small(const char *name, double value, const mxArray *image,
                                 double span) {
  if (mxIsDouble(image) || mxIsSingle(image)) return;
  if (!(0 < value && value < 1 && value < 0.01 * span)) return;
  const double scale = mxIsUint8(image) ? 255 : mxIsUint16(image) ? 65535 : span;
  mexWarnMsgIdAndTxt("recore:smallLambda",
                     "%s is %g, which changes next to nothing: the %s image is not scaled to "
                     "the range from 0 to 1. Pass %s = %.4g, which is %.0f times as much, or "
                     "single(image) if this %s is meant.",
                     name, value, mxGetClassName(image), name, value * scale, scale, name);
}

static inline void require_size_of(const mxArray *image, const char *name, const mxArray *array) {
  check_array(name, array, 3);
  for (int axis = 0; axis < 3; axis++) {
    REQUIRE(extent(array, axis) == extent(image, axis), "%s must have the image's size", name);
  }
}

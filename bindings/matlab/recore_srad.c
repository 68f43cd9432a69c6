// See recore_srad.m. SRAD treats both axes alike, so MATLAB's first one serves as x.

#include "arguments.h"

// False if it is not given.
static bool take_range(Pairs pairs, const char *name, int64_t size, int64_t *start,
                       int64_t *length) {
  if (!take(pairs, name)) return false;
  int64_t range[2] = {1, size};
  take_two_whole(pairs, name, range);
  REQUIRE(1 <= range[0] && range[0] <= range[1] && range[1] <= size,
          "%s must be [first last], within 1 to %.0f", name, (double)size);
  *start = range[0] - 1;
  *length = range[1] - *start;
  return true;
}

static const uint8_t *take_mask(Pairs pairs, const mxArray *image) {
  const mxArray *mask = take(pairs, "Mask");
  if (!mask) return NULL;
  check_array("Mask", mask, 2);
  REQUIRE(extent(mask, 0) == extent(image, 0) && extent(mask, 1) == extent(image, 1),
          "Mask must have the image's rows and columns");
  return mxGetData(as_flags(mask));
}

static void warn_of_speckle(bool is_chosen, float speckle) {
  if (!is_chosen) {
    mexWarnMsgIdAndTxt("recore:wholeImage",
                       "The speckle is measured over the whole image, which blurs its edges. Pass "
                       "'AutoRegion', true, or 'Rows' and 'Columns', or 'Looks'.");
  } else if (speckle < 1e-12f) {
    mexWarnMsgIdAndTxt("recore:noSpeckle",
                       "The region is black, flat or outside the mask, so nothing was smoothed.");
  }
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(1, nrhs, prhs, "recore_srad(image, name, value)");
  const mxArray *image = prhs[0];
  check_array("image", image, 2);
  const int64_t rows = extent(image, 0), columns = extent(image, 1);

  recore_srad_options options;
  raise_if_failed(recore_srad_defaults(&options, sizeof options));
  options.iterations = take_whole(pairs, "Iterations", options.iterations);
  options.lambda = (float)take_number(pairs, "Lambda", options.lambda);
  options.log_scale = (float)take_number(pairs, "LogScale", options.log_scale);
  bool is_chosen = take_range(pairs, "Rows", rows, &options.region_x, &options.region_width);
  is_chosen |= take_range(pairs, "Columns", columns, &options.region_y, &options.region_height);
  options.auto_region = take_flag(pairs, "AutoRegion");
  options.looks = (float)take_number(pairs, "Looks", 0);
  is_chosen |= options.auto_region || options.looks != 0;
  options.decibels = take_flag(pairs, "Decibels");
  options.mask = take_mask(pairs, image);
  float speckle;
  options.speckle = &speckle;
  options.placement = take_placement_last(pairs);

  const float *input = floats_of(image);
  for (size_t i = 0, count = mxGetNumberOfElements(image); i < count; i++) {
    if (options.decibels || (options.mask && !options.mask[i])) continue;
    // recore would refuse it too, but name it by x and y.
    REQUIRE(isfinite(input[i]) && input[i] >= 0,
            "image(%.0f) is negative or not finite. See 'Decibels' and 'Mask'", i + 1.0);
  }
  mxArray *output = new_floats_like(image);
  raise_if_failed(recore_srad(input, mxGetData(output), rows, columns, &options));
  if (options.iterations > 0 && options.lambda > 0) warn_of_speckle(is_chosen, speckle);
  if (nlhs > 1) plhs[1] = last_backend();
  plhs[0] = in_precision_of(image, output);
}

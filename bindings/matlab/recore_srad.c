// See recore_srad.m. SRAD treats both axes alike, so MATLAB's first one serves as x.

#include "arguments.h"

static void take_range(Pairs pairs, const char *name, int64_t size, int64_t *start,
                       int64_t *length) {
  int64_t range[2] = {1, size};
  take_two_whole(pairs, name, range);
  REQUIRE(1 <= range[0] && range[0] <= range[1] && range[1] <= size,
          "%s must be [first last], within 1 to %.0f", name, (double)size);
  *start = range[0] - 1;
  *length = range[1] - *start;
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
  take_range(pairs, "Rows", rows, &options.region_x, &options.region_width);
  take_range(pairs, "Columns", columns, &options.region_y, &options.region_height);
  options.placement = take_placement_last(pairs);

  const float *input = floats_of(image);
  for (size_t i = 0, count = mxGetNumberOfElements(image); i < count; i++) {
    // recore would refuse it too, but name it by x and y.
    REQUIRE(isfinite(input[i]) && input[i] >= 0, "image(%.0f) is negative or not finite", i + 1.0);
  }
  mxArray *output = new_floats_like(image);
  raise_if_failed(recore_srad(input, mxGetData(output), rows, columns, &options));
  if (nlhs > 1) plhs[1] = last_backend();
  plhs[0] = in_precision_of(image, output);
}

// See recore_poisson_blend.m.

#include "arguments.h"

// Turns rows x columns x channels into interleaved rows, and back.
static mxArray *reverse_axes(const mxArray *array) {
  mxArray *arguments[] = {(mxArray *)array, mxCreateDoubleMatrix(1, 3, mxREAL)}, *result;
  for (int i = 0; i < 3; i++) mxGetPr(arguments[1])[i] = 3 - i;
  mexCallMATLAB(1, &result, 2, arguments, "permute");
  return result;
}

static const uint8_t *pixels_of(const char *name, const mxArray *image) {
  check_array(name, image, 3);
  REQUIRE(mxIsUint8(image) && (extent(image, 2) == 3 || extent(image, 2) == 4),
          "%s must be a uint8 array with 3 or 4 channels", name);
  return mxGetData(reverse_axes(image));
}

static const uint8_t *alpha_of(const mxArray *source) {
  return (const uint8_t *)mxGetData(source) + 3 * extent(source, 0) * extent(source, 1);
}

static void warn_of_ignored_alpha(const mxArray *source) {
  const size_t pixels = extent(source, 0) * extent(source, 1);
  if (extent(source, 2) == 4 && memcmp(alpha_of(source), alpha_of(source) + 1, pixels - 1) != 0) {
    mexWarnMsgIdAndTxt("recore:alpha", "The alpha of source is not read. Pass 'Mask', 'alpha'.");
  }
}

static const uint8_t *take_mask(Pairs pairs, const mxArray *source) {
  const mxArray *mask = take(pairs, "Mask");
  if (!mask) {
    warn_of_ignored_alpha(source);
    return NULL;
  }
  const size_t pixels = extent(source, 0) * extent(source, 1);
  mxArray *plane = mxCreateLogicalMatrix(extent(source, 0), extent(source, 1));
  mxLogical *is_masked = mxGetLogicals(plane);
  if (text_of(mask)) {
    REQUIRE(strcasecmp(text_of(mask), "alpha") == 0 && extent(source, 2) == 4,
            "Mask must be an array, or 'alpha' for an RGBA source");
    const uint8_t *alpha = alpha_of(source);
    for (size_t i = 0; i < pixels; i++) is_masked[i] = alpha[i] >= 128;
    return mxGetData(reverse_axes(plane));
  }
  check_array("Mask", mask, 3);
  REQUIRE(extent(mask, 0) == extent(source, 0) && extent(mask, 1) == extent(source, 1),
          "Mask must have the rows and columns of source");
  if (extent(mask, 2) == 1) return mxGetData(reverse_axes(as_flags(mask)));
  const uint8_t *flags = mxGetData(as_flags(mask));
  for (size_t i = 0; i < pixels; i++) {
    is_masked[i] = flags[i] != 0;
    REQUIRE(extent(mask, 2) == 3 && !flags[i] == !flags[pixels + i] &&
                !flags[i] == !flags[2 * pixels + i],
            "Mask must have one channel, or three equal ones");
  }
  return mxGetData(reverse_axes(plane));
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(2, nrhs, prhs, "recore_poisson_blend(source, dest, name, value)");
  const mxArray *source = prhs[0], *dest = prhs[1];
  const uint8_t *source_pixels = pixels_of("source", source),
                *dest_pixels = pixels_of("dest", dest);
  REQUIRE(extent(source, 2) == extent(dest, 2), "source and dest must have the same channels");
  const uint8_t *mask = take_mask(pairs, source);

  recore_blend_options options;
  raise_if_failed(recore_blend_defaults(&options, sizeof options));
  int64_t position[2] = {1, 1};
  take_two_whole(pairs, "Position", position);
  options.offset_y = position[0] - 1;
  options.offset_x = position[1] - 1;
  options.iterations = take_whole(pairs, "Iterations", options.iterations);
  options.tolerance = take_number(pairs, "Tolerance", options.tolerance);
  options.mixed = take_flag(pairs, "Mixed");
  options.border_outside = take_flag(pairs, "BorderOutside");
  options.placement = take_placement_last(pairs);

  const mwSize shape[] = {extent(dest, 2), extent(dest, 1), extent(dest, 0)};
  mxArray *output = mxCreateNumericArray(3, shape, mxUINT8_CLASS, mxREAL);
  raise_if_failed(recore_poisson_blend(source_pixels, mask, extent(source, 1), extent(source, 0),
                                       dest_pixels, mxGetData(output), shape[1], shape[2],
                                       (int32_t)shape[0], &options));
  if (nlhs > 1) plhs[1] = last_backend();
  plhs[0] = reverse_axes(output);
}

// See recore_patch_select.m. MATLAB's first axis serves as x.

#include "denoisers.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(2, nrhs, prhs, "recore_patch_select(image, h, name, value)");
  const mxArray *image = prhs[0];
  check_array("image", image, 3);
  const int64_t width = extent(image, 0), height = extent(image, 1), depth = extent(image, 2);
  const bool is_volume = depth > 1;

  recore_patch_select_options options;
  raise_if_failed(recore_patch_select_defaults(&options, sizeof options));
  options.h = (float)number_of("h", prhs[1]);
  options.search_radius = take_whole(pairs, "SearchRadius", is_volume ? 3 : options.search_radius);
  options.patch_radius = take_whole(pairs, "PatchRadius", is_volume ? 1 : options.patch_radius);
  const int64_t neighbours = take_whole(pairs, "Neighbours", 15);
  REQUIRE(neighbours >= 1, "Neighbours must be at least 1");
  options.placement = take_placement_last(pairs);

  const float *input = floats_of(image);
  double least, most;
  scan("image", input, mxGetNumberOfElements(image), &least, &most);
  warn_if_small("h", options.h, image, most - least);

  const mwSize shape[] = {width, height, depth, neighbours, is_volume ? 3 : 2};
  mxArray *indices = mxCreateNumericArray(5, shape, mxUINT16_CLASS, mxREAL);
  mxArray *weights = mxCreateNumericArray(4, shape, mxSINGLE_CLASS, mxREAL);
  const size_t count = mxGetNumberOfElements(weights);
  uint16_t *x = mxGetData(indices), *y = x + count, *z = is_volume ? y + count : NULL;
  raise_if_failed(recore_patch_select(input, x, y, z, mxGetData(weights), width, height, depth,
                                      neighbours, &options));
  if (nlhs > 1) plhs[1] = weights;
  plhs[0] = indices;
}

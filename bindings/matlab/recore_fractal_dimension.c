// See recore_fractal_dimension.m.

#include "boxes.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(1, nrhs, prhs, "recore_fractal_dimension(grid, name, value)");
  const mxArray *grid = take_grid(pairs, prhs[0]);
  const int64_t shape[] = {extent(grid, 0), extent(grid, 1), extent(grid, 2), extent(grid, 3)};

  recore_box_options options = take_box_options(pairs);
  const int64_t min_side = take_whole(pairs, "MinSide", 0);
  const int64_t max_side = take_whole(pairs, "MaxSide", 0);
  options.placement = take_placement_last(pairs);

  recore_fractal_fit fit;
  raise_if_failed(recore_fractal_dimension(mxGetData(grid), shape, rank_of(grid), min_side,
                                           max_side, &fit, &options));
  plhs[0] = mxCreateDoubleScalar(fit.dimension);
  if (nlhs < 2) return;
  plhs[1] = mxCreateStructMatrix(1, 1, 0, NULL);
  set_field(plhs[1], "intercept", mxCreateDoubleScalar(fit.intercept));
  set_field(plhs[1], "rSquared", mxCreateDoubleScalar(fit.r_squared));
  set_field(plhs[1], "standardError", mxCreateDoubleScalar(fit.standard_error));
  set_field(plhs[1], "minSide", mxCreateDoubleScalar((double)fit.min_side));
  set_field(plhs[1], "maxSide", mxCreateDoubleScalar((double)fit.max_side));
}

// See recore_box_count.m.

#include "arguments.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(1, nrhs, prhs, "recore_box_count(grid, name, value)");
  const mxArray *grid = prhs[0];
  check_array("grid", grid, 4);
  const int64_t shape[] = {extent(grid, 0), extent(grid, 1), extent(grid, 2), extent(grid, 3)};

  recore_box_options options;
  raise_if_failed(recore_box_defaults(&options, sizeof options));
  options.placement = take_placement_last(pairs);

  int64_t counts[RECORE_BOX_MAX_LEVELS];
  const int32_t levels = recore_box_levels(shape, rank_of(grid));
  raise_if_failed(
      recore_box_count(mxGetData(as_flags(grid)), shape, rank_of(grid), counts, levels, &options));

  mxArray *sides = mxCreateDoubleMatrix(1, levels, mxREAL);
  plhs[0] = mxCreateDoubleMatrix(1, levels, mxREAL);
  for (int i = 0; i < levels; i++) {
    mxGetPr(plhs[0])[i] = (double)counts[i];
    mxGetPr(sides)[i] = ldexp(1, i);
  }
  if (nlhs > 1) plhs[1] = sides;
}

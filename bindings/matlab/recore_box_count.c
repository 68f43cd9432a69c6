// See recore_box_count.m.

#include "boxes.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs = pairs_after(1, nrhs, prhs, "recore_box_count(grid, name, value)");
  const mxArray *grid = take_grid(pairs, prhs[0]);
  const int64_t shape[] = {extent(grid, 0), extent(grid, 1), extent(grid, 2), extent(grid, 3)};

  recore_box_options options = take_box_options(pairs);
  options.placement = take_placement_last(pairs);

  const int32_t levels =
      options.sides ? options.side_count : recore_box_levels(shape, rank_of(grid));
  int64_t *counts = mxCalloc(levels, sizeof *counts);
  raise_if_failed(
      recore_box_count(mxGetData(grid), shape, rank_of(grid), counts, levels, &options));

  mxArray *sides = mxCreateDoubleMatrix(1, levels, mxREAL);
  plhs[0] = mxCreateDoubleMatrix(1, levels, mxREAL);
  for (int i = 0; i < levels; i++) {
    mxGetPr(plhs[0])[i] = (double)counts[i];
    mxGetPr(sides)[i] = options.sides ? (double)options.sides[i] : ldexp(1, i);
  }
  if (nlhs > 1) plhs[1] = sides;
}

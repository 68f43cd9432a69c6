// See recore_resize.m. MATLAB's first axis serves as x.

#include "arguments.h"

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  REQUIRE(nrhs == 3 && nlhs <= 1, "usage: recore_resize(image, rows, columns)");
  const mxArray *image = prhs[0];
  check_array("image", image, 2);
  const int64_t rows = whole("rows", number_of("rows", prhs[1]));
  const int64_t columns = whole("columns", number_of("columns", prhs[2]));
  REQUIRE(rows >= 1 && columns >= 1, "rows and columns must be at least 1");

  mxArray *output = mxCreateNumericMatrix(rows, columns, mxSINGLE_CLASS, mxREAL);
  raise_if_failed(recore_resize(floats_of(image), mxGetData(output), extent(image, 0),
                                extent(image, 1), rows, columns, NULL));
  plhs[0] = in_precision_of(image, output);
}

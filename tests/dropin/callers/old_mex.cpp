// [output, info] = old_mex(image, lambda, iterations, epsil, penalty)
// It is shaped like CCPi's wrapper: the same three headers, strcmp by way of the last, and MATLAB's
// dimensions passed as they come.

// clang-format off
#include "matrix.h"
#include "mex.h"
#include "TV_FGP_GPU_core.h"
// clang-format on

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  if (nlhs != 2 || nrhs != 5 || !mxIsSingle(prhs[0])) mexErrMsgTxt("see the usage in old_mex.cpp");
  const mwSize rank = mxGetNumberOfDimensions(prhs[0]), *sides = mxGetDimensions(prhs[0]);
  plhs[0] = mxCreateNumericArray(rank, sides, mxSINGLE_CLASS, mxREAL);
  plhs[1] = mxCreateNumericMatrix(2, 1, mxSINGLE_CLASS, mxREAL);
  const auto floats = [](const mxArray *array) { return static_cast<float *>(mxGetData(array)); };
  TV_FGP_GPU_main(floats(prhs[0]), floats(plhs[0]), floats(plhs[1]), mxGetScalar(prhs[1]),
                  mxGetScalar(prhs[2]), mxGetScalar(prhs[3]),
                  strcmp(mxArrayToString(prhs[4]), "l1") == 0, 0, sides[0], sides[1],
                  rank == 3 ? sides[2] : 1);
}

// A mex wrapper of a CPU function, with the includes of the toolkit's own: an image's TV.

#include "matrix.h"
#include "mex.h"
#include "utils.h"

void mexFunction(int output_count, mxArray *outputs[], int input_count, const mxArray *inputs[]) {
  if (output_count > 1 || input_count != 1) mexErrMsgTxt("usage: tv = old_energy_mex(image)");
  float *image = mxGetData(inputs[0]), energy;
  TV_energy2D(image, image, &energy, 0.5f, 2, mxGetM(inputs[0]), mxGetN(inputs[0]));
  outputs[0] = mxCreateDoubleScalar(energy);
}

// Does nothing: that it loads and runs shows that this build fits the GPU and its driver.
#include "common.cuh"

extern "C" __global__ void probe(int) { follow_stream(); }

// Does nothing: that it loads and runs shows that this build fits the GPU and its driver.
#include "common.cuh"
#include "cuda_abi.h"

extern "C" __global__ void probe(Probe) { follow_stream(); }

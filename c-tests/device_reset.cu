// A CUDA runtime program may call cudaDeviceReset between calls, as MATLAB's reset(gpuDevice) does.
#include <cuda_runtime.h>

#include <vector>

#include "check.h"
#include "recore.h"

constexpr int SIDE = 400, PIXELS = SIDE * SIDE;

static void denoise(const float *input, float *output, recore_backend backend) {
  recore_tv_options options;
  CHECK(recore_tv_defaults(&options, sizeof options) == RECORE_OK);
  options.placement.backend = backend;
  recore_tv_denoise(input, output, SIDE, SIDE, 1, &options, nullptr);
  fputs(recore_last_error(), stderr);
  CHECK(recore_last_status() == RECORE_OK);
}

static void check_equal(const std::vector<float> &got, const std::vector<float> &want) {
  for (int i = 0; i < PIXELS; i++) CHECK_CLOSE(got[i], want[i], 2e-5);
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return SKIPPED;

  std::vector<float> input(PIXELS), want(PIXELS);
  for (float &pixel : input) pixel = rand() % 256 / 255.0f;
  denoise(input.data(), want.data(), RECORE_BACKEND_CPU);

  // After the first reset recore finds the context dead, and after the second, made anew.
  for (int round = 0; round < 3; round++) {
    fprintf(stderr, "%s", round == 0 ? "" : round == 1 ? "reset once; " : "reset twice\n");
    std::vector<float> from_host(PIXELS), from_device(PIXELS);
    if (round == 2) CHECK(cudaFree(nullptr) == cudaSuccess);
    denoise(input.data(), from_host.data(), RECORE_BACKEND_CUDA);
    check_equal(from_host, want);

    float *image;
    CHECK(cudaMalloc(&image, PIXELS * sizeof(float)) == cudaSuccess);
    CHECK(cudaMemcpy(image, input.data(), PIXELS * sizeof(float), cudaMemcpyDefault) == 0);
    denoise(image, image, RECORE_BACKEND_CUDA);
    CHECK(cudaMemcpy(from_device.data(), image, PIXELS * sizeof(float), cudaMemcpyDefault) == 0);
    check_equal(from_device, want);

    // With work still queued, and its memory not yet back in the pool.
    denoise(image, image, RECORE_BACKEND_CUDA);
    CHECK(cudaDeviceReset() == cudaSuccess);
  }
  CHECK(recore_release_memory() == RECORE_OK);
}

// A CUDA program passes its own cudaMalloc memory through TV denoising and blending, between its
// own kernels. The same calls on host copies say what must come out.

#include <TV_FGP_GPU_core.h>
#include <recore.h>
#include <your_blend.h>

#include <vector>

#include "check.h"

namespace {

constexpr int WIDTH = 200, HEIGHT = 90, PIXELS = WIDTH * HEIGHT;

__global__ void draw(float *image) {
  const int i = blockIdx.x * WIDTH + threadIdx.x;
  image[i] = (threadIdx.x > 2 * blockIdx.x) / 2.0f + i * i % 31 / 100.0f;
}

__global__ void paint(const float *image, uchar4 *source, uchar4 *dest) {
  const int i = blockIdx.x * WIDTH + threadIdx.x;
  const unsigned char grey = threadIdx.x % 70 < 50 ? image[i] * 250 : 255;
  source[i] = make_uchar4(grey, grey, grey, 255);
  dest[i] = make_uchar4(threadIdx.x, blockIdx.x, 99, 255);
}

template <typename T>
T *on_device() {
  T *array;
  CHECK(cudaMalloc(&array, PIXELS * sizeof(T)) == cudaSuccess);
  return array;
}

template <typename T>
std::vector<T> take_to_host(T *array) {
  std::vector<T> copy(PIXELS);
  CHECK(cudaMemcpy(copy.data(), array, PIXELS * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
  CHECK(cudaFree(array) == cudaSuccess);
  return copy;
}

// As CCPi 23 calls it.
int denoise(float *input, float *output, int gpu_device) {
  return recore_ccpi_fgp(input, output, nullptr, 0.04f, 30, 0, 0, 0, gpu_device, WIDTH, HEIGHT, 1,
                         12);
}

}  // namespace

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return SKIPPED;
  float *noisy = on_device<float>(), *clean = on_device<float>();
  uchar4 *source = on_device<uchar4>(), *dest = on_device<uchar4>(), *out = on_device<uchar4>();

  draw<<<HEIGHT, WIDTH>>>(noisy);
  CHECK(TV_FGP_GPU_main(noisy, clean, nullptr, 0.04f, 30, 0, 0, 0, WIDTH, HEIGHT, 1) == 0);
  paint<<<HEIGHT, WIDTH>>>(clean, source, dest);
  your_blend(source, HEIGHT, WIDTH, dest, out);
  CHECK(recore_last_status() == RECORE_OK && recore_last_backend() == RECORE_BACKEND_CUDA);
  CHECK(denoise(noisy, noisy, devices) == -1);
  CHECK(cudaGetLastError() == cudaSuccess);

  std::vector<float> image = take_to_host(noisy);
  CHECK(denoise(image.data(), image.data(), devices - 1) == 0);
  const std::vector<float> denoised = take_to_host(clean);
  const std::vector<uchar4> painted = take_to_host(source), blended = take_to_host(out);
  std::vector<uchar4> wanted = take_to_host(dest);
  your_blend(painted.data(), HEIGHT, WIDTH, wanted.data(), wanted.data());
  for (int i = 0; i < PIXELS; i++) {
    CHECK_CLOSE(denoised[i], image[i], 2e-5);
    if (i % WIDTH % 70 < 50) CHECK_CLOSE(painted[i].x, image[i] * 250, 1.01);
  }
  CHECK(memcmp(blended.data(), wanted.data(), PIXELS * sizeof(uchar4)) == 0);
}

// A CUDA program includes the replacement srad_kernel.cu and launches its kernels itself, in each
// of the ways that such programs do. The library's CPU back end says what must come out.

#include <recore.h>

#include <vector>

#include "check.h"
#include "srad_kernel.cu"

namespace {

enum Form { RODINIA, WITH_BLOCK_SIZE };

constexpr float LAMBDA = 0.5f;

float speckle_scale(const std::vector<float> &image) {
  double sum = 0, squares = 0;
  for (const double pixel : image) sum += pixel, squares += pixel * pixel;
  return float(squares * image.size() / (sum * sum) - 1);
}

void check(int cols, int rows, dim3 grid, Form form, float unit = 1) {
  const size_t pixels = size_t(cols) * rows, bytes = pixels * sizeof(float);
  std::vector<float> image(pixels), got(pixels), want(pixels);
  for (size_t i = 0; i < pixels; i++) image[i] = i % cols < 3 ? 0 : expf(rand() % 256 / 255.0f);
  for (float &pixel : image) pixel *= unit;
  const float q0sqr = speckle_scale(image);

  float *E, *W, *N, *S, *J, *C;
  for (float **array : {&E, &W, &N, &S, &J, &C}) CHECK(cudaMalloc(array, bytes) == cudaSuccess);
  CHECK(cudaMemcpy(J, image.data(), bytes, cudaMemcpyHostToDevice) == cudaSuccess);
  const dim3 block(16, 16);
  if (form == RODINIA) {
    srad_cuda_1<<<grid, block>>>(E, W, N, S, J, C, cols, rows, q0sqr);
    srad_cuda_2<<<grid, block>>>(E, W, N, S, J, C, cols, rows, LAMBDA, q0sqr);
  } else {
    srad_cuda_1<<<grid, block>>>(E, W, N, S, J, C, cols, rows, q0sqr, cols / grid.x);
    srad_cuda_2<<<grid, block>>>(E, W, N, S, J, C, cols, rows, LAMBDA, q0sqr, cols / grid.x);
  }
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(cudaMemcpy(got.data(), J, bytes, cudaMemcpyDeviceToHost) == cudaSuccess);
  for (float *array : {E, W, N, S, J, C}) CHECK(cudaFree(array) == cudaSuccess);

  recore_srad_options options;
  CHECK(recore_srad_defaults(&options, sizeof options) == RECORE_OK);
  options.placement.backend = RECORE_BACKEND_CPU;
  options.iterations = 1;
  options.lambda = LAMBDA;
  CHECK(recore_srad(image.data(), want.data(), cols, rows, &options) == RECORE_OK);
  for (size_t i = 0; i < pixels; i++) CHECK_CLOSE(got[i] / unit, want[i] / unit, 2e-5);
}

}  // namespace

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return SKIPPED;
  check(256, 128, dim3(16, 8), RODINIA);
  check(250, 77, dim3(250 / 16, 77 / 16), RODINIA);  // Too few blocks, as whole tiles give.
  check(250, 77, dim3(16, 5), RODINIA);
  for (const int blocks : {1, 4, 16, 64}) check(256, 256, dim3(blocks, blocks), WITH_BLOCK_SIZE);
  check(333, 500, dim3(8, 8), WITH_BLOCK_SIZE);
  for (const float unit : {1e-30f, 1e38f}) check(256, 128, dim3(16, 8), RODINIA, unit);
  return 0;
}

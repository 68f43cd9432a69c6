// A C++ caller of the new TV API: a batch, its reports, and an error's message.
#include <TV_FGP_GPU_core.h>
#include <recore.h>

#include <string>
#include <vector>

#include "check.h"

int main() {
  const int width = 9, height = 8, depth = 7, voxels = width * height * depth;
  std::vector<float> volumes(2 * voxels), together(2 * voxels), alone(voxels);
  for (size_t i = 0; i < volumes.size(); i++) volumes[i] = i * 37 % 101 / 100.0f;

  recore_tv_options options;
  CHECK(recore_tv_defaults(&options, sizeof options) == RECORE_OK);
  options.batch = 2;
  options.iterations = 25;
  options.step_divisor = 26;
  recore_tv_report reports[2];
  CHECK(recore_tv_denoise(volumes.data(), together.data(), width, height, depth, &options,
                          reports) == RECORE_OK);
  CHECK(reports[1].iterations == 25 && !reports[1].stopped);

  CHECK(TV_FGP_GPU_main(&volumes[voxels], alone.data(), nullptr, options.lambda, 25, 0, 0, 0, width,
                        height, depth) == 0);
  for (int i = 0; i < voxels; i++) CHECK_CLOSE(together[voxels + i], alone[i], 1e-6);

  // What a caller built for CCPi 22 passes: its device number in the place of dimX.
  CHECK(TV_FGP_GPU_main(volumes.data(), alone.data(), nullptr, 1, 1, 0, 0, 0, 0, width, height) ==
        -1);
  CHECK(std::string(recore_last_error()).find("CCPi 22") != std::string::npos);
}

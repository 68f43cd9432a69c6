// Blending's work on images that lie on the device: finding the mask, and moving rectangles.
#include "blend_scene.cuh"

// A thread looks down one column of a cell, and half a warp pools its findings.
extern "C" __global__ void blend_survey(Survey survey) {
  static_assert(2 * CELL == WARP && PATCH_WIDTH == WARP);
  follow_stream();
  const Scene &scene = survey.scene;
  const int columns = (scene.width + CELL - 1) / CELL, rows = (scene.height + CELL - 1) / CELL;
  for_each_point((scene.width + WARP - 1) / WARP * WARP, rows, [&](int x, int row) {
    bool masked = false;
#pragma unroll
    for (int line = 0; line < CELL; line++) {
      const int y = row * CELL + line;
      masked |= is_masked(scene, make_int2(min(x, scene.width - 1), min(y, scene.height - 1)));
    }
    const uint16_t found = __ballot_sync(ALL_LANES, masked) >> x % WARP;
    if (x % CELL == 0 && x < scene.width)
      survey.cells[size_t(row) * columns + x / CELL] = found != 0;
  });
}

extern "C" __global__ void blend_transfer(Transfer transfer) {
  follow_stream();
  for_each_point(transfer.width, transfer.height, [&](int x, int y) {
    const uint8_t *from = pixel_at(transfer.from, transfer.channels, x, y);
    uint8_t *to = pixel_at(transfer.to, transfer.channels, x, y);
    const uint8_t red = from[0], green = from[1], blue = from[2],
                  last = from[transfer.channels - 1];
    to[0] = red, to[1] = green, to[2] = blue, to[transfer.channels - 1] = last;
  });
}

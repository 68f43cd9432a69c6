// Blending's work on images that lie on the device: finding the mask, and moving rectangles.
#include "blend_scene.cuh"

// A thread looks down one column of a cell, and half a warp votes on the cell.
extern "C" __global__ void blend_survey(Survey survey) {
  static_assert(2 * CELL == WARP && PATCH_WIDTH == WARP);
  follow_stream();
  const Images<false> images{survey.scene};
  const int width = survey.scene.domain.width, height = survey.scene.domain.height;
  const int columns = (width + CELL - 1) / CELL, rows = (height + CELL - 1) / CELL;
  for_each_point((width + WARP - 1) / WARP * WARP, rows, [&](int x, int row) {
    bool masked = false;
#pragma unroll
    for (int line = 0; line < CELL; line++) {
      const int y = row * CELL + line;
      masked |= images.is_masked(make_int2(min(x, width - 1), min(y, height - 1)));
    }
    const uint16_t found = __ballot_sync(ALL_LANES, masked) >> x % WARP;
    if (x % CELL == 0 && x < width) survey.cells[size_t(row) * columns + x / CELL] = found != 0;
  });
}

template <bool PACKED>
__device__ __forceinline__ void blend_transfer(const Transfer &transfer) {
  for_each_in<PACKED>(transfer.domain, [&](int x, int y) {
    const int2 at = make_int2(x, y);
    const uint8_t *from = pixel_at<PACKED>(transfer.from, transfer.domain, transfer.channels, at);
    uint8_t *to = pixel_at<PACKED>(transfer.to, transfer.domain, transfer.channels, at);
    const uint8_t red = from[0], green = from[1], blue = from[2],
                  last = from[transfer.channels - 1];
    to[0] = red, to[1] = green, to[2] = blue, to[transfer.channels - 1] = last;
  });
}
DENSE_AND_PACKED(blend_transfer, Transfer)

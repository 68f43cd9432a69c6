// An edge map of a photograph, from the iLab toolkit's arithmetic functions alone. Given memory
// from cudaMalloc, the same calls would run on the GPU.

#include "picture.h"

#include <cuda_c_mathops.h>

enum { TILE = 256, BORDER = 16 };

int main(void) {
  const Picture photo = read_picture("camera.pgm");
  const int width = photo.width, height = photo.height, size = width * height;
  float *image = allocate(size, sizeof(float)), *edges = allocate(size, sizeof(float));
  float *downward = allocate(size, sizeof(float));
  float *buf = allocate((size + TILE - 1) / TILE, sizeof(float));
  int *loc = allocate((size + TILE - 1) / TILE, sizeof(int));
  for (int i = 0; i < size; i++) image[i] = photo.bytes[i];

  const double start = milliseconds();
  cuda_c_subtractImages(image + 1, image, edges, TILE, size - 1);
  cuda_c_subtractImages(image + width, image, downward, TILE, size - width);
  cuda_c_quadEnergy(edges, downward, edges, TILE, size);
  // The last column was compared with the first of the next row. The fade takes that away.
  cuda_c_inplaceAttenuateBorders(edges, BORDER, TILE, width, height);
  float weakest, strongest;
  cuda_c_getMin(edges, &weakest, buf, TILE, size);
  cuda_c_getMax(edges, &strongest, buf, TILE, size);
  cuda_c_inplaceNormalize(edges, &weakest, &strongest, 0, 255, TILE, size);
  cuda_c_findMax(edges, buf, loc, TILE, size);
  const double elapsed = milliseconds() - start;
  expect(recore_last_status() == RECORE_OK, "arithmetic", recore_last_error());

  printf("eight calls on %s in %.2f ms; the strongest edge is %.0f grey levels at (%d, %d)\n",
         last_backend_name(), elapsed, strongest, loc[0] % width, loc[0] / width);
  write_before_and_after("arithmetic-result.pgm", image, edges, width, height, 255);
  free(loc);
  free(buf);
  free(downward);
  free(edges);
  free(image);
  free(photo.bytes);
  return 0;
}

// Puts speckle on a photograph, as a radar or an ultrasound probe would, and takes it off again.

#include "picture.h"

#include <math.h>

// The mean of some independent looks, each with an exponential spread of intensity about 1.
static float speckle(int looks) {
  double sum = 0;
  for (int look = 0; look < looks; look++) sum -= log((rand() + 1.0) / (RAND_MAX + 1.0));
  return (float)(sum / looks);
}

static double psnr(Picture clean, const float *image) {
  double squares = 0;
  for (size_t i = 0; i < byte_count(clean); i++) squares += pow(image[i] - clean.bytes[i], 2);
  return 10 * log10(255.0 * 255 * byte_count(clean) / squares);
}

int main(void) {
  const Picture camera = read_picture("camera.pgm");
  float *speckled = allocate(byte_count(camera), sizeof(float));
  float *filtered = allocate(byte_count(camera), sizeof(float));
  for (size_t i = 0; i < byte_count(camera); i++) speckled[i] = camera.bytes[i] * speckle(16);

  recore_srad_options options;
  recore_srad_defaults(&options, sizeof options);
  options.auto_region = 1;
  options.iterations = 50;

  const double start = milliseconds();
  const recore_status status =
      recore_srad(speckled, filtered, camera.width, camera.height, &options);
  const double elapsed = milliseconds() - start;
  expect(status == RECORE_OK, "despeckle", recore_last_error());

  printf("back end: %s\ntime: %.1f ms\n", last_backend_name(), elapsed);
  printf("PSNR: %.1f dB before, %.1f dB after\n", psnr(camera, speckled), psnr(camera, filtered));
  write_before_and_after("despeckle-result.pgm", speckled, filtered, camera.width, camera.height,
                         255);
  free(filtered);
  free(speckled);
  free(camera.bytes);
  return 0;
}

// Denoises a photograph, as a program written for CCPi's library would. Only the line that names
// the back end knows of recore.
#include "picture.h"

#include <TV_FGP_GPU_core.h>
#include <math.h>

static double gaussian(void) {
  double radius = sqrt(-2 * log((rand() + 1.0) / (RAND_MAX + 1.0)));
  return radius * cos(2 * acos(-1) * rand() / RAND_MAX);
}

static double psnr(const float *image, Picture truth) {
  double squares = 0;
  for (size_t i = 0; i < byte_count(truth); i++)
    squares += pow(image[i] - truth.bytes[i] / 255.0, 2);
  return -10 * log10(squares / byte_count(truth));
}

int main(void) {
  Picture photo = read_picture("camera.pgm");
  size_t pixels = byte_count(photo);
  float *noisy = allocate(pixels, sizeof(float)), *denoised = allocate(pixels, sizeof(float));
  for (size_t i = 0; i < pixels; i++) noisy[i] = photo.bytes[i] / 255.0 + 0.1 * gaussian();

  float info[2];
  double times[2];
  for (int call = 0; call < 2; call++) {
    double start = milliseconds();
    if (TV_FGP_GPU_main(noisy, denoised, info, 0.08f, 300, 0, 0, 0, photo.width, photo.height, 1)) {
      return EXIT_FAILURE;
    }
    times[call] = milliseconds() - start;
  }

  printf("denoise: %d x %d, %.0f iterations on %s in %.2f ms (the first call: %.0f ms)\n",
         photo.width, photo.height, info[0], last_backend_name(), times[1], times[0]);
  printf("denoise: PSNR from %.1f dB to %.1f dB\n", psnr(noisy, photo), psnr(denoised, photo));
  write_before_and_after("denoise-result.pgm", noisy, denoised, photo.width, photo.height, 1);
  free(noisy);
  free(denoised);
  free(photo.bytes);
  return 0;
}

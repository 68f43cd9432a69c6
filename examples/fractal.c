// The fractal dimension of the outlines in a photograph.

#include "picture.h"

enum { DARK_BELOW = 110 };

int main(void) {
  const Picture photo = read_picture("camera.pgm");
  const int width = photo.width, height = photo.height;

  // An outline is where a dark pixel meets a light one.
  Picture outlines = new_picture(width, height, 1);
  for (int y = 0; y + 1 < height; y++) {
    for (int x = 0; x + 1 < width; x++) {
      const unsigned char *pixel = photo.bytes + (size_t)y * width + x;
      const int dark =
          (pixel[0] < DARK_BELOW) + (pixel[1] < DARK_BELOW) + (pixel[width] < DARK_BELOW);
      outlines.bytes[(size_t)y * width + x] = dark == 0 || dark == 3 ? 0 : 255;
    }
  }

  const int64_t shape[] = {width, height};
  const int32_t levels = recore_box_levels(shape, 2);
  int64_t counts[RECORE_BOX_MAX_LEVELS];
  const double start = milliseconds();
  recore_status status = recore_box_count(outlines.bytes, shape, 2, counts, levels, NULL);
  const double elapsed = milliseconds() - start;
  expect(status == RECORE_OK, "counting", recore_last_error());
  printf("counted on %s in %.2f ms\n side   boxes\n", last_backend_name(), elapsed);
  for (int level = 0; level < levels; level++) {
    printf("%5lld %7lld\n", 1LL << level, (long long)counts[level]);
  }

  recore_fractal_fit fit;
  status = recore_fit_box_counts(counts, levels, 0, 0, &fit);
  expect(status == RECORE_OK, "fitting", recore_last_error());
  printf("dimension %.3f +- %.3f, R^2 %.4f, over sides %lld to %lld\n", fit.dimension,
         fit.standard_error, fit.r_squared, (long long)fit.min_side, (long long)fit.max_side);

  write_picture("fractal-result.pgm", outlines);
  free(outlines.bytes);
  free(photo.bytes);
  return 0;
}

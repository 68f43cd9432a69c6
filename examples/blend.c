// Puts a cat's face in a cup of coffee: pasted, after the original's 800 steps, and converged.
#include "picture.h"

// An ellipse round the cat's eyes and nose.
static Picture face_mask(Picture cat) {
  Picture mask = new_picture(cat.width, cat.height, 1);
  for (int y = 0; y < mask.height; y++) {
    for (int x = 0; x < mask.width; x++) {
      double across = (x - 250) / 130.0, down = (y - 165) / 115.0;
      mask.bytes[y * mask.width + x] = across * across + down * down < 1;
    }
  }
  return mask;
}

int main(void) {
  Picture cat = read_picture("chelsea.ppm"), cup = read_picture("coffee.ppm");
  Picture mask = face_mask(cat);

  const struct {
    const char *name;
    int64_t iterations;
  } ways[] = {{"pasted", 0}, {"800 steps", 800}, {"converged", RECORE_BLEND_CONVERGE}};
  enum { WAYS = sizeof ways / sizeof *ways };
  Picture results = new_picture(cup.width, WAYS * cup.height, 3);

  recore_blend_options options;
  recore_blend_defaults(&options, sizeof options);
  options.offset_x = 40;
  options.offset_y = -15;
  for (int way = 0; way < WAYS; way++) {
    options.iterations = ways[way].iterations;
    unsigned char *output = results.bytes + way * byte_count(cup);
    double start = milliseconds();
    recore_status status =
        recore_poisson_blend(cat.bytes, mask.bytes, cat.width, cat.height, cup.bytes, output,
                             cup.width, cup.height, 3, &options);
    expect(status == RECORE_OK, "blend", recore_last_error());
    printf("%s: %.1f ms on %s\n", ways[way].name, milliseconds() - start, last_backend_name());
  }
  write_picture("blend-result.ppm", results);

  free(cat.bytes), free(cup.bytes), free(mask.bytes), free(results.bytes);
  return 0;
}

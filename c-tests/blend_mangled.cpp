// Like the course's program, this declares your_blend itself, so it links to the C++ name.
#include <cstddef>
#include <vector>

#include "check.h"

struct uchar4 {
  unsigned char x, y, z, w;
};

void your_blend(const uchar4 *const source, const size_t rows, const size_t cols,
                const uchar4 *const dest, uchar4 *const output);

// At this size the original ends the process.
int main() {
  const size_t rows = 1080, cols = 1920, centre = 1000 * cols + 1800;
  std::vector<uchar4> source(rows * cols, {255, 255, 255, 255}), dest(rows * cols, {90, 80, 70, 6});
  std::vector<uchar4> output(rows * cols);
  for (size_t at : {centre - cols, centre - 1, centre + 1, centre + cols})
    source[at] = {9, 9, 9, 0};
  source[centre] = {10, 11, 12, 0};

  your_blend(source.data(), rows, cols, dest.data(), output.data());
  dest[centre] = {91, 82, 73, 255};
  for (size_t at = 0; at < rows * cols; at++) {
    const uchar4 got = output[at], want = dest[at];
    CHECK(got.x == want.x && got.y == want.y && got.z == want.z && got.w == want.w);
  }
}

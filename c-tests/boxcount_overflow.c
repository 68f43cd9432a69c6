// A grid with 2^32 boxes of side 2: too many for the original's counts, but not for the new ones.
// Its 16 GiB are one small file, mapped again and again.

#define _GNU_SOURCE

#include <recore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <bcCUDA2D.cuh>

#include "check.h"

enum { BITS = 17, SIDE = 1 << BITS, PIECE = 4 << 20 };

int main(void) {
  const size_t size = (size_t)SIDE * SIDE;
  const int file = syscall(SYS_memfd_create, "piece", 0);  // glibc 2.17 has no wrapper.
  unsigned char *grid = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (file < 0 || grid == MAP_FAILED) return SKIPPED;
  CHECK(ftruncate(file, PIECE) == 0);
  for (size_t at = 0; at < size; at += PIECE) {
    CHECK(mmap(grid + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
          MAP_FAILED);
  }
  memset(grid, 1, PIECE);

  const int64_t shape[] = {SIDE, SIDE};
  int64_t counts[BITS + 1];
  CHECK(recore_box_count(grid, shape, 2, counts, BITS + 1, NULL) == RECORE_OK);
  for (int level = 0; level <= BITS; level++) CHECK(counts[level] == (int64_t)size >> 2 * level);

  unsigned n[2] = {7, 7};
  CHECK(CudaBC2D(grid, SIDE, BITS, 128, 2, n) == cudaErrorInvalidValue && n[0] == 7 && n[1] == 7);
  CHECK(strstr(recore_last_error(), "4294967296 is too large"));
  return 0;
}

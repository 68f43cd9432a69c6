// What the C, C++ and CUDA tests share. A test is a program that returns 0, or SKIPPED.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SKIPPED = 77 };

#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(EXIT_FAILURE);                                                     \
    }                                                                         \
  } while (0)

// Fails on NaN.
#define CHECK_CLOSE(got, want, tolerance) CHECK(fabs((double)(got) - (double)(want)) <= (tolerance))

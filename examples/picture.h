// What the examples share: binary PGM and PPM files, a clock, and the back end's name.
// Include it first. It exits on any failure, which suits an example.
#pragma once

#define _POSIX_C_SOURCE 200809L

#include <recore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
  int width, height;
  int channels;  // 1 or 3
  unsigned char *bytes;
} Picture;

static inline void expect(int condition, const char *what, const char *failure) {
  if (!condition) {
    fprintf(stderr, "%s: %s\n", what, failure);
    exit(EXIT_FAILURE);
  }
}

static inline void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  expect(memory != NULL, "calloc", "out of memory");
  return memory;
}

static inline size_t byte_count(Picture picture) {
  return (size_t)picture.width * picture.height * picture.channels;
}

static inline Picture new_picture(int width, int height, int channels) {
  Picture picture = {width, height, channels, NULL};
  picture.bytes = allocate(byte_count(picture), 1);
  return picture;
}

static inline Picture read_picture(const char *path) {
  FILE *file = fopen(path, "rb");
  expect(file != NULL, path, "cannot open it");
  int kind, width, height, white;
  expect(fscanf(file, "P%d %d %d %d%*c", &kind, &width, &height, &white) == 4 &&
             (kind == 5 || kind == 6) && width > 0 && height > 0 && white == 255,
         path, "not an 8-bit binary PGM or PPM");
  Picture picture = new_picture(width, height, kind == 5 ? 1 : 3);
  expect(fread(picture.bytes, byte_count(picture), 1, file) == 1, path, "cut short");
  fclose(file);
  return picture;
}

static inline void write_picture(const char *path, Picture picture) {
  FILE *file = fopen(path, "wb");
  expect(file != NULL, path, "cannot create it");
  fprintf(file, "P%d\n%d %d\n255\n", picture.channels == 1 ? 5 : 6, picture.width, picture.height);
  expect(fwrite(picture.bytes, byte_count(picture), 1, file) == 1 && fclose(file) == 0, path,
         "cannot write it");
}

// Two grey images with values from 0 to `white`, side by side.
static inline void write_before_and_after(const char *path, const float *before, const float *after,
                                          int width, int height, float white) {
  Picture pair = new_picture(2 * width, height, 1);
  unsigned char *next = pair.bytes;
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < 2 * width; x++) {
      float grey = (x < width ? before : after)[(size_t)y * width + x % width] / white * 255;
      *next++ = grey < 0 ? 0 : grey > 255 ? 255 : (unsigned char)(grey + 0.5f);
    }
  }
  write_picture(path, pair);
  free(pair.bytes);
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline const char *last_backend_name(void) {
  return recore_last_backend() == RECORE_BACKEND_CUDA ? "cuda" : "cpu";
}

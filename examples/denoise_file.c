// Denoises a volume of raw floats from one file into another, without holding it in memory.
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <recore.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 128, HEIGHT = 128, DEPTH = 1000, PLANE = WIDTH * HEIGHT };

typedef struct {
  FILE *input, *output;
} Files;

static int32_t read_planes(float *planes, int64_t first, int64_t count, void *files) {
  FILE *file = ((Files *)files)->input;
  if (fseeko(file, first * PLANE * sizeof *planes, SEEK_SET)) return 1;
  return fread(planes, PLANE * sizeof *planes, count, file) != (size_t)count;
}

// Planes arrive in order, so there is no need to seek.
static int32_t write_planes(const float *planes, int64_t first, int64_t count, void *files) {
  (void)first;
  return fwrite(planes, PLANE * sizeof *planes, count, ((Files *)files)->output) != (size_t)count;
}

static float clean_voxel(int index) { return index % WIDTH < WIDTH / 2 ? 0.25f : 0.75f; }

static double error_of(FILE *file) {
  static float plane[PLANE];
  double sum = 0;
  rewind(file);
  while (fread(plane, sizeof plane, 1, file)) {
    for (int index = 0; index < PLANE; index++) sum += pow(plane[index] - clean_voxel(index), 2);
  }
  return sqrt(sum / PLANE / DEPTH);
}

int main(void) {
  Files files = {tmpfile(), tmpfile()};
  if (!files.input || !files.output) return perror("tmpfile"), 1;
  for (int index = 0; index < PLANE * DEPTH; index++) {
    const float voxel = clean_voxel(index) + 0.2f * rand() / RAND_MAX - 0.1f;
    fwrite(&voxel, sizeof voxel, 1, files.input);
  }

  recore_tv_options options;
  recore_tv_defaults(&options, sizeof options);
  options.iterations = 30;
  const recore_planes planes = {sizeof planes, read_planes, write_planes, &files};
  if (recore_tv_denoise_planes(&planes, WIDTH, HEIGHT, DEPTH, &options, NULL) != RECORE_OK) {
    fprintf(stderr, "%s\n", recore_last_error());
    return 1;
  }
  printf("The error fell from %.4f to %.4f\n", error_of(files.input), error_of(files.output));
  return 0;
}

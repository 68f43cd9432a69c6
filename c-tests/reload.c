// MATLAB's `clear mex` unloads the library, again and again, while its threads are parked in it.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "recore.h"

#define LIBRARY "librecore.so.1"
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

enum { SIDE = 300, ROUNDS = 40 };

static float input[SIDE * SIDE], first[SIDE * SIDE], output[SIDE * SIDE];

static void *load_use_unload(void *result) {
  void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
  CHECK(library != NULL);
  recore_tv_options options;
  CHECK(FIND(library, recore_set_num_threads)(3) == RECORE_OK);
  CHECK(FIND(library, recore_tv_defaults)(&options, sizeof options) == RECORE_OK);
  options.iterations = 10;
  CHECK(FIND(library, recore_tv_denoise)(input, result, SIDE, SIDE, 1, &options, NULL) == 0);
  CHECK(dlclose(library) == 0);
  return NULL;
}

static int entries_in(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

int main(void) {
  alarm(60);
  CHECK(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD) == NULL);
  for (int i = 0; i < SIDE * SIDE; i++) input[i] = rand() % 256 / 255.0f;
  load_use_unload(first);
  CHECK(memcmp(first, input, sizeof input) != 0);
  const int threads = entries_in("/proc/self/task"), files = entries_in("/proc/self/fd");

  for (int round = 0; round < ROUNDS; round++) {
    // From a thread that then ends, which runs whatever the library left to be done at that.
    pthread_t thread;
    memset(output, 0, sizeof output);
    CHECK(pthread_create(&thread, NULL, load_use_unload, output) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(memcmp(output, first, sizeof first) == 0);
  }
  // The kernel may still list the thread that was joined last.
  CHECK(entries_in("/proc/self/task") <= threads + 1 && entries_in("/proc/self/fd") <= files);

  // The library's fork handlers are still registered.
  int status = -1;
  if (fork() == 0) _exit(0);
  CHECK(wait(&status) > 0 && status == 0);
  return 0;
}

/* Defines the driver functions that recore and cust call, as forwarders to a driver that is looked
 * for at run time. That is what lets the library load on a machine without one. None of these
 * names is exported. Handles are spelled as plain pointers, so that no CUDA header is needed. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  NOT_INITIALISED = 3,
  SHUTTING_DOWN = 4,
  DRIVER_TOO_OLD = 35,
  NO_DEVICE = 100,
  UNKNOWN = 999
};

typedef void *Any;
typedef uint64_t Address;

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
  X(cuGetErrorString, (int a, Any b), (a, b)) \
  X(cuDeviceGet, (Any a, int b), (a, b)) \
  X(cuDeviceGetAttribute, (Any a, int b, int c), (a, b, c)) \
  X(cuDeviceGetCount, (Any a), (a)) \
  X(cuDeviceTotalMem_v2, (Any a, int b), (a, b)) \
  X(cuDevicePrimaryCtxRetain, (Any a, int b), (a, b)) \
  X(cuDevicePrimaryCtxRelease_v2, (int a), (a)) \
  X(cuCtxGetCurrent, (Any a), (a)) \
  X(cuCtxGetDevice, (Any a), (a)) \
  X(cuCtxGetId, (Any a, Any b), (a, b)) \
  X(cuCtxPushCurrent_v2, (Any a), (a)) \
  X(cuCtxPopCurrent_v2, (Any a), (a)) \
  X(cuCtxSynchronize, (void), ()) \
  X(cuPointerGetAttributes, (unsigned a, Any b, Any c, Address d), (a, b, c, d)) \
  X(cuStreamCreate, (Any a, unsigned b), (a, b)) \
  X(cuStreamDestroy_v2, (Any a), (a)) \
  X(cuStreamGetCtx, (Any a, Any b), (a, b)) \
  X(cuStreamSynchronize, (Any a), (a)) \
  X(cuEventCreate, (Any a, unsigned b), (a, b)) \
  X(cuEventDestroy_v2, (Any a), (a)) \
  X(cuEventRecord, (Any a, Any b), (a, b)) \
  X(cuEventSynchronize, (Any a), (a)) \
  X(cuMemAlloc_v2, (Any a, size_t b), (a, b)) \
  X(cuMemGetInfo_v2, (Any a, Any b), (a, b)) \
  X(cuMemFree_v2, (Address a), (a)) \
  X(cuMemAllocFromPoolAsync, (Any a, size_t b, Any c, Any d), (a, b, c, d)) \
  X(cuMemFreeAsync, (Address a, Any b), (a, b)) \
  X(cuMemPoolCreate, (Any a, Any b), (a, b)) \
  X(cuMemPoolDestroy, (Any a), (a)) \
  X(cuMemPoolSetAttribute, (Any a, int b, Any c), (a, b, c)) \
  X(cuMemPoolTrimTo, (Any a, size_t b), (a, b)) \
  X(cuMemHostAlloc, (Any a, size_t b, unsigned c), (a, b, c)) \
  X(cuMemFreeHost, (Any a), (a)) \
  X(cuMemcpyAsync, (Address a, Address b, size_t c, Any d), (a, b, c, d)) \
  X(cuMemsetD8Async, (Address a, unsigned char b, size_t c, Any d), (a, b, c, d)) \
  X(cuModuleLoadDataEx, (Any a, Any b, unsigned c, Any d, Any e), (a, b, c, d, e)) \
  X(cuModuleUnload, (Any a), (a)) \
  X(cuModuleGetFunction, (Any a, Any b, Any c), (a, b, c)) \
  X(cuFuncGetAttribute, (Any a, int b, Any c), (a, b, c)) \
  X(cuFuncSetAttribute, (Any a, int b, int c), (a, b, c)) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (Any a, Any b, int c, size_t d), (a, b, c, d)) \
  X(cuLaunchKernelEx, (Any a, Any b, Any c, Any d), (a, b, c, d))
/* clang-format on */

#define DECLARE(name, parameters, arguments) static int(*real_##name) parameters;
DRIVER_FUNCTIONS(DECLARE)
DECLARE(cuInit, (unsigned), ())

static pthread_once_t looked = PTHREAD_ONCE_INIT;
static atomic_int load_status = NO_DEVICE;
static __thread int last_failure;

/* CUDA does not survive a fork once it has started, and the locks of a driver that another thread
 * was loading or starting stay locked. So such a child never enters the driver. */
static atomic_int loading, started;
static int forked_too_late;

/* At exit, CUDA frees the buffers that other threads' jobs may be filling. So just before that,
 * those jobs are made to fail, and only the exiting thread may begin another. */
static atomic_int jobs, exiting;
static __thread bool exits_here;

static void end_jobs(void) {
  exits_here = true;
  exiting = 1;
  int before = atomic_exchange(&load_status, SHUTTING_DOWN);
  for (int milliseconds = 0; jobs > 0 && milliseconds < 2000; milliseconds++) usleep(1000);
  if (jobs <= 0) load_status = before;
}

static void watch_exit(void) { atexit(end_jobs); }

bool recore_driver_begin_job(void) {
  jobs++;
  return !exiting || exits_here;
}

void recore_driver_end_job(void) { jobs--; }

static void in_child(void) {
  jobs = 0;
  if (loading || started) {
    forked_too_late = 1;
    load_status = NOT_INITIALISED;
  }
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

static void load_driver(void) {
  if (forked_too_late) return;
  loading = 1;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver) {
    load_status = 0;
#define RESOLVE(name, parameters, arguments) \
  if (!(*(void **)&real_##name = dlsym(driver, #name))) load_status = DRIVER_TOO_OLD;
    DRIVER_FUNCTIONS(RESOLVE)
    RESOLVE(cuInit, (), ())
  }
  dlerror(); /* The host must not find our failure there later. */
  loading = 0;
}

/* cust's result type is a closed enum, and a code from a newer driver would be undefined behaviour
 * in it. So Rust sees every failure as UNKNOWN, and asks for the real code as a plain integer. */
static int conceal(int status) {
  if (status == 0) return 0;
  last_failure = status;
  return UNKNOWN;
}

int recore_driver_last_failure(void) { return last_failure; }

bool recore_driver_is_installed(void) {
  pthread_once(&looked, load_driver);
  return load_status != NO_DEVICE;
}

#define FORWARD(name, parameters, arguments)                 \
  int name parameters {                                      \
    pthread_once(&looked, load_driver);                      \
    int status = load_status;                                \
    return conceal(status ? status : real_##name arguments); \
  }
DRIVER_FUNCTIONS(FORWARD)

int cuInit(unsigned flags) {
  pthread_once(&looked, load_driver);
  int status = load_status;
  if (status) return conceal(status);
  started = 1;
  status = real_cuInit(flags);
  /* Exit handlers run in reverse, so ours is added once CUDA has added its own. */
  static pthread_once_t watching = PTHREAD_ONCE_INIT;
  if (status == 0) pthread_once(&watching, watch_exit);
  if (status == NO_DEVICE) started = 0;
  return conceal(status);
}

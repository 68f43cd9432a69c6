/* Defines the driver functions that recore and cust call, as forwarders to the driver that load.rs
 * finds at run time. So the library also loads on a machine without one. This is C because Rust
 * cannot define a name without exporting it. Handles are plain pointers, to need no CUDA header. */

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { NO_DEVICE = 100, UNKNOWN = 999 };
enum { CAPTURE_MODE_RELAXED = 2 };

typedef void *Any;
typedef uint64_t Address;

/* While any thread captures a stream, CUDA by default forbids all threads to allocate or to wait,
 * and ends the capture if one does. A RELAXED function is therefore called with this thread's
 * capture mode relaxed. A DIRECT one is always allowed, and saves the two calls that this takes. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
  X(DIRECT, cuInit, (unsigned a), (a)) \
  X(DIRECT, cuGetErrorString, (int a, Any b), (a, b)) \
  X(DIRECT, cuThreadExchangeStreamCaptureMode, (Any a), (a)) \
  X(DIRECT, cuDeviceGet, (Any a, int b), (a, b)) \
  X(DIRECT, cuDeviceGetAttribute, (Any a, int b, int c), (a, b, c)) \
  X(DIRECT, cuDeviceGetCount, (Any a), (a)) \
  X(DIRECT, cuDeviceGetName, (Any a, int b, int c), (a, b, c)) \
  X(DIRECT, cuDeviceTotalMem_v2, (Any a, int b), (a, b)) \
  X(RELAXED, cuDevicePrimaryCtxRetain, (Any a, int b), (a, b)) \
  X(RELAXED, cuDevicePrimaryCtxRelease_v2, (int a), (a)) \
  X(DIRECT, cuCtxGetCurrent, (Any a), (a)) \
  X(DIRECT, cuCtxGetDevice, (Any a), (a)) \
  X(DIRECT, cuCtxGetId, (Any a, Any b), (a, b)) \
  X(DIRECT, cuCtxPushCurrent_v2, (Any a), (a)) \
  X(DIRECT, cuCtxPopCurrent_v2, (Any a), (a)) \
  X(DIRECT, cuPointerGetAttributes, (unsigned a, Any b, Any c, Address d), (a, b, c, d)) \
  X(RELAXED, cuStreamCreate, (Any a, unsigned b), (a, b)) \
  X(RELAXED, cuStreamDestroy_v2, (Any a), (a)) \
  X(DIRECT, cuStreamGetCtx, (Any a, Any b), (a, b)) \
  X(DIRECT, cuStreamIsCapturing, (Any a, Any b), (a, b)) \
  X(RELAXED, cuStreamQuery, (Any a), (a)) \
  X(RELAXED, cuStreamSynchronize, (Any a), (a)) \
  X(DIRECT, cuStreamWaitEvent, (Any a, Any b, unsigned c), (a, b, c)) \
  X(RELAXED, cuEventCreate, (Any a, unsigned b), (a, b)) \
  X(RELAXED, cuEventDestroy_v2, (Any a), (a)) \
  X(DIRECT, cuEventRecord, (Any a, Any b), (a, b)) \
  X(RELAXED, cuEventSynchronize, (Any a), (a)) \
  X(RELAXED, cuMemAlloc_v2, (Any a, size_t b), (a, b)) \
  X(RELAXED, cuMemGetInfo_v2, (Any a, Any b), (a, b)) \
  X(RELAXED, cuMemFree_v2, (Address a), (a)) \
  X(RELAXED, cuMemAllocFromPoolAsync, (Any a, size_t b, Any c, Any d), (a, b, c, d)) \
  X(RELAXED, cuMemFreeAsync, (Address a, Any b), (a, b)) \
  X(RELAXED, cuMemPoolCreate, (Any a, Any b), (a, b)) \
  X(RELAXED, cuMemPoolDestroy, (Any a), (a)) \
  X(RELAXED, cuMemPoolSetAttribute, (Any a, int b, Any c), (a, b, c)) \
  X(RELAXED, cuMemPoolTrimTo, (Any a, size_t b), (a, b)) \
  X(RELAXED, cuMemHostAlloc, (Any a, size_t b, unsigned c), (a, b, c)) \
  X(RELAXED, cuMemFreeHost, (Any a), (a)) \
  X(RELAXED, cuMemcpyAsync, (Address a, Address b, size_t c, Any d), (a, b, c, d)) \
  X(DIRECT, cuMemsetD8Async, (Address a, unsigned char b, size_t c, Any d), (a, b, c, d)) \
  X(RELAXED, cuModuleLoadDataEx, (Any a, Any b, unsigned c, Any d, Any e), (a, b, c, d, e)) \
  X(RELAXED, cuModuleGetFunction, (Any a, Any b, Any c), (a, b, c)) \
  X(RELAXED, cuFuncGetAttribute, (Any a, int b, Any c), (a, b, c)) \
  X(RELAXED, cuFuncSetAttribute, (Any a, int b, int c), (a, b, c)) \
  X(RELAXED, cuOccupancyMaxActiveBlocksPerMultiprocessor, (Any a, Any b, int c, size_t d), (a, b, c, d)) \
  X(DIRECT, cuLaunchKernelEx, (Any a, Any b, Any c, Any d), (a, b, c, d))
/* clang-format on */

#define DECLARE(how, name, parameters, arguments) static int(*_Atomic real_##name) parameters;
DRIVER_FUNCTIONS(DECLARE)

/* What load.rs fills in. A null name ends it. */
#define LIST(how, name, parameters, arguments) {#name, (Any)(&real_##name)},
const struct {
  const char *name;
  Any address;
} recore_driver_imports[] = {DRIVER_FUNCTIONS(LIST){NULL, NULL}};

/* 0 while calls may reach the driver. Otherwise, the code with which they all fail. */
atomic_int recore_driver_gate = NO_DEVICE;

static _Thread_local int last_failure;

int recore_driver_last_failure(void) { return last_failure; }

/* cust's result type is a closed enum, and a code from a newer driver would be undefined behaviour
 * in it. So Rust sees every failure as UNKNOWN, and asks for the real code as a plain integer. */
static int fail(int status) {
  last_failure = status;
  return UNKNOWN;
}

#define DIRECT(call) status = call
#define RELAXED(call)                                          \
  int mode = CAPTURE_MODE_RELAXED;                             \
  int refused = real_cuThreadExchangeStreamCaptureMode(&mode); \
  status = call;                                               \
  if (!refused) real_cuThreadExchangeStreamCaptureMode(&mode)

#define FORWARD(how, name, parameters, arguments) \
  int name parameters {                           \
    int status = recore_driver_gate;              \
    if (status) return fail(status);              \
    how(real_##name arguments);                   \
    return status ? fail(status) : 0;             \
  }
DRIVER_FUNCTIONS(FORWARD)

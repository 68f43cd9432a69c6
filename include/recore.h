// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_RECORE_H
#define RECORE_RECORE_H

// recore: total-variation denoising, Poisson blending, SRAD and box counting, on the GPU or the CPU.
//
// These rules hold for every function:
// - Arrays are dense, with x varying fastest, and aligned to their element. Each may be in host,
//   pinned, managed or device memory. Only the pointers that say so may be null.
// - A job on host, pinned or managed memory is done when its call returns. A job on device memory
//   alone is queued on the stream, and its arrays must live until the stream gets there.
// - Options may be null, for the defaults. Otherwise fill them with their `_defaults` function, and
//   then change what you need. That keeps your program working with every later release.
// - Any thread may call any function at any time. Nothing is kept of the caller's pointers, and the
//   caller's CUDA context and floating-point mode are as they were afterwards.

#include <stddef.h>
#include <stdint.h>

// How a call ended. Later releases may add codes.
typedef enum recore_status {
  RECORE_OK = 0,
  // The call was refused, and its outputs are untouched.
  RECORE_INVALID_ARGUMENT = 1,
  RECORE_OUT_OF_MEMORY = 2,
  // The call needs a GPU, and there is none.
  RECORE_NO_GPU = 3,
  // The driver failed; the message has its code.
  RECORE_CUDA_ERROR = 4,
  // A fault in recore itself.
  RECORE_INTERNAL_ERROR = 5,
  // A solver ran out of iterations.
  RECORE_NOT_CONVERGED = 6,
  // The progress callback asked to stop.
  RECORE_CANCELLED = 7,
} recore_status;

typedef enum recore_backend {
  // Device data stays on its GPU. Host data goes where `RECORE_BACKEND` says, or else to the
  // faster side, and to the CPU if the GPU fails.
  RECORE_BACKEND_AUTO = 0,
  RECORE_BACKEND_CPU = 1,
  RECORE_BACKEND_CUDA = 2,
} recore_backend;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release that is running, such as "1.0.0".
const char *recore_version(void);

// How this thread's latest call ended. It covers the original entry points too, `void` or not.
enum recore_status recore_last_status(void);

// Why this thread's latest call failed, or "" if it did not. Valid until the thread's next call.
const char *recore_last_error(void);

// The back end that ran this thread's latest successful job; `RECORE_BACKEND_AUTO` before any.
enum recore_backend recore_last_backend(void);

// `RECORE_OK` if a `recore_backend` can run jobs here. If not, `recore_last_error` says why.
enum recore_status recore_check_backend(int32_t backend);

// The number of GPUs. If it is 0, `recore_last_error` says why.
int32_t recore_device_count(void);

// Waits for the GPU, then frees the device memory and pinned buffers that are kept between calls.
enum recore_status recore_release_memory(void);

// How many CPU threads a job may use, the caller's included.
int32_t recore_num_threads(void);

// Sets that number for the whole process. 0 restores the default: `RECORE_NUM_THREADS`, or else
// what the CPU affinity and the container's quota allow.
enum recore_status recore_set_num_threads(int32_t count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RECORE_RECORE_H */

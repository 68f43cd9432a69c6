// recore: total-variation denoising, Poisson blending, SRAD and box counting, on the GPU or the CPU.
//
// These rules hold for every function:
// - Arrays are dense, with x varying fastest, and aligned to their element. Each may be in host,
//   pinned, managed or device memory. Only the pointers that say so may be null.
// - A job on host, pinned or managed memory is done when its call returns. A job on device memory
//   alone is queued on the stream, and its arrays must live until the stream gets there.
// - No call invalidates a stream capture. One that only queues work on the captured stream is recorded,
//   one on host memory runs beside it, and one that would have to wait is refused.
// - Options may be null, for the defaults. Otherwise fill them with their `_defaults` function, and
//   then change what you need. That keeps your program working with every later release.
// - Any thread may call any function at any time. Nothing is kept of the caller's pointers, and the
//   caller's CUDA context and floating-point mode are as they were afterwards.

#include <stddef.h>
#include <stdint.h>

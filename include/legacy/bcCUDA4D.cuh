// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_BCCUDA4D_CUH
#define RECORE_BCCUDA4D_CUH

// The original header includes CUDA's, and its callers lean on that.
#if defined(__has_include)
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#endif
#endif

// Without CUDA, this is as much of it as a caller needs.
#if !defined(__DRIVER_TYPES_H__) && !defined(RECORE_CUDA_ERROR_T)
#define RECORE_CUDA_ERROR_T
typedef enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorNoDevice = 100,
  cudaErrorUnknown = 999
} cudaError_t;
#endif

#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#endif

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Sets `n[i]` to the number of boxes of side `2 << i` that hold a byte other than 0, in a grid `M`
// of m x m x m x m bytes with m = 2^bits_m. Writes `nn` entries, zeros past side m / 2.
// `TPB` has no effect. Returns 0, 1 (invalid value), 2 (out of memory) or another CUDA error.
cudaError_t CudaBC4D(const unsigned char *M,
                     long long m,
                     unsigned char bits_m,
                     unsigned int TPB,
                     int nn,
                     unsigned int *n);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#endif  /* RECORE_BCCUDA4D_CUH */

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

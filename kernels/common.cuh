// What all kernels share.
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Lets a kernel take its parameter's address without a copy to the stack. Pascal lacks this.
#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT __grid_constant__
#else
#define GRID_CONSTANT
#endif

// From Hopper on, a kernel may start before the one ahead of it in the stream has ended. So
// every kernel must call this before it touches global memory, and before any thread returns.
__device__ __forceinline__ void follow_stream() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel start, as far as its follow_stream(), once every block has come here.
__device__ __forceinline__ void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Plain rsqrtf would spend time on denormals.
__device__ __forceinline__ float inverse_root(float square) {
#if __CUDA_ARCH__ >= 800
  float root;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
  return root;
#else
  return rsqrtf(square);
#endif
}

// Keeps NaN.
__device__ __forceinline__ float at_least(float floor, float value) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
  return value;
#else
  return value < floor ? floor : value;
#endif
}

// Without a branch, inside which the compiler would work out each address from scratch.
__device__ __forceinline__ void store_if(unsigned wanted, float4 *to, float4 value) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{.reg .pred yes; setp.ne.u32 yes, %0, 0; @yes st.global.v4.f32 [%1], {%2, %3, %4, %5};}" ::
          "r"(wanted),
      "l"(to), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
#else
  if (wanted) *to = value;
#endif
}

// The sum over a warp, in every lane, added in a fixed order.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  }
  return value;
}

// The largest value in a warp, in every lane.
__device__ __forceinline__ float warp_max(float value) {
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
  }
  return value;
}

__device__ __forceinline__ unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(ALL_LANES, value);
#else
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
  }
  return value;
#endif
}

// The exponent's bits of the largest value in a warp, in every lane. None may be negative.
__device__ __forceinline__ int warp_max_exponent(float value) {
  return warp_max(__float_as_uint(value)) >> 23;
}

// Raises each of some maxima in global memory to the block's. Called once, by whole blocks.
template <int THREADS, int LEN>
__device__ __forceinline__ void raise_to(unsigned *maxima, const unsigned (&values)[LEN]) {
  __shared__ unsigned of_warp[THREADS / WARP][LEN];
#pragma unroll
  for (int i = 0; i < LEN; i++) {
    const unsigned value = warp_max(values[i]);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP][i] = value;
  }
  __syncthreads();
  if (threadIdx.x >= LEN) return;
  unsigned value = 0;
  for (const auto &found : of_warp) value = max(value, found[threadIdx.x]);
  // Most blocks have nothing to add, and spare the others the wait.
  if (value > __ldcg(maxima + threadIdx.x)) atomicMax(maxima + threadIdx.x, value);
}

// Called by whole blocks. True in the last of `blocks` to get here, which may then read what all of
// them wrote before (with __ldcg, past its own cache). Leaves the counter at 0 for the next launch.
__device__ __forceinline__ bool last_block_to_arrive(unsigned *counter, unsigned blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(counter, blocks - 1) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}

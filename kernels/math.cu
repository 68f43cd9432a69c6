// Image arithmetic. All of it is bound by memory, so one kernel serves for every map, and threads
// move four floats at a time: in one access where the array allows, and else in four that the cache
// joins.
//
// A reduction is one launch. Each block leaves its part in `partials`, and the last to arrive
// merges them in a fixed order. Launches can share that array, as all go to the legacy default
// stream.

#include <math.h>

#include "common.cuh"
#include "math_abi.h"

namespace {

constexpr int QUAD = MATH_QUAD;

// These kernels can be shorter than a launch, so they let the next one start at once.
__device__ __forceinline__ void follow_stream_closely() {
  follow_stream();
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A block takes a tile of the image, and each thread a batch of it: quads that lie a block's width
// apart. This is how far a batch's i-th element lies from its first.
__device__ __forceinline__ constexpr unsigned batch_offset(int i) {
  return i / QUAD * QUAD * MATH_THREADS + i % QUAD;
}

// An index before the start has wrapped round, and so fails the same test as one past the end.
template <int BATCH>
__device__ __forceinline__ bool moves_as_quads(const float *image, unsigned len, unsigned first) {
  return first < len && first + batch_offset(BATCH - 1) < len &&
         uintptr_t(image + first) % sizeof(float4) == 0;
}

template <int BATCH>
__device__ __forceinline__ void load(const float *image, unsigned len, unsigned first,
                                     float padding, float (&batch)[BATCH]) {
  if (moves_as_quads<BATCH>(image, len, first)) {
#pragma unroll
    for (int i = 0; i < BATCH; i += QUAD) {
      const float4 quad = *reinterpret_cast<const float4 *>(image + first + batch_offset(i));
      batch[i] = quad.x, batch[i + 1] = quad.y, batch[i + 2] = quad.z, batch[i + 3] = quad.w;
    }
  } else {
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
      const bool inside = first + batch_offset(i) < len;
      batch[i] = inside ? (image + int(first))[batch_offset(i)] : padding;
    }
  }
}

__device__ __forceinline__ void store(float *image, unsigned len, unsigned first,
                                      const float (&quad)[QUAD]) {
  if (moves_as_quads<QUAD>(image, len, first)) {
    *reinterpret_cast<float4 *>(image + first) = make_float4(quad[0], quad[1], quad[2], quad[3]);
  } else {
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
      if (first + i < len) image[first + i] = quad[i];
    }
  }
}

// Gives `use` the map's operation, as a function of a and b. Products are rounded before they are
// added to, as they are on the CPU.
template <typename Use>
__device__ __forceinline__ void with_operation(const MathMap &job, Use use) {
  const float low = job.values[0], high = job.values[1];
  switch (job.operation) {
    case MathOperation::Add:
      return use([](float a, float b) { return a + b; });
    case MathOperation::Subtract:
      return use([](float a, float b) { return a - b; });
    case MathOperation::Multiply:
      return use([](float a, float b) { return a * b; });
    case MathOperation::Divide:
      return use([](float a, float b) { return a / b; });
    case MathOperation::Larger:
      return use([](float a, float b) { return a > b ? a : b; });
    case MathOperation::Magnitude:
      return use([](float a, float b) { return sqrtf(__fmul_rn(a, a) + __fmul_rn(b, b)); });
    case MathOperation::Fill:
      return use([](float, float b) { return b; });
    case MathOperation::Absolute:
      return use([](float a, float) { return fabsf(a); });
    case MathOperation::Square:
      return use([](float a, float) { return a * a; });
    case MathOperation::SquareRoot:
      return use([](float a, float) { return sqrtf(a); });
    case MathOperation::Clamp:
      return use([=](float a, float) { return a < low ? low : a > high ? high : a; });
    case MathOperation::Normalize:
      const float from = *job.scalars[0], to = *job.scalars[1];
      const float scale = (high - low) / (to - from);
      return use(
          [=](float a, float) { return from == to ? low : low + __fmul_rn(a - from, scale); });
  }
}

// A reduction's state is eight bytes. `take` sees a thread's elements in the order of their
// indices.
struct Sum {
  double total = 0;

  // Sixteen floats are added as a tree first, since most GPUs are slow with doubles.
  __device__ void take(float (&values)[MATH_REDUCE_BATCH], unsigned) {
#pragma unroll
    for (int width = MATH_REDUCE_BATCH / 2; width > 0; width /= 2) {
#pragma unroll
      for (int i = 0; i < width; i++) values[i] += values[i + width];
    }
    total += values[0];
  }
  __device__ void merge(Sum other) { total += other.total; }
};

struct Maximum {
  float value = NAN;
  unsigned index = 0;

  __device__ bool is_beaten_by(float other) const { return other == other && !(other <= value); }
  __device__ void take(float (&values)[MATH_REDUCE_BATCH], unsigned first) {
#pragma unroll
    for (int i = 0; i < MATH_REDUCE_BATCH; i++) {
      if (is_beaten_by(values[i])) *this = {values[i], first + batch_offset(i)};
    }
  }
  __device__ void merge(Maximum other) {
    if (is_beaten_by(other.value) || (other.value == value && other.index < index)) *this = other;
  }
};

__device__ unsigned long long partials[MATH_MAX_BLOCKS];
__device__ unsigned blocks_arrived;

template <typename To, typename From>
__device__ __forceinline__ To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void *>(&to), &from, sizeof to);
  return to;
}

template <typename State>
__device__ __forceinline__ State merge_lanes(State state, int lanes) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const auto bits = bit_cast<unsigned long long>(state);
    state.merge(bit_cast<State>(__shfl_xor_sync(ALL_LANES, bits, distance)));
  }
  return state;
}

// Thread 0 gets the result. The block must synchronise before it calls this again.
template <typename State>
__device__ __forceinline__ State merge_block(State state) {
  constexpr int WARPS = MATH_THREADS / WARP;
  __shared__ unsigned long long of_warp[WARPS];
  state = merge_lanes(state, WARP);
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = bit_cast<unsigned long long>(state);
  __syncthreads();
  return merge_lanes(bit_cast<State>(of_warp[threadIdx.x % WARPS]), WARPS);
}

// Reduces `sign * image`, padded with `neutral`. True in the one thread whose `state` is the
// result. Which thread takes which element does not depend on where the image lies, so neither does
// a sum.
template <typename State>
__device__ __forceinline__ bool reduce(const float *image, unsigned len, float sign, float neutral,
                                       State &state) {
  constexpr unsigned TILE = MATH_THREADS * MATH_REDUCE_BATCH;
  for (unsigned tile = blockIdx.x * TILE; tile < len; tile += gridDim.x * TILE) {
    const unsigned first = tile + threadIdx.x * QUAD;
    float values[MATH_REDUCE_BATCH];
    load(image, len, first, neutral, values);
#pragma unroll
    for (float &value : values) value *= sign;
    state.take(values, first);
  }
  state = merge_block(state);
  if (gridDim.x > 1) {
    if (threadIdx.x == 0) partials[blockIdx.x] = bit_cast<unsigned long long>(state);
    if (!last_block_to_arrive(&blocks_arrived, gridDim.x)) return false;
    state = State();
#pragma unroll 4
    for (unsigned block = threadIdx.x; block < gridDim.x; block += MATH_THREADS) {
      state.merge(bit_cast<State>(__ldcg(&partials[block])));
    }
    state = merge_block(state);
  }
  return threadIdx.x == 0;
}

// The `nth` of the `count` places along an axis that lie in a border.
__device__ __forceinline__ unsigned in_border(unsigned nth, unsigned count, unsigned extent) {
  return nth < count / 2 ? nth : extent - count + nth;
}

__device__ __forceinline__ float ramp(unsigned at, unsigned extent, unsigned border) {
  const unsigned inward = min(at, extent - 1 - at);
  return inward < border ? 1.0f / float(border + 1) * float(inward + 1) : 1.0f;
}

}  // namespace

// Tiles are counted from the cache line that the result starts in.
extern "C" __global__ void __launch_bounds__(MATH_THREADS) math_map(MathMap job) {
  follow_stream_closely();
  const unsigned lead = uintptr_t(job.result) / sizeof(float) % MATH_LINE;
  const unsigned first = (blockIdx.x * MATH_THREADS + threadIdx.x) * QUAD - lead;
  float a[QUAD] = {}, b[QUAD];
  if (job.images[0]) load(job.images[0], job.len, first, 0.0f, a);
  if (job.images[1]) {
    load(job.images[1], job.len, first, 0.0f, b);
  } else {
    const float constant = job.scalars[0] ? *job.scalars[0] : job.values[0];
#pragma unroll
    for (float &value : b) value = constant;
  }
  with_operation(job, [&](auto operation) {
#pragma unroll
    for (int i = 0; i < QUAD; i++) a[i] = operation(a[i], b[i]);
  });
  store(job.result, job.len, first, a);
}

extern "C" __global__ void __launch_bounds__(MATH_THREADS) math_total(MathTotal job) {
  follow_stream_closely();
  Sum sum;
  if (reduce(job.image, job.len, 1.0f, 0.0f, sum)) {
    *job.result = float(job.divisor == 1 ? sum.total : sum.total / job.divisor);
  }
}

extern "C" __global__ void __launch_bounds__(MATH_THREADS) math_extreme(MathExtreme job) {
  follow_stream_closely();
  Maximum maximum;
  if (reduce(job.image, job.len, job.sign, NAN, maximum)) {
    *job.value = job.sign * maximum.value;
    if (job.index) *job.index = maximum.index;
  }
}

// A thread for each pixel in a border: first the whole rows, then both ends of the other rows.
extern "C" __global__ void __launch_bounds__(MATH_THREADS) math_borders(MathBorders job) {
  follow_stream_closely();
  const size_t pixel = size_t(blockIdx.x) * MATH_THREADS + threadIdx.x;
  const size_t in_rows = size_t(job.rows) * job.width;
  unsigned x, y;
  if (pixel < in_rows) {
    x = pixel % job.width;
    y = in_border(pixel / job.width, job.rows, job.height);
  } else {
    const size_t row = (pixel - in_rows) / job.columns;
    if (row >= job.height - job.rows) return;
    x = in_border((pixel - in_rows) % job.columns, job.columns, job.width);
    y = job.border + row;
  }
  float &value = job.image[size_t(y) * job.width + x];
  value = value * ramp(y, job.height, job.border) * ramp(x, job.width, job.border);
}

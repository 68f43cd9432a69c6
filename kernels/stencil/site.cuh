// What a method's stage sees of the image: one pixel, its neighbours, and the usual differences.
// `Site` in src/stencil/cpu/site.rs is the same for the CPU.
#pragma once

#include "share.cuh"

// A pixel's slots. A method numbers its own from FIRST_FIELD on. Slots that it does not use cost
// nothing, as all of them are registers.
enum Slot { IMAGE, INPUT, GUIDE, BEFORE, AFTER, FIRST_FIELD };
enum Direction { BEHIND, AHEAD };

struct Neighbours {
  float behind, ahead;
};

// A thread's pixels in one plane: side by side in 2D, and one above the other in 3D.
template <int SLOTS>
struct Pixels {
  float at[SLOTS][MARCH_PIXELS];
};

// `Reader` gives `own(slot)`, `next(slot, axis, direction)`, `is_edge(axis, direction)` and
// `write(slot, value)`. Past an edge, `next` is undefined.
template <int RANK, typename Reader>
struct Site {
  Reader reader;
  // The iteration's factor, from the method's `Sequence`.
  float factor;

  __device__ float operator[](int slot) { return reader.own(slot); }

  __device__ void set(int slot, float value) {
    reader.write(slot, value);
    if (slot == IMAGE) report(reader.own(IMAGE), value);
  }

  // What the stop rule compares, if not the image before and after. It comes after `set`.
  __device__ void report(float before, float after) {
    reader.write(BEFORE, before), reader.write(AFTER, after);
  }

  __device__ bool is_first(int axis) { return reader.is_edge(axis, BEHIND); }
  __device__ bool is_last(int axis) { return reader.is_edge(axis, AHEAD); }

  __device__ float behind_or(float past_edge, int slot, int axis) {
    const float value = reader.next(slot, axis, BEHIND);
    return is_first(axis) ? past_edge : value;
  }

  __device__ float ahead_or(float past_edge, int slot, int axis) {
    const float value = reader.next(slot, axis, AHEAD);
    return is_last(axis) ? past_edge : value;
  }

  // Past an edge lies the pixel one in from that edge.
  __device__ Neighbours mirrored(int slot, int axis) {
    const float behind = behind_or(reader.own(slot), slot, axis);
    const float ahead = ahead_or(behind, slot, axis);
    return {is_first(axis) ? ahead : behind, ahead};
  }

  // 0 at the far edge.
  __device__ float forward(int slot, int axis) {
    return ahead_or(reader.own(slot), slot, axis) - reader.own(slot);
  }

  // With 0 before the near edge.
  __device__ float backward(int slot, int axis) {
    return reader.own(slot) - behind_or(0, slot, axis);
  }

  // With 0 at the far edge too: minus the adjoint of `forward`.
  __device__ float backward_closed(int slot, int axis) {
    return (is_last(axis) ? 0 : reader.own(slot)) - behind_or(0, slot, axis);
  }

  __device__ float backward_mirrored(int slot, int axis) {
    return reader.own(slot) - mirrored(slot, axis).behind;
  }

  // Of all mirrored neighbours.
  __device__ float sum_around(int slot) {
    float sum = -0.0f;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      const auto [behind, ahead] = mirrored(slot, axis);
      sum += behind + ahead;
    }
    return sum;
  }

  __device__ float second(int slot, int axis) {
    const auto [behind, ahead] = mirrored(slot, axis);
    return fmaf(-2, reader.own(slot), behind + ahead);
  }
};

// A number that is known while compiling.
template <int VALUE>
struct Constant {
  static constexpr int value = VALUE;
  __device__ constexpr operator int() const { return VALUE; }
};

// Calls `body` with each number below COUNT, as a constant.
template <int COUNT, int INDEX = 0, typename Body>
__device__ __forceinline__ void for_each(Body body) {
  if constexpr (INDEX < COUNT) {
    body(Constant<INDEX>());
    for_each<COUNT, INDEX + 1>(body);
  }
}

template <int RANK, typename Term>
__device__ __forceinline__ float sum_over_axes(Term term) {
  float sum = term(0);
#pragma unroll
  for (int axis = 1; axis < RANK; axis++) sum += term(axis);
  return sum;
}

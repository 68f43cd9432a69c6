// The generic kernel: one iteration of a method that carries only its image, and reaches one pixel.
//
// A thread marches along its column through a segment of planes, and keeps the plane behind and the
// plane ahead in registers. Neighbours in its own plane come from the cache. A method gives
//
//   template <int RANK> float next_value(const Site<RANK> &at) const;
#pragma once

#include "checks.cuh"

// A pixel and what lies round it. Past an edge lies the pixel one in from that edge.
template <int RANK>
struct Site {
  float input, value;
  // By axis: behind, then ahead.
  float neighbours[RANK][2];
};

// From position `at` of `len` to its neighbours, mirrored at the edges.
__device__ __forceinline__ int step_behind(int64_t at, int64_t len) {
  return at > 0 ? -1 : len > 1;
}
__device__ __forceinline__ int step_ahead(int64_t at, int64_t len) {
  return at + 1 < len ? 1 : -(len > 1);
}

template <int RANK, typename Method>
__device__ __forceinline__ void march(const Pass &pass, const Method &method) {
  constexpr int TILE_WIDTH = RANK == 2 ? MARCH_THREADS : WARP;
  constexpr int IN_FLIGHT = 4;
  const Batch &batch = pass.batch;
  const Share share = find_share(pass, 1);
  const int64_t width = batch.across.len, height = batch.down.len;
  const int64_t own_x = int64_t(share.tile_across) * TILE_WIDTH + threadIdx.x % TILE_WIDTH;
  const int64_t own_y =
      share.tile_down * int64_t(MARCH_THREADS / TILE_WIDTH) + threadIdx.x / TILE_WIDTH;
  // Threads outside the image repeat one inside it, and store nothing.
  const bool inside = own_x < width && own_y < height;
  const int64_t x = least(own_x, width - 1), y = least(own_y, height - 1);
  const int64_t steps[2][2] = {{step_behind(x, width), step_ahead(x, width)},
                               {step_behind(y, height) * width, step_ahead(y, height) * width}};

  follow_stream();
  const Verdict verdict = verdict_before(pass, share);
  if (!takes_part(batch, verdict)) return;

  const int64_t place = y * width + x, area = batch.area, plane = batch.along.stride;
  const int64_t in_image = share.image * pixels(batch) + share.origin * plane + place;
  const int64_t in_state = share.image * batch.state_stride + share.origin * area + place;
  const bool starts = !pass.from.len, gives_image = may_be_last(pass, verdict);
  const RingView from = starts ? pass.input : pass.from;
  const float *column = from.start + (starts ? in_image : in_state);
  const auto in_plane = [&](int z) {
    return column + slot_of(from, share.origin, z) * (starts ? plane : area);
  };

  const int first = share.owned.start, last = share.owned.end() - 1;
  float behind = *in_plane(first + step_behind(share.origin + first, batch.along.len));
  float value = *in_plane(first);
  Tally tally;
  for (int front = first; front <= last; front += IN_FLIGHT) {
    // All loads come before any store. Those past the segment repeat its last plane.
    Site<RANK> sites[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const int z = min(front + i, last);
      const float ahead = *in_plane(z + step_ahead(share.origin + z, batch.along.len));
      Site<RANK> &site = sites[i];
      site.input = pass.input.start[in_image + slot_of(pass.input, share.origin, z) * plane];
      site.value = value;
#pragma unroll
      for (int axis = 0; axis < RANK - 1; axis++) {
        site.neighbours[axis][0] = in_plane(z)[steps[axis][0]];
        site.neighbours[axis][1] = in_plane(z)[steps[axis][1]];
      }
      site.neighbours[RANK - 1][0] = behind, site.neighbours[RANK - 1][1] = ahead;
      behind = value, value = ahead;
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const int z = front + i;
      const float next = method.next_value(sites[i]);
      if (z > last) continue;
      if (pass.checks.count) tally.add({sites[i].value}, {next});
      if (!inside) continue;
      if (pass.to.len) pass.to.start[in_state + slot_of(pass.to, share.origin, z) * area] = next;
      if (gives_image) pass.output[in_image + z * plane] = next;
    }
  }
  if (pass.checks.count) tally.hand_in(pass.checks, share.image, 0, inside);
}

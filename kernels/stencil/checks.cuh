// The stop rule, inside the passes. A pass adds up its checks, and the next one judges them.
//
// Threads and warps add in a fixed order. Across warps the sums are integers, so the order in which
// they arrive changes no bit.
#pragma once

#include "share.cuh"

static_assert(2 * LIMBS == WARP, "a warp reads both sums of a check, a limb to a lane");
constexpr unsigned long long NOT_FINITE = 1ull << 63;

// A thread's part of a check. Its squares are of pixels times a power of two, which falls as larger
// pixels come. So they neither overflow nor vanish, whatever the image's unit.
struct Tally {
  // In a float's biased exponents: what the largest pixel so far has, and what it is scaled to.
  static constexpr int SCALED_TOP = 127 + 20;
  int top = 20;
  float change = 0, image = 0;

  // Called by whole warps.
  template <int PIXELS>
  __device__ void add(const float (&before)[PIXELS], const float (&after)[PIXELS]) {
    float largest = 0;
#pragma unroll
    for (int i = 0; i < PIXELS; i++)
      largest = fmaxf(largest, fmaxf(fabsf(before[i]), fabsf(after[i])));
    const int exponent = warp_max_exponent(largest);
    if (exponent > top) {
      const float ratio = __int_as_float(max(127 + top - exponent, 0) << 23);
      top = exponent, change = change * ratio * ratio, image = image * ratio * ratio;
    }
    const float scale = __int_as_float((127 + SCALED_TOP - top) << 23);
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      const float value = __fmul_rn(after[i], scale), step = fmaf(-before[i], scale, value);
      change = fmaf(step, step, change);
      image = fmaf(value, value, image);
    }
  }

  // To a check counted back from the pass's last. Called by whole warps.
  __device__ void hand_in(const Checks &checks, int64_t image_index, int check,
                          bool lane_counts = true) const {
    const float warp_change = warp_sum(lane_counts ? change : 0);
    const float warp_image = warp_sum(lane_counts ? image : 0);
    // Each sum spans two limbs. From four lanes at once, that makes one request.
    const unsigned lane = threadIdx.x % WARP, is_image = lane / 2, is_high = lane % 2;
    if (lane >= 4) return;
    const int bits = __float_as_int(is_image ? warp_image : warp_change),
              exponent = bits >> 23 & 255;
    auto *limbs = reinterpret_cast<unsigned long long *>(checks.sums[image_index].limbs[check]);
    limbs += is_image * LIMBS;
    if (exponent == 255) return void(atomicOr(limbs, NOT_FINITE));
    // Of the mantissa's lowest bit.
    const int position = exponent - 150 - 2 * (SCALED_TOP - top) - LOWEST_BIT;
    if (exponent == 0 || position < 0) return;
    const uint64_t wide = uint64_t(bits & 0x7fffff | 0x800000) << position % LIMB_BITS;
    atomicAdd(limbs + position / LIMB_BITS + is_high,
              is_high ? wide >> LIMB_BITS : wide & ((1ull << LIMB_BITS) - 1));
  }
};

// Called by whole warps, with a limb in each lane.
__device__ __forceinline__ Sums sums_of(uint64_t limb) {
  const int lane = threadIdx.x % WARP;
  const double weight = __hiloint2double((1023 + LOWEST_BIT + lane % LIMBS * LIMB_BITS) << 20, 0);
  double sum = limb & NOT_FINITE ? NAN : double(limb) * weight;
#pragma unroll
  for (int distance = LIMBS / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(ALL_LANES, sum, distance);
  }
  const double other = __shfl_xor_sync(ALL_LANES, sum, LIMBS);
  return lane < LIMBS ? Sums{sum, other} : Sums{other, sum};
}

// The verdict on an image after the pass before. Called by whole warps, and by one of the image's
// with `records` set. `Verdict::judge` in Rust is the same.
template <int MAX_CHECKS>
__device__ __forceinline__ Verdict judge(const Verdict *verdicts, const Checks &checks,
                                         int64_t image, bool records) {
  if (!verdicts) return {};
  const int lane = threadIdx.x % WARP;
  Verdict verdict = verdicts[image];
  if (!checks.new_verdicts) return verdict;
  Sums sums[MAX_CHECKS];
#pragma unroll
  for (int check = 0; check < MAX_CHECKS; check++) {
    sums[check] = sums_of(checks.pending[image].limbs[check][lane]);
  }
#pragma unroll
  for (int check = MAX_CHECKS - 1; check >= 0; check--) {
    if (check >= checks.pending_count || verdict.stopped_after) continue;
    const Sums last = verdict.last = sums[check];
    const bool is_hit = last.change < checks.threshold * (last.image == 0 ? 1 : last.image);
    // The vote tells the compiler that all lanes agree, so the pass keeps its uniform registers.
    verdict.hits += __any_sync(ALL_LANES, is_hit);
    if (verdict.hits == HITS_TO_STOP) verdict.stopped_after = checks.done - check * CHECK_EVERY;
  }
  if (records) {
    __syncwarp();
    if (lane == 0) checks.new_verdicts[image] = verdict;
    for (auto &limbs : checks.spare[image].limbs) limbs[lane] = 0;
  }
  return verdict;
}

// Comes first in a pass, after `follow_stream`. Called by whole blocks.
template <int MAX_CHECKS = 1>
__device__ __forceinline__ Verdict verdict_before(const Pass &pass, const Share &share) {
  const bool records = share.is_first && uniform(threadIdx.x / WARP) == 0;
  return judge<MAX_CHECKS>(pass.batch.verdicts, pass.checks, share.image, records);
}

__device__ __forceinline__ bool takes_part(const Batch &batch, const Verdict &verdict) {
  return verdict.stopped_after == batch.stopped_after;
}

// For a pass of at most one check. It cannot be repeated once that has ended the run.
__device__ __forceinline__ bool may_be_last(const Pass &pass, const Verdict &verdict) {
  return pass.is_last || (pass.checks.count && verdict.hits == HITS_TO_STOP - 1);
}

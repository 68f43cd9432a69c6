// The stop rule, inside the passes. A pass adds up its checks, and the next one judges them.
//
// Threads and warps add in a fixed order. Across warps the sums are integers, so the order in which
// they arrive changes no bit.
#pragma once

#include "share.cuh"

// Lanes that share the reading of a sum, and of a check's two.
constexpr int LANES_PER_SUM = 4, LANES_PER_CHECK = 2 * LANES_PER_SUM;
static_assert(LANES_PER_CHECK * MAX_CHECKS_PER_PASS <= WARP && LIMBS_PER_CHECK == WARP);
constexpr unsigned long long NOT_FINITE = 1ull << 63;

// A thread's part of a check. Its squares are of pixels times a power of two, which falls as larger
// pixels come. So they neither overflow nor vanish, whatever the image's unit.
struct Tally {
  // In a float's biased exponents: what the largest pixel so far has, and what it is scaled to.
  static constexpr int SCALED_TOP = 127 + 20;
  int top = 20;
  float change = 0, image = 0;

  // Called by whole warps, like all that follow.
  template <int PIXELS>
  __device__ void add(const float (&before)[PIXELS], const float (&after)[PIXELS]) {
    const Tally old = *this;
    add_fitting(before, after);
    if (__all_sync(ALL_LANES, change + image < 0x1p100f)) return;
    *this = old;
    make_fit(largest_of(before, after));
    add_fitting(before, after);
  }

  __device__ void add(Tally other) {
    raise_top(max(top, other.top)), other.raise_top(top);
    change += other.change, image += other.image;
  }

  template <int PIXELS>
  __device__ static float largest_of(const float (&before)[PIXELS], const float (&after)[PIXELS]) {
    float largest = 0;
#pragma unroll
    for (int i = 0; i < PIXELS; i++)
      largest = fmaxf(largest, fmaxf(fabsf(before[i]), fabsf(after[i])));
    return largest;
  }

  __device__ void make_fit(float largest) { raise_top(max(top, warp_max_exponent(largest))); }

  __device__ void raise_top(int exponent) {
    const float ratio = __int_as_float(max(127 + top - exponent, 0) << 23);
    top = exponent, change = change * ratio * ratio, image = image * ratio * ratio;
  }

  template <int PIXELS>
  __device__ void add_fitting(const float (&before)[PIXELS], const float (&after)[PIXELS]) {
    const float scale = __int_as_float((127 + SCALED_TOP - top) << 23);
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      const float value = __fmul_rn(after[i], scale), step = fmaf(-before[i], scale, value);
      change = fmaf(step, step, change);
      image = fmaf(value, value, image);
    }
  }

  // To a check counted back from the pass's last.
  __device__ void hand_in(const Checks &checks, int64_t image_index, int check,
                          bool lane_counts = true) const {
    const float warp_change = warp_sum(lane_counts ? change : 0);
    const float warp_image = warp_sum(lane_counts ? image : 0);
    // Each sum spans two limbs. From four lanes at once, that makes one request.
    const unsigned lane = threadIdx.x % WARP, is_image = lane / 2, is_high = lane % 2;
    const int bits = __float_as_int(is_image ? warp_image : warp_change),
              exponent = bits >> 23 & 255;
    auto *limbs = reinterpret_cast<unsigned long long *>(checks.sums[image_index].limbs[check]);
    limbs += is_image * LIMBS;
    if (lane >= 4) return;
    if (exponent == 255) return void(atomicOr(limbs, NOT_FINITE));
    // Of the mantissa's lowest bit.
    const int position = exponent - 150 - 2 * (SCALED_TOP - top) - LOWEST_BIT;
    if (exponent == 0 || position < 0) return;
    const uint64_t wide = uint64_t(bits & 0x7fffff | 0x800000) << position % LIMB_BITS;
    atomicAdd(limbs + position / LIMB_BITS + is_high,
              is_high ? wide >> LIMB_BITS : wide & ((1ull << LIMB_BITS) - 1));
  }
};

// In the first of each check's lanes. Called by whole warps.
__device__ __forceinline__ Sums read_sums(const PassSums &sums) {
  constexpr int EACH = LIMBS / LANES_PER_SUM;
  const unsigned lane = threadIdx.x % WARP;
  const uint64_t *limbs = sums.limbs[0] + lane * EACH % (MAX_CHECKS_PER_PASS * LIMBS_PER_CHECK);
  double sum = 0;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const int bit = LOWEST_BIT + int(lane % LANES_PER_SUM * EACH + i) * LIMB_BITS;
    const double weight = __hiloint2double(limbs[i] & NOT_FINITE ? -1 : (1023 + bit) << 20, 0);
    sum = fma(double(limbs[i]), weight, sum);
  }
  sum += __shfl_xor_sync(ALL_LANES, sum, 1);
  sum += __shfl_xor_sync(ALL_LANES, sum, 2);
  return {sum, __shfl_xor_sync(ALL_LANES, sum, LANES_PER_SUM)};
}

// The verdict on an image after the pass before, but for its `last`. Called by whole warps, and by
// one of the image's with `records` set. `Verdict::judge` in Rust is the same.
__device__ __forceinline__ Verdict judge(const Verdict *verdicts, const Checks &checks,
                                         int64_t image, bool records) {
  if (!verdicts) return {};
  Verdict verdict = verdicts[image];
  if (!checks.new_verdicts) return verdict;
  const Sums sums = read_sums(checks.pending[image]);
  const unsigned hits =
      __ballot_sync(ALL_LANES, sums.change < checks.threshold * (sums.image == 0 ? 1 : sums.image));
  int last = -1;
#pragma unroll
  for (int check = MAX_CHECKS_PER_PASS - 1; check >= 0; check--) {
    if (check >= checks.pending_count || verdict.stopped_after) continue;
    last = check, verdict.hits += hits >> check * LANES_PER_CHECK & 1;
    if (verdict.hits == HITS_TO_STOP) verdict.stopped_after = checks.done - check * CHECK_EVERY;
  }
  if (records) {
    const int lane = threadIdx.x % WARP;
    if (lane == max(last, 0) * LANES_PER_CHECK) {
      checks.new_verdicts[image] = {verdict.stopped_after, verdict.hits,
                                    last < 0 ? verdict.last : sums};
    }
    for (auto &limbs : checks.spare[image].limbs) limbs[lane] = 0;
  }
  return verdict;
}

// Comes first in a pass, after `follow_stream`. Called by whole blocks.
__device__ __forceinline__ Verdict verdict_before(const Pass &pass, const Share &share) {
  const bool records = share.is_first && uniform(threadIdx.x / WARP) == 0;
  return judge(pass.batch.verdicts, pass.checks, share.image, records);
}

__device__ __forceinline__ bool takes_part(const Batch &batch, const Verdict &verdict) {
  return verdict.stopped_after == batch.stopped_after;
}

// For a pass of at most one check. It cannot be repeated once that has ended the run.
__device__ __forceinline__ bool may_be_last(const Pass &pass, const Verdict &verdict) {
  return pass.is_last || (pass.checks.count && verdict.hits == HITS_TO_STOP - 1);
}

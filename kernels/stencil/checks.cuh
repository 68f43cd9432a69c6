// The stop rule, inside the passes. Threads, warps, blocks and launches add up their sums in a
// fixed order, and the last block to arrive gives the verdict.
#pragma once

#include "share.cuh"

// A thread's part of a check. Its squares are of pixels times a power of two, which falls as larger
// pixels come. So they neither overflow nor vanish, whatever the image's unit.
struct Tally {
  static constexpr float LARGE = 0x1p100f;
  float scale = LARGE, change = 0, image = 0;

  template <int PIXELS>
  __device__ void add(const float (&before)[PIXELS], const float (&after)[PIXELS]) {
    const Tally sum = plus(before, after);
    if (sum.change + sum.image < LARGE) {
      *this = sum;
      return;
    }
    float largest = 0;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      largest = fmaxf(largest, fmaxf(fabsf(before[i]), fabsf(after[i])));
    }
    const int exponent = __float_as_int(largest) >> 23;
    *this = scaled(fminf(scale, __int_as_float(max(254 - exponent, 1) << 23))).plus(before, after);
  }

  // In every lane. Called by whole warps.
  __device__ Sums of_warp() const {
    const Tally alike = scaled(-warp_max(-scale));
    const double unit = __fdividef(1, alike.scale);
    return {warp_sum(alike.change) * unit * unit, warp_sum(alike.image) * unit * unit};
  }

 private:
  template <int PIXELS>
  __device__ Tally plus(const float (&before)[PIXELS], const float (&after)[PIXELS]) const {
    Tally sum = *this;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      const float value = __fmul_rn(after[i], scale), step = fmaf(-before[i], scale, value);
      sum.change = fmaf(step, step, sum.change);
      sum.image = fmaf(value, value, sum.image);
    }
    return sum;
  }

  __device__ Tally scaled(float smaller) const {
    const float ratio = __fdividef(smaller, scale);
    return {smaller, change * ratio * ratio, image * ratio * ratio};
  }
};

__device__ __forceinline__ void operator+=(Sums &sums, const Sums &more) {
  sums.change += more.change, sums.image += more.image;
}

// `Verdict::judge` in Rust is the same.
__device__ __forceinline__ void judge(Verdict &verdict, Sums sums, int done, double threshold) {
  if (verdict.stopped_after) return;
  const double norm = sums.image == 0 ? 1 : sums.image;
  verdict.change = float(sqrt(sums.change / norm));
  verdict.hits += sums.change < threshold * norm;
  if (verdict.hits == HITS_TO_STOP) verdict.stopped_after = done;
}

// A block's part of a pass's checks, which count back from the last. It lies in shared memory.
template <int MAX_CHECKS>
struct BlockChecks {
  static_assert(MAX_CHECKS <= MAX_CHECKS_PER_PASS);
  Sums of_warps[MAX_WARPS_PER_BLOCK][MAX_CHECKS];

  // Each warp begins with this, unless it hands in every check.
  __device__ void clear() {
    if (threadIdx.x % WARP < MAX_CHECKS) of_warps[threadIdx.x / WARP][threadIdx.x % WARP] = {};
  }

  // Called by whole warps.
  __device__ void hand_in(const Tally &tally, int check) {
    const Sums sums = tally.of_warp();
    if (threadIdx.x % WARP == check) of_warps[threadIdx.x / WARP][check] = sums;
  }

  // Called by whole blocks. Only the first warp stays for the trips to memory.
  __device__ void conclude(const Pass &pass, int64_t image) const {
    const int count = pass.checks.count, lane = threadIdx.x;
    if (count == 0) return;
    __syncthreads();
    if (lane >= WARP) return;
    if (lane < count) {
      Sums sums = {};
      for (unsigned warp = 0; warp < blockDim.x / WARP; warp++) sums += of_warps[warp][lane];
      pass.checks.of_blocks[size_t(blockIdx.x) * count + lane] = sums;
      __threadfence();
    }
    __syncwarp();
    CheckRecord &record = pass.batch.records[image];
    const unsigned blocks = pass.tiles_across * pass.tiles_down * pass.segments;
    if (!__any_sync(ALL_LANES,
                    lane == 0 && atomicInc(&record.blocks_done, blocks - 1) == blocks - 1))
      return;
    __threadfence();
    add_blocks(pass.checks, pass.checks.of_blocks + image * blocks * count, blocks, record);
  }

 private:
  __device__ static void add_blocks(const Checks &checks, const Sums *of_blocks, unsigned blocks,
                                    CheckRecord &record) {
    Verdict verdict = record.verdict;
    Sums sums[MAX_CHECKS];
#pragma unroll
    for (int check = 0; check < MAX_CHECKS; check++) {
      sums[check] = threadIdx.x == 0 ? record.sums[check] : Sums{};
    }
    // Without a branch, so that the loads fly at once. Sums past the last check are not used.
#pragma unroll 4
    for (size_t block = threadIdx.x; block < blocks; block += WARP) {
#pragma unroll
      for (int check = 0; check < MAX_CHECKS; check++) {
        const Sums *part = of_blocks + block * checks.count + min(check, checks.count - 1);
        const double2 both = __ldcg(reinterpret_cast<const double2 *>(part));
        sums[check] += {both.x, both.y};
      }
    }
    __syncwarp();
#pragma unroll
    for (int check = MAX_CHECKS - 1; check >= 0; check--) {
      const Sums total = {warp_sum(sums[check].change), warp_sum(sums[check].image)};
      if (check >= checks.count || threadIdx.x > 0) continue;
      record.sums[check] = checks.judged_after ? Sums{} : total;
      if (!checks.judged_after) continue;
      judge(verdict, total, checks.judged_after - check * int(CHECK_EVERY), checks.threshold);
      record.verdict = verdict;
    }
  }
};

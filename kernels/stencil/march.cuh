// The generic kernel: a few iterations of any method in one trip through memory.
//
// A block marches its tile along the planes, through a pipeline in registers that has every stage
// of every iteration. A stage that looks ahead holds each plane back by one step. Neighbours across
// come by shuffle. In 3D those down are in the same thread, except that a warp's first and last
// rows go through shared memory. Tiles overlap by a halo, whose results are dropped.
//
// Most steps are *plain*: no stage is at the first or last plane, no ring buffer ends, and nothing
// but state goes out. They have a loop of their own, without the tests for any of that.
//
// A method is a template on the rank that derives from its parameters, and has
//
//   enum { ..., SCRATCH, ..., SLOTS }    its slots: those before SCRATCH are its state
//   CARRIES_IMAGE                        whether the image is state too
//   IS_GUIDED                            whether it reads GUIDE
//   STAGES, LOOKS_AHEAD                  a bit for each stage that uses the plane ahead
//   template <int STAGE> update(Site &)  reads what the stage before left, whatever it writes
#pragma once

#include "checks.cuh"
#include "traffic.cuh"

// How often a stage may ask for a neighbour in another row of its plane.
constexpr int EXCHANGES = 4;

// Rows on their way between warps, with one to spare at either end of the tile.
using Mailbox = float[EXCHANGES][MARCH_WARPS + 2][WARP];

// A stage's view of one of the thread's pixels.
template <int RANK, int SLOTS>
struct Reader {
  const Pixels<SLOTS> &behind, &here, &ahead;
  Pixels<SLOTS> &out;
  const Place<RANK> &place;
  const Mailbox &mailbox;
  bool is_first_plane, is_last_plane;
  int pixel;
  int exchanges = 0;

  __device__ float own(int slot) const { return here.at[slot][pixel]; }
  __device__ void write(int slot, float value) const { out.at[slot][pixel] = value; }

  __device__ bool is_edge(int axis, Direction direction) const {
    if (axis == RANK - 1) return direction == AHEAD ? is_last_plane : is_first_plane;
    const int offset = axis == RANK - 2 ? pixel : 0;
    return direction == AHEAD ? place.to_last[axis] == offset : !offset && !place.from_first[axis];
  }

  __device__ float next(int slot, int axis, Direction direction) {
    if (axis == RANK - 1) return (direction == AHEAD ? ahead : behind).at[slot][pixel];
    const int step = direction == AHEAD ? 1 : -1, other = axis == RANK - 2 ? pixel + step : pixel;
    const int exchange = axis == 1 ? exchanges++ : 0;
    if (axis == RANK - 2 && 0 <= other && other < PIXELS) return here.at[slot][other];
    if (axis == 1) return mailbox[exchange][1 + place.warp + step][place.lane];
    const float value = here.at[slot][(other + PIXELS) % PIXELS];
    return direction == AHEAD ? __shfl_down_sync(ALL_LANES, value, 1)
                              : __shfl_up_sync(ALL_LANES, value, 1);
  }
};

// Goes through a stage for nothing but to post the rows that the next warps will ask for. The
// compiler drops all the rest.
template <int SLOTS>
struct Poster {
  const Pixels<SLOTS> &here;
  const Place<3> &place;
  Mailbox &mailbox;
  int exchanges = 0;

  __device__ float own(int) const { return 0; }
  __device__ void write(int, float) const {}
  __device__ bool is_edge(int, Direction) const { return false; }

  __device__ float next(int slot, int axis, Direction direction) {
    if (axis != 1) return 0;
    if (exchanges == EXCHANGES) __trap();
    mailbox[exchanges++][1 + place.warp][place.lane] =
        here.at[slot][direction == AHEAD ? 0 : PIXELS - 1];
    return 0;
  }
};

// How many steps a plane takes through the first `stages` of the pipeline.
template <typename Method>
__host__ __device__ constexpr int lag_after(int stages) {
  int lag = 0;
  for (int stage = 0; stage < stages; stage++)
    lag += Method::LOOKS_AHEAD >> stage % Method::STAGES & 1;
  return lag;
}

template <int RANK, int ITERATIONS, int REACH, int PREFETCHED, int UNROLLED, typename Method,
          typename Parameters>
__device__ __forceinline__ void march(const March<Parameters> &job) {
  constexpr int STAGES = ITERATIONS * Method::STAGES, SLOTS = Method::SLOTS;
  constexpr int LAG = lag_after<Method>(STAGES), HALO = ITERATIONS * REACH;
  // Stages use them in turn, so that one barrier each is enough.
  __shared__ Mailbox mailboxes[RANK == 3 ? 2 : 1];
  const Pass &pass = job.pass;
  const Method method{job.method};
  const Share share = find_share(pass, HALO, job.planes_ahead);
  const Place<RANK> place(pass, share, RANK == 2 ? (HALO + PIXELS - 1) / PIXELS * PIXELS : HALO);
  using Own = Traffic<RANK, Method, PREFETCHED>;
  Own traffic(pass, share, place);
  extern __shared__ float4 memory[];
  auto *in_shared_memory = reinterpret_cast<typename Own::Inbox *>(memory);
  typename Own::Inbox in_registers = {};
  const auto inbox_for = [&](unsigned step) -> typename Own::Inbox & {
    return Own::IS_ASYNC ? in_shared_memory[step % Own::DEPTH] : in_registers;
  };
  // Past the last plane that it may read, it reads that one again.
  const auto fetch = [&](int z, auto is_plain) {
    if (share.inner.has(z - 1)) traffic.template go_to_next_plane<is_plain.value>();
    traffic.template fetch<is_plain.value>(inbox_for(z));
  };
  const int first_plane = -share.origin, last_plane = pass.batch.along.len - 1 - share.origin;

  follow_stream();
  for_each<Own::DEPTH>([&](int z) { fetch(z, Constant<false>()); });
  const Verdict verdict = verdict_before(pass, share);
  if (!takes_part(pass.batch, verdict)) return await_prefetch_groups<0>();
  const bool gives_image = may_be_last(pass, verdict),
             may_stop = pass.checks.count || pass.ends_stopped;
  const bool has_results = gives_image || pass.checks.count;

  // What each stage has seen in the step before, and in the one before that.
  Pixels<SLOTS> latest[STAGES] = {}, earlier[STAGES] = {};
  Tally tally;
  int turn = 0;
  const auto give_results = [&](const Pixels<SLOTS> &plane, int z) {
    float before[PIXELS], after[PIXELS], result[PIXELS];
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      before[i] = place.owned >> i & 1 ? plane.at[BEFORE][i] : 0;
      after[i] = place.owned >> i & 1 ? plane.at[AFTER][i] : 0;
      result[i] = may_stop ? plane.at[AFTER][i] : plane.at[IMAGE][i];
    }
    if (gives_image)
      traffic.store(result, pass.output + share.image * pixels(pass.batch) +
                                (share.origin + z) * pass.batch.along.stride);
    if (pass.checks.count) tally.add(before, after);
  };
  const auto take_step = [&](int step, auto is_plain) {
    constexpr bool IS_PLAIN = decltype(is_plain)::value;
    Pixels<SLOTS> plane = traffic.template receive<IS_PLAIN>(inbox_for(step));
    fetch(step + Own::DEPTH, is_plain);

    for_each<STAGES>([&](auto stage) {
      constexpr int INDEX = decltype(stage)::value, STAGE = INDEX % Method::STAGES;
      constexpr bool LOOKS_AHEAD = Method::LOOKS_AHEAD >> STAGE & 1;
      constexpr int STAGE_LAG = lag_after<Method>(INDEX + 1);
      const Pixels<SLOTS> ahead = plane, here = LOOKS_AHEAD ? latest[INDEX] : plane;
      const Pixels<SLOTS> behind = LOOKS_AHEAD ? earlier[INDEX] : latest[INDEX];
      earlier[INDEX] = latest[INDEX], latest[INDEX] = plane, plane = here;

      Mailbox &mailbox = mailboxes[turn];
      if constexpr (RANK == 3) {
        Site<RANK, Poster<SLOTS>> at{{here, place, mailbox}, 0};
        method.template update<STAGE>(at);
        if (at.reader.exchanges) __syncthreads(), turn ^= 1;
      }
      const int z = step - STAGE_LAG;
      const bool is_first = !IS_PLAIN && z == first_plane, is_last = !IS_PLAIN && z == last_plane;
#pragma unroll
      for (int i = 0; i < PIXELS; i++) {
        Site<RANK, Reader<RANK, SLOTS>> at{
            {behind, here, ahead, plane, place, mailbox, is_first, is_last, i},
            job.factors[INDEX / Method::STAGES]};
        method.template update<STAGE>(at);
      }
    });

    const int z = step - LAG;
    if (!share.owned.has(z)) return;
    if (IS_PLAIN || pass.to.len) traffic.template store_state<IS_PLAIN>(plane);
    if (!IS_PLAIN && has_results) give_results(plane, z);
  };

  const int steps = share.owned.end() + LAG;
  const bool has_plain_steps = pass.from.len && pass.to.len && !has_results &&
                               !traffic.wraps_within(steps + UNROLLED + Own::DEPTH);
  const int first_plain = uniform(has_plain_steps ? max(first_plane + LAG + 1, 0) : steps);
  // Any steps past the last one store nothing.
  const int plain_end = uniform(min(last_plane - UNROLLED + 1, steps));
#pragma unroll 1
  for (int step = 0;; step++) {
    if constexpr (UNROLLED > 0) {
      if (step == first_plain) {
#pragma unroll 1
        for (; step < plain_end; step += UNROLLED)
          for_each<UNROLLED>([&](int ahead) { take_step(step + ahead, Constant<true>()); });
      }
    }
    if (step >= steps) break;
    take_step(step, Constant<false>());
  }
  await_prefetch_groups<0>();
  if (pass.checks.count) tally.hand_in(pass.checks, share.image, 0);
}

// What was fastest for a method on an H100.
struct Tuning {
  // Plain steps in each turn of their loop. With several, the planes that stages hold swap
  // registers instead of being moved. 0 leaves that loop out, for a method that has no registers to
  // spare.
  int unrolled;
  // How many blocks the registers of a multiprocessor are shared out for.
  int blocks;
};

// Earlier chips cannot copy to shared memory beside the arithmetic, and were not measured.
#if __CUDA_ARCH__ >= 800
#define FROM_AMPERE(VALUE) (VALUE)
#else
#define FROM_AMPERE(VALUE) 0
#endif

#define MARCH_KERNEL(NAME, RANK, ITERATIONS, PREFETCHED, TUNING, METHOD, PARAMETERS)      \
  extern "C" __global__ void __launch_bounds__(THREADS<RANK>, FROM_AMPERE(TUNING.blocks)) \
      NAME(const GRID_CONSTANT March<PARAMETERS> job) {                                   \
    march<RANK, ITERATIONS, REACH, FROM_AMPERE(PREFETCHED), FROM_AMPERE(TUNING.unrolled), \
          METHOD<RANK>>(job);                                                             \
  }

// A method's four kernels. Its abi.rs gives REACH, PASS_2D, PASS_3D and PREFETCH_3D, and its own
// file TUNING_2D and TUNING_3D.
#define MARCH_KERNELS(NAME, METHOD, PARAMETERS)                                         \
  MARCH_KERNEL(NAME##_2d, 2, PASS_2D, MARCH_PREFETCH_2D, TUNING_2D, METHOD, PARAMETERS) \
  MARCH_KERNEL(NAME##_2d_once, 2, 1, MARCH_PREFETCH_2D, Tuning{}, METHOD, PARAMETERS)   \
  MARCH_KERNEL(NAME##_3d, 3, PASS_3D, PREFETCH_3D, TUNING_3D, METHOD, PARAMETERS)       \
  MARCH_KERNEL(NAME##_3d_once, 3, 1, PREFETCH_3D, Tuning{}, METHOD, PARAMETERS)

// Up to 15 iterations of FGP in 2D in one trip through memory.
//
// A block walks down its strips (see strip.cuh). Each of a strip's three warps holds five stages of
// the pipeline (see fgp.cuh) and hands its rows to the next through shared memory. The first warp
// also fetches the state, the second the input, and the third stores.
//
// The kernel is bound by instruction issue, and has no register to spare: look at the loop's
// disassembly after any change.
#include "fgp_2d.cuh"

// Warps synchronise once in two steps. Each has a pair of rows to work on, and a pair on its way.
constexpr int PAIR = 2, SLOTS = 2 * PAIR;
// Rows of input that some stage still needs, rounded up to a power of two.
constexpr int INPUT_ROWS = 32;
static_assert(INPUT_ROWS >= STRIP_ITERATIONS + PAIR * STRIP_WARPS + SLOTS);

// Each can do more than the one before, and is a few percent slower. A checked pass may also be the
// last, and a general one may be short. A streamed one may cross the end of a ring buffer, and have
// its axes reordered.
enum Kind { PLAIN, CHECKED, GENERAL, STREAMED };
enum Role { FETCHES_STATE, FETCHES_INPUT, STORES };

struct Shared {
  Quad inbox[STRIP_WARPS][SLOTS][FIELDS][WARP];
  // A ring whose last rows also stand before its first, so that a warp's five are always in a run.
  Quad input[STAGES - 1 + INPUT_ROWS][WARP];
};
static_assert(sizeof(Shared) == STRIP_WARPS * STRIP_SHARED_BYTES_PER_WARP);

// A lane's traffic with global memory: whatever its warp's role, up to four accesses a row.
template <bool WRAPS>
struct RowTraffic {
  const Batch &batch;
  Shared &shared;
  int lane, role;
  const float *cursor;
  int64_t row_stride;
  int accesses;
  // The steps after which the cursor moves on. Past the image's end, its last row is fetched again.
  Interval moves;
  // The step after which it goes back to the start of its ring buffer, and by how many rows.
  int wrap_step, ring_rows;

  // A row reaches the end of the pipeline `depth` steps after it went in.
  __device__ RowTraffic(const Pass &pass, const Share &share, const Columns &columns,
                        Shared &shared, int lane, int role, int depth)
      : batch(pass.batch), shared(shared), lane(lane), role(role) {
    const int64_t state_row = FIELDS * batch.area;
    const float *start = role == FETCHES_STATE ? pass.from.start + columns.first_state
                         : role == FETCHES_INPUT
                             ? columns.spread_input(pass, lane)
                             : pass.to.start + columns.first_state + share.owned.start * state_row;
    cursor = reinterpret_cast<const float *>(opaque(reinterpret_cast<size_t>(start)));
    accesses = opaque(role == FETCHES_STATE   ? pass.from.len && columns.left > 0
                      : role == FETCHES_INPUT ? columns.spread_count(lane)
                                              : pass.to.len && columns.owned);
    row_stride = role == FETCHES_INPUT ? batch.along.stride : state_row;
    moves = {uniform(role == STORES ? share.owned.start + depth : -SLOTS),
             uniform(role == STORES ? share.owned.len : share.inner.len)};
    if (!WRAPS) return;
    const RingView ring = role == FETCHES_STATE ? pass.from : role == STORES ? pass.to : pass.input;
    const int first_row = share.origin + (role == STORES ? share.owned.start : 0);
    const int rows_to_wrap = min(ring.wraps_at - first_row, int(moves.len) + 1);
    wrap_step = moves.start + max(rows_to_wrap, 0) - 1, ring_rows = ring.len;
    if (rows_to_wrap <= 0) cursor -= ring_rows * row_stride;
  }

  __device__ void fetch(unsigned y) const {
    if (role == FETCHES_STATE) {
#pragma unroll
      for (int field = 0; field < FIELDS; field++) {
        auto from = reinterpret_cast<const Quad *>(cursor + size_t(field) * unsigned(batch.area));
        prefetch(shared.inbox[0][y % SLOTS][field][lane], from, accesses);
      }
    } else {
      const int slot = y % INPUT_ROWS + STAGES - 1;
      prefetch_spread(shared.input[slot], cursor, batch, lane, accesses);
      if (slot >= INPUT_ROWS) {
        prefetch_spread(shared.input[slot - INPUT_ROWS], cursor, batch, lane, accesses);
      }
    }
  }

  __device__ void store(const Row &row, int step) const {
    if (moves.has(step) && accesses) store_row(const_cast<float *>(cursor), batch, row);
  }

  __device__ void end_step(int step) {
    if (moves.has(step))
      cursor += WRAPS && step == wrap_step ? (1 - ring_rows) * row_stride : row_stride;
    close_prefetch_group();
  }
};

template <bool ANISOTROPIC, bool NONNEGATIVE, Kind KIND>
__device__ __forceinline__ void walk_strip(const FgpPass &job, Shared *of_strips) {
  const Pass &pass = job.pass;
  const int lane = opaque(threadIdx.x % WARP),
            warp = uniform<int>(threadIdx.x / WARP % STRIP_WARPS);
  const Strip strip = Strip::of_warp(STRIP_WARPS);
  Shared &shared = strip.part_of(of_strips);
  // The state arrives with its seams whole.
  const int source = opaque(warp == FETCHES_STATE ? lane : strip.source_of<Shared>(lane));
  // A warp's last stage makes the check that is this many from the pass's last.
  const int check = STRIP_WARPS - 1 - warp;
  const bool makes_check = KIND != PLAIN && check < pass.checks.count;
  const int iterations = KIND >= GENERAL ? pass.iterations : STRIP_ITERATIONS;
  const Share share = find_share(pass, iterations, iterations);
  const Columns columns(job, share, strip, lane);
  const Interval counted = {share.owned.start, uniform(makes_check ? share.owned.len : 0)};

  const int left_out = STRIP_ITERATIONS - iterations;
  const int first_stage = KIND >= GENERAL ? min(max(left_out - warp * STAGES, 0), STAGES) : 0;
  const int lag = uniform(PAIR * warp + max(warp * STAGES - left_out, 0));
  const int depth = iterations + PAIR * (STRIP_WARPS - 1);
  RowTraffic<KIND == STREAMED> traffic(pass, share, columns, shared, lane, warp, depth);

  // The pipeline starts on zeros, which is also what lies above the image.
  clear_shared(of_strips, strip.count * sizeof shared);
  follow_stream();
  if (!takes_part(pass.batch, verdict_before(pass, share))) return;
  for (int step = -SLOTS; step < 0; step++) {
    if (warp != STORES) traffic.fetch(step + SLOTS);
    traffic.end_step(step);
  }

  Begun begun[STAGES] = {};
  // Each travels with the row that it is for.
  float rate_y[STAGES] = {};
  Tally tally;
  auto take_step = [&](unsigned step) {
    Row row;
#pragma unroll
    for (int field = 0; field < FIELDS; field++) {
      row.field[field] = *(shared.inbox[warp][step % SLOTS][field] + source);
    }
    const Quad before = begun[STAGES - 2].image;
    const int entering = int(step) - lag;
    const float newest_rate = share.inner.has(entering - 1) ? job.rate : 0;
#pragma unroll
    for (int stage = STAGES - 1; stage >= 0; stage--) {
      rate_y[stage] = stage <= first_stage ? newest_rate : rate_y[stage - 1];
    }
    const auto input = shared.input + unsigned(entering) % INPUT_ROWS + first_stage;
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
      if (stage < first_stage) continue;
      const Weights weights = job.weights[warp * STAGES + stage];
      const Quad image = make_images<NONNEGATIVE>(
          row, begun[stage].lead_y, input[STAGES - 1 - stage][lane], columns, job.lambda);
      const Begun fresh = begin(row, image, columns, weights);
      row = finish<ANISOTROPIC, KIND == STREAMED>(job, begun[stage], image, rate_y[stage], weights);
      begun[stage] = fresh;
    }

    if (warp != STORES) {
#pragma unroll
      for (int field = 0; field < FIELDS; field++) {
        shared.inbox[warp + 1][(step + PAIR) % SLOTS][field][lane] = row.field[field];
      }
      traffic.fetch(step + SLOTS);
    } else {
      traffic.store(row, step);
    }
    traffic.end_step(step);

    // The row that the last stage has begun.
    const int y = entering - (STAGES - 1 - first_stage);
    const Quad &image = begun[STAGES - 1].image;
    if (KIND != PLAIN && counted.has(y)) tally.add(before.at, image.at);
    if (KIND != PLAIN && pass.is_last && warp == STORES && share.owned.has(y)) {
      columns.store_image(pass, image, y);
    }
  };
  const auto begin_pair = [] {
    await_prefetch_groups<SLOTS - PAIR>();
    // Unlike __syncthreads, this lets warps meet from different loops.
    asm volatile("bar.sync 0;" ::: "memory");
  };
  // Each iteration spoils a row of the halo, so a later warp has nothing to do at first.
  // The general kernels have no register for that.
  const int first_useful = KIND >= GENERAL ? 0 : lag + (share.origin ? warp * STAGES : 0);
  int step = 0;
#pragma unroll 1
  for (; step + PAIR <= first_useful; step += PAIR) {
    begin_pair();
#pragma unroll
    for (int i = 0; i < PAIR; i++) {
      if (warp != STORES) traffic.fetch(step + i + SLOTS);
      traffic.end_step(step + i);
    }
  }
  // Two steps at a time also let what a stage holds swap registers instead of being moved.
  for (; step < share.owned.end() + depth; step += PAIR) {
    begin_pair();
    take_step(step);
    take_step(step + 1);
  }
  await_prefetch_groups<0>();
  if (KIND != PLAIN && makes_check) tally.hand_in(pass.checks, share.image, check, columns.owned);
}

#define KERNEL(ANISOTROPIC, NONNEGATIVE, NAME, KIND)                                  \
  extern "C" __global__ void __launch_bounds__((MOST_STRIPS * STRIP_WARPS * WARP), 1) \
      NAME##_##ANISOTROPIC##NONNEGATIVE(const GRID_CONSTANT FgpPass job) {            \
    extern __shared__ Shared shared[];                                                \
    walk_strip<ANISOTROPIC, NONNEGATIVE, KIND>(job, shared);                          \
  }
FOR_EACH_VARIANT(KERNEL, fgp_strips, PLAIN)
FOR_EACH_VARIANT(KERNEL, fgp_strips_checked, CHECKED)
FOR_EACH_VARIANT(KERNEL, fgp_strips_general, GENERAL)
FOR_EACH_VARIANT(KERNEL, fgp_strips_streamed, STREAMED)

// Up to 15 iterations of 2D total-variation denoising in one trip through memory.
//
// A block walks down a strip 128 pixels wide, four to a lane, with neighbours by shuffle. Each of its
// three warps holds five stages of the pipeline (see tv.cuh) and hands its rows to the next through
// shared memory. The first warp also fetches the state, the second the input, and the third stores.
#include "tv.cuh"

constexpr int PIXELS = STRIP_WIDTH / WARP;
// Rows on their way to a warp, and rows of input that some stage still needs. Powers of two.
constexpr int SLOTS = 4, INPUT_ROWS = 32;
static_assert(PIXELS == 4 && STRIP_HALO % PIXELS == 0 && STRIP_HALO >= STRIP_ITERATIONS);
static_assert(INPUT_ROWS >= STRIP_ITERATIONS + STRIP_WARPS + SLOTS);

struct alignas(16) Quad {
  float at[PIXELS];
};

enum Field { LEAD_X, LEAD_Y, DUAL_X, DUAL_Y, FIELDS };

struct Row {
  Quad field[FIELDS];
};

// The row that a stage has begun, and will finish when the next one comes.
struct Begun {
  Quad stepped_x, lead_y, dual_x, dual_y, image;
};

struct Shared {
  Quad inbox[STRIP_WARPS][SLOTS][FIELDS][WARP];
  // A ring whose last rows also stand before its first, so that a warp's five are always in a run.
  Quad input[STAGES - 1 + INPUT_ROWS][WARP];
};

// What a lane's place in the image means for it. Edges are factors of 0, so they cost nothing.
struct Columns {
  float has_west;
  Quad rate;
};

// Begins `row`, and replaces it with the row before, finished.
template <bool ANISOTROPIC, bool NONNEGATIVE>
__device__ __forceinline__ void advance(Row &row, Begun &begun, const Quad &input,
                                        const Columns &columns, float lambda, float rate_y,
                                        float momentum) {
  const Quad &lead_x = row.field[LEAD_X];
  Begun fresh{{}, row.field[LEAD_Y], row.field[DUAL_X], row.field[DUAL_Y], {}};
  float west = __shfl_up_sync(ALL_LANES, lead_x.at[PIXELS - 1], 1);
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    float across =
        i == 0 ? fmaf(-columns.has_west, west, lead_x.at[0]) : lead_x.at[i] - lead_x.at[i - 1];
    float along = fresh.lead_y.at[i] - begun.lead_y.at[i];
    fresh.image.at[i] = make_image<NONNEGATIVE>(input.at[i], lambda, across + along);
  }
  float east = __shfl_down_sync(ALL_LANES, fresh.image.at[0], 1);
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    float gradient = fresh.image.at[i] - (i == PIXELS - 1 ? east : fresh.image.at[i + 1]);
    fresh.stepped_x.at[i] = fmaf(columns.rate.at[i], gradient, lead_x.at[i]);
  }
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    float gradient = begun.image.at[i] - fresh.image.at[i];
    float next[] = {begun.stepped_x.at[i], fmaf(rate_y, gradient, begun.lead_y.at[i])};
    project<ANISOTROPIC>(next);
    row.field[LEAD_X].at[i] = extrapolate(next[0], begun.dual_x.at[i], momentum);
    row.field[LEAD_Y].at[i] = extrapolate(next[1], begun.dual_y.at[i], momentum);
    row.field[DUAL_X].at[i] = next[0];
    row.field[DUAL_Y].at[i] = next[1];
  }
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    fresh.dual_x.at[i] = remember(fresh.dual_x.at[i], momentum);
    fresh.dual_y.at[i] = remember(fresh.dual_y.at[i], momentum);
  }
  begun = fresh;
}

#ifndef K_STEP
#define K_STEP 2
#endif
enum Role { FETCHES_STATE, FETCHES_INPUT, STORES };

template <bool ANISOTROPIC, bool NONNEGATIVE, bool GENERAL>
__device__ __forceinline__ void walk_strip(const Pass &pass, Shared &shared) {
  const int lane = pinned(threadIdx.x % WARP), warp = uniform(threadIdx.x / WARP);
  const Batch &batch = pass.batch;
  const int check = STRIP_WARPS - 1 - warp;
  const Share share = find_share(pass, check < pass.checks);
  const int64_t left = int64_t(share.tile_across) * (STRIP_WIDTH - 2 * STRIP_HALO);
  const int column = lane * PIXELS, width = int(batch.across.len - left);
  const bool owned = column < width && is_owned(column, STRIP_WIDTH, STRIP_HALO, share.tile_across,
                                                pass.tiles_across);
  Columns columns{pinned(float(lane > 0)), {}};
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    columns.rate.at[i] = pinned(i + 1 < width - column ? pass.rate : 0);
  }

  const int iterations = GENERAL ? pass.iterations : STRIP_ITERATIONS;
  const int left_out = STRIP_ITERATIONS - iterations;
  const int first_stage = GENERAL ? min(max(left_out - warp * STAGES, 0), STAGES) : 0;
  const int lag = uniform(warp + max(warp * STAGES - left_out, 0));

  // Whatever its role, a lane makes up to four accesses to global memory a row.
  const int64_t first_pixel = share.image * pixels(batch) + share.origin * batch.along.stride +
                              left * batch.across.stride;
  const int64_t first_state =
      share.image * batch.state_stride + share.origin * FIELDS * batch.area + left + column;
  const unsigned area = unsigned(batch.area);
  const float *cursor = (
      warp == FETCHES_STATE   ? pass.from + first_state
      : warp == FETCHES_INPUT ? pass.input + first_pixel + lane * batch.across.stride
                              : pass.to + first_state + share.owned.start * FIELDS * batch.area);
  const int accesses = pinned(warp == FETCHES_STATE   ? pass.from && column < width
                              : warp == FETCHES_INPUT ? (width - lane + WARP - 1) / WARP
                                                      : pass.to && owned);
  auto fetch_state = [&](unsigned y) {
#pragma unroll
    for (int field = 0; field < FIELDS; field++) {
      auto from = reinterpret_cast<const Quad *>(cursor + size_t(field) * area);
      prefetch(shared.inbox[0][y % SLOTS][field][lane], from, accesses);
    }
    if (share.inner.has(y)) cursor += size_t(FIELDS) * area;
  };
  auto fetch_input_to = [&](int slot) {
    float *to = reinterpret_cast<float *>(shared.input[slot]) + lane;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      prefetch(to[i * WARP], cursor + size_t(i * WARP) * unsigned(batch.across.stride), i < accesses);
    }
  };
  auto fetch_input = [&](unsigned y) {
    int slot = y % INPUT_ROWS + STAGES - 1;
    fetch_input_to(slot);
    if (slot >= INPUT_ROWS) fetch_input_to(slot - INPUT_ROWS);
    if (share.inner.has(y)) cursor += batch.along.stride;
  };

  // The pipeline starts on zeros, which is also what lies above the image.
  clear_shared(&shared, sizeof shared);
  follow_stream();
  if (!takes_part(batch, share.image)) return;
  for (int y = 0; y < SLOTS; y++) {
    if (warp == FETCHES_STATE) fetch_state(y);
    if (warp == FETCHES_INPUT) fetch_input(y);
    close_prefetch_group();
  }

  Begun begun[STAGES] = {};
  Tally tally;
  auto take_step = [&](unsigned step) {
    await_prefetch_groups<SLOTS - 1>();
    __syncthreads();
    Row row;
#pragma unroll
    for (int field = 0; field < FIELDS; field++) {
      row.field[field] = shared.inbox[warp][step % SLOTS][field][lane];
    }
    const Quad before = begun[STAGES - 2].image;
    int y = int(step) - lag;
    const auto input = shared.input + unsigned(y) % INPUT_ROWS + first_stage;
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
      if (stage < first_stage) continue;
      advance<ANISOTROPIC, NONNEGATIVE>(row, begun[stage], input[STAGES - 1 - stage][lane], columns,
                                        pass.lambda, share.inner.has(--y) ? pass.rate : 0,
                                        pass.momentum[warp * STAGES + stage]);
    }

    // Row y is finished, and row y + 1 has its last image.
    const Quad &image = begun[STAGES - 1].image;
    if (warp != STORES) {
#pragma unroll
      for (int field = 0; field < FIELDS; field++) {
        shared.inbox[warp + 1][(step + 1) % SLOTS][field][lane] = row.field[field];
      }
      warp == FETCHES_STATE ? fetch_state(step + SLOTS) : fetch_input(step + SLOTS);
    } else if (share.owned.has(y) && accesses) {
#pragma unroll
      for (int field = 0; field < FIELDS; field++) {
        *(Quad *)(cursor + size_t(field) * area) = row.field[field];
      }
      cursor += size_t(FIELDS) * area;
    }
    close_prefetch_group();
    if (share.counted.has(y + 1)) {
#pragma unroll
      for (int i = 0; i < PIXELS; i++) tally.add(before.at[i], image.at[i]);
    }
    if (GENERAL && pass.is_last && warp == STORES && share.owned.has(y + 1) && owned) {
      float *to = pass.output + first_pixel + (y + 1) * batch.along.stride;
#pragma unroll
      for (int i = 0; i < PIXELS; i++) {
        if (column + i < width) to[(column + i) * batch.across.stride] = image.at[i];
      }
    }
  };
  // In twos, so that what a stage holds can swap registers instead of being moved.
  for (int step = 0; step < share.owned.end() + iterations + STRIP_WARPS - 1; step += K_STEP) {
    take_step(step);
    if (K_STEP == 2) take_step(step + 1);
  }
  await_prefetch_groups<0>();
  if (check < pass.checks) {
    (owned ? tally : Tally{}).hand_in(pass.sums[share.image * STRIP_WARPS + check]);
  }
}

#define KERNEL(ANISOTROPIC, NONNEGATIVE, GENERAL)                                             \
  extern "C" __global__ void __launch_bounds__(STRIP_WARPS *WARP, STRIPS_PER_MULTIPROCESSOR) \
      tv_2d_##ANISOTROPIC##NONNEGATIVE##GENERAL(const __grid_constant__ Pass pass) {          \
    __shared__ Shared shared;                                                               \
    walk_strip<ANISOTROPIC, NONNEGATIVE, GENERAL>(pass, shared);                              \
  }
FOR_EACH_VARIANT(KERNEL)

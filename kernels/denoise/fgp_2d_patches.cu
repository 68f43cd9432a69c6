// Up to 15 iterations of FGP in 2D, for an image too small to fill a pipeline.
//
// A block holds a patch of a strip in registers, a few rows to a warp, and iterates on it in place.
// Each warp also makes the image of the row below its own, so an iteration needs only one barrier.
// Each iteration spoils one more row of the halo, and a warp whose rows are all spoilt idles.
#include "fgp_2d.cuh"

constexpr int ROWS = PATCH_ROWS_PER_WARP;

// Where there are two, iterations alternate between them.
struct WarpShared {
  // For the neighbouring warps.
  struct {
    Quad top_lead_x[WARP], top_lead_y[WARP], bottom_lead_y[WARP];
  } edges[2];
  Quad images[2][ROWS][WARP];
  Quad input[ROWS + 1][WARP];
  // Handed in at the end, when no barrier waits for them.
  Tally tallies[STRIP_WARPS][WARP];
};
static_assert(sizeof(WarpShared) == PATCH_SHARED_BYTES_PER_WARP);

// A lane's pixels, in rows `top` and on.
struct Part {
  const FgpPass &job;
  const Pass &pass;
  const Share &share;
  const Columns &columns;
  WarpShared &shared;
  int lane, top;
  Row rows[ROWS];

  __device__ void load() {
    const Batch &batch = pass.batch;
    const float *state = pass.from.start + columns.first_state + top * FIELDS * batch.area;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const bool exists =
          pass.from.len && columns.left > 0 && unsigned(top + row) <= share.inner.len;
#pragma unroll
      for (int field = 0; field < FIELDS; field++, state += batch.area) {
        rows[row].field[field] = exists ? *reinterpret_cast<const Quad *>(state) : Quad{};
      }
      shared.images[1][row][lane] = {};  // What the very first check compares with.
    }
    const float *input = columns.spread_input(pass, lane) + top * batch.along.stride;
#pragma unroll
    for (int row = 0; row <= ROWS; row++, input += batch.along.stride) {
      const int count = unsigned(top + row) <= share.inner.len ? columns.spread_count(lane) : 0;
      prefetch_spread(shared.input[row], input, batch, lane, count);
    }
    close_prefetch_group();
  }

  // Only the lead of `below` is used.
  template <bool ANISOTROPIC, bool NONNEGATIVE>
  __device__ void iterate(const Quad &lead_above, const Row &below, const Weights &weights,
                          int turn) {
    Quad image =
        make_images<NONNEGATIVE>(rows[0], lead_above, shared.input[0][lane], columns, job.lambda);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const Quad next =
          make_images<NONNEGATIVE>(row == ROWS - 1 ? below : rows[row + 1], rows[row].field[LEAD_Y],
                                   shared.input[row + 1][lane], columns, job.lambda);
      const Begun begun = begin(rows[row], image, columns, weights);
      const float rate_y = share.inner.has(top + row) ? job.rate : 0;
      rows[row] = finish<ANISOTROPIC, false>(job, begun, next, rate_y, weights);
      shared.images[turn][row][lane] = image;
      image = next;
    }
  }

  __device__ Tally compare_images(int turn) const {
    const auto &before = shared.images[1 - turn], &after = shared.images[turn];
    float largest = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const Quad old = before[row][lane], now = after[row][lane];
      if (share.owned.has(top + row)) largest = fmaxf(largest, Tally::largest_of(old.at, now.at));
    }
    Tally tally;
    tally.make_fit(largest);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const Quad old = before[row][lane], now = after[row][lane];
      if (share.owned.has(top + row)) tally.add_fitting(old.at, now.at);
    }
    return tally;
  }

  __device__ void store(int turn) const {
    float *state = pass.to.start + columns.first_state + top * FIELDS * pass.batch.area;
#pragma unroll
    for (int row = 0; row < ROWS; row++, state += FIELDS * pass.batch.area) {
      if (!share.owned.has(top + row) || !columns.owned) continue;
      if (pass.is_last) columns.store_image(pass, shared.images[turn][row][lane], top + row);
      if (pass.to.len) store_row(state, pass.batch, rows[row]);
    }
  }
};

// Once for the block, since atomics on one address take turns. Called by whole blocks.
__device__ __forceinline__ void hand_in_checks(const Pass &pass, const Share &share,
                                               const WarpShared *shared, bool lane_counts) {
  __syncthreads();
  const int lane = threadIdx.x % WARP, first = share.owned.start / ROWS,
            last = (share.owned.end() - 1) / ROWS;
#pragma unroll
  for (int check = 0; check < int(STRIP_WARPS); check++) {
    if (check >= pass.checks.count || uniform(threadIdx.x / WARP) != check % (blockDim.x / WARP))
      continue;
    Tally sum;
#pragma unroll 1
    for (int warp = first; warp <= last; warp++) sum.add(shared[warp].tallies[check][lane]);
    sum.hand_in(pass.checks, share.image, check, lane_counts);
  }
}

template <bool ANISOTROPIC, bool NONNEGATIVE>
__device__ __forceinline__ void iterate_patch(const FgpPass &job, WarpShared *shared) {
  const Pass &pass = job.pass;
  const int lane = opaque(threadIdx.x % WARP), warp = uniform(threadIdx.x / WARP);
  const int warp_below = min(warp + 1, int(blockDim.x / WARP) - 1), top = warp * ROWS;
  const Share share = find_share(pass, pass.iterations, pass.iterations);
  const Columns columns(job, share, Strip{}, lane);
  Part part{job, pass, share, columns, shared[warp], lane, top};
  // From the rows that the block owns.
  const int distance = max(share.owned.start - (top + ROWS - 1), top - (share.owned.end() - 1));

  follow_stream();
  // Loading in vain is rare, and asking first would add a trip to memory to every pass.
  part.load();
  const bool is_wanted = takes_part(pass.batch, verdict_before(pass, share));
  await_prefetch_groups<0>();
  if (!is_wanted) return;

  for (int done = 0; done < pass.iterations; done++) {
    const int turn = done % 2, to_go = pass.iterations - 1 - done;
    auto &edge = shared[warp].edges[turn];
    edge.top_lead_x[lane] = part.rows[0].field[LEAD_X];
    edge.top_lead_y[lane] = part.rows[0].field[LEAD_Y];
    edge.bottom_lead_y[lane] = part.rows[ROWS - 1].field[LEAD_Y];
    __syncthreads();
    if (distance > to_go) continue;

    const auto &below = shared[warp_below].edges[turn];
    part.iterate<ANISOTROPIC, NONNEGATIVE>(
        warp > 0 ? shared[warp - 1].edges[turn].bottom_lead_y[lane] : Quad{},
        {{below.top_lead_x[lane], below.top_lead_y[lane]}},
        job.weights[STRIP_ITERATIONS - 1 - to_go], turn);
    const int check = unsigned(to_go) / CHECK_EVERY;
    if (distance <= 0 && check < pass.checks.count && to_go == check * CHECK_EVERY) {
      part.shared.tallies[check][lane] = part.compare_images(turn);
    }
  }
  part.store((pass.iterations - 1) % 2);
  if (pass.checks.count) hand_in_checks(pass, share, shared, columns.owned);
}

#define KERNEL(ANISOTROPIC, NONNEGATIVE, NAME)                             \
  extern "C" __global__ void __launch_bounds__((PATCH_WARPS * WARP), 1)    \
      NAME##_##ANISOTROPIC##NONNEGATIVE(const GRID_CONSTANT FgpPass job) { \
    extern __shared__ WarpShared shared[];                                 \
    iterate_patch<ANISOTROPIC, NONNEGATIVE>(job, shared);                  \
  }
FOR_EACH_VARIANT(KERNEL, fgp_patches)

// 5, 10 or 15 iterations of PDHG in 2D in one trip through memory.
//
// A block walks down its strips (see strip.cuh), with neighbours across by shuffle. Each of a
// strip's one to three warps holds five stages of the pipeline (see pdhg.cuh), and hands its rows
// to the next through shared memory. The first warp also fetches the state. The last one fetches
// the input, and stores.
#include "pdhg.cuh"
#include "stencil/strip.cuh"

constexpr int COMPONENTS = 3, STAGES = WARP_STAGES;
static_assert(SEAM >= STAGES);
// Warps synchronise once in two steps. Each has a pair of rows to work on, and a pair on its way.
constexpr int PAIR = 2, SLOTS = 2 * PAIR;
// The steps that a warp is behind the one before.
constexpr int WARP_LAG = STAGES + PAIR;
// Rows of input or of guide that some stage still needs, or that are on their way.
constexpr int RING = STRIP_WARPS * WARP_LAG + PAIR + 1;

struct Row {
  Sample<2> at[PIXELS];
};

__device__ __forceinline__ Quad component_of(const Row &row, int component) {
  Quad quad;
#pragma unroll
  for (int i = 0; i < PIXELS; i++)
    quad.at[i] = component ? row.at[i].dual[component - 1] : row.at[i].image;
  return quad;
}

using Components = Quad[COMPONENTS][WARP];
// Its last rows also stand before the first, so that a warp always finds its own in a run.
using Ring = Quad[STAGES + RING][WARP];

template <Variant VARIANT>
struct Shared {
  Components inbox[STRIP_WARPS][SLOTS];
  // The input, and then the guide.
  Ring rings[VARIANT == GENERAL ? 2 : 1];
};
static_assert(sizeof(Ring) == STRIP_RING_BYTES &&
              sizeof(Shared<PLAIN>) == STRIP_STATE_BYTES + STRIP_RING_BYTES);

// A lane's place in the image, and its traffic with global memory.
template <Variant VARIANT>
struct Columns {
  const Pass &pass;
  int lane, halo;
  // The strip's first column, and how many there are from there to the image's edge.
  int64_t x;
  int in_strip;
  bool stores;
  float has_west, has_east[PIXELS];
  Cursor input, from, to;

  __device__ Columns(const Pass &pass, const Share &share, const Strip &strip)
      : pass(pass),
        lane(opaque(threadIdx.x % WARP)),
        halo((pass.iterations + PIXELS - 1) / PIXELS * PIXELS),
        x(strip.first_column(share, halo)),
        in_strip(uniform(int(pass.batch.across.len - x))),
        stores(is_inside(0) && strip.owns(lane, pass, share, halo)),
        has_west(opaque(float(lane > 0))),
        input(kept({pass.input, share.image * pixels(pass.batch) + x + lane, int(share.origin),
                    pass.batch.along.stride})),
        from(state_cursor(pass.from, share, 0)),
        to(state_cursor(pass.to, share, share.owned.start)) {
#pragma unroll
    for (int i = 0; i < PIXELS; i++) has_east[i] = opaque(float(is_inside(i + 1)));
  }

  __device__ bool is_inside(int pixel) const { return lane * PIXELS + pixel < in_strip; }

  __device__ int64_t state_stride() const { return COMPONENTS * pass.batch.area; }

  __device__ Cursor state_cursor(const RingView &ring, const Share &share, int y) const {
    const int64_t first = share.image * pass.batch.state_stride + x + lane * PIXELS;
    return kept({ring, first, int(share.origin + y), state_stride()});
  }

  // Like those that follow, it takes the next row.
  __device__ void fetch_state(Components &to) {
#pragma unroll
    for (int component = 0; component < COMPONENTS; component++) {
      prefetch_if(is_inside(0), to[component][lane],
                  reinterpret_cast<const Quad *>(from.plane + component * pass.batch.area));
    }
    move_on<VARIANT>(from, pass.from, state_stride());
  }

  __device__ void fetch_input(Shared<VARIANT> &to, int slot) {
    fetch_row(to.rings[0], slot, input.plane);
    if constexpr (VARIANT == GENERAL) {
      if (pass.guide) fetch_row(to.rings[1], slot, pass.guide + (input.plane - pass.input.start));
    }
    move_on<VARIANT>(input, pass.input, pass.batch.along.stride);
  }

  // Pixel by pixel, since the caller's array may have any alignment. A lane takes every 32nd.
  __device__ void fetch_row(Ring &to, int slot, const float *from) const {
    const auto copy_to = [&](Quad(&row)[WARP]) {
#pragma unroll
      for (int x = 0; x < STRIP_WIDTH; x += WARP)
        prefetch_if(lane < in_strip - x, reinterpret_cast<float *>(row)[x + lane], from + x);
    };
    copy_to(to[STAGES + slot]);
    if (STAGES + slot >= RING) copy_to(to[STAGES + slot - RING]);
  }

  __device__ void store(const Row &row) {
#pragma unroll
    for (int component = 0; component < COMPONENTS; component++) {
      const auto [a, b, c, d] = component_of(row, component).at;
      auto *quad = reinterpret_cast<float4 *>(to.plane + component * pass.batch.area);
      store_if(stores, quad, make_float4(a, b, c, d));
    }
    move_on<VARIANT>(to, pass.to, state_stride());
  }
};

// One stage. It holds `row` with its new image, and replaces it with the row before, finished. The
// guide is that one's.
template <Variant VARIANT>
__device__ __forceinline__ void advance(const Model &model, const Scaling &scaling,
                                        const Steps &steps, float rate_y,
                                        const Columns<VARIANT> &columns, const Quad input,
                                        const Quad guide, Row &row, Row &held) {
  const float west = __shfl_up_sync(ALL_LANES, row.at[PIXELS - 1].dual[0], 1);
  Row begun = row;
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    auto &[image, dual] = begun.at[i];
    auto &[old_image, old_dual] = row.at[i] = held.at[i];
    const float outflow[] = {
        i == 0 ? fmaf(-columns.has_west, west, dual[0]) : dual[0] - begun.at[i - 1].dual[0],
        dual[1] - old_dual[1]};
    image = step_image<VARIANT>(model, scaling, steps.image, input.at[i], image, outflow);
    old_dual[1] = step_flux<VARIANT>(old_dual[1], rate_y, old_image - image);
    project<VARIANT>(model, old_dual, radius_for(scaling, guide.at[i]));
  }
  const float east = __shfl_down_sync(ALL_LANES, begun.at[0].image, 1);
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    auto &[image, dual] = held.at[i] = begun.at[i];
    const float next = i + 1 < PIXELS ? begun.at[i + 1].image : east;
    dual[0] = step_flux<VARIANT>(dual[0], steps.dual[0], fmaf(columns.has_east[i], image, -next));
  }
}

template <Variant VARIANT>
__device__ __forceinline__ void walk_strip(const PdhgPass &job) {
  extern __shared__ float4 memory[];
  const Pass &pass = job.pass;
  const int warps = pass.iterations / STAGES, warp = uniform(threadIdx.x / WARP % warps);
  const Strip strip = Strip::of_warp(warps);
  Shared<VARIANT> &shared = strip.part_of(reinterpret_cast<Shared<VARIANT> *>(memory));
  Ring &inputs = shared.rings[0], &guides = shared.rings[VARIANT == GENERAL];
  const Share share = find_share(pass, pass.iterations, pass.iterations);
  Columns<VARIANT> columns(pass, share, strip);
  const int lane = columns.lane, thread = warp * WARP + lane, threads = warps * WARP;
  const bool is_first = warp == 0, is_last = warp + 1 == warps;
  // The state arrives with its seams whole.
  const int source = opaque(is_first ? lane : strip.source_of<Shared<VARIANT>>(lane));

  // The pipeline starts on zeros, which is also what lies above the image.
  fill_shared(shared.inbox, 0, thread, threads);
  if (VARIANT == GENERAL) fill_shared(guides, UNGUIDED, thread, threads);
  follow_stream();
  if (!is_selected(pass.batch, share.image)) return;
  const Scaling scaling = job.scalings[share.image];
  fill_shared(inputs, scaling.offset, thread, threads);
  __syncthreads();

  // What comes after the last row that it may read has no effect.
  int fetched_slot = 0;
  const bool fetches_state = is_first && pass.from.len;
  const auto fetch_pair = [&](int step) {
    const int rows = min(int(share.inner.len) + 1 - step, PAIR);
#pragma unroll
    for (int i = 0; i < PAIR; i++) {
      if (fetches_state && i < rows)
        columns.fetch_state(shared.inbox[0][unsigned(step) % SLOTS + i]);
      if (is_last && i < rows) columns.fetch_input(shared, fetched_slot + i);
    }
    fetched_slot = fetched_slot + PAIR == RING ? 0 : fetched_slot + PAIR;
    close_prefetch_group();
  };
  static_assert(RING % PAIR == 0);
  fetch_pair(0);

  // In registers, since an index that depends on the warp would cost a load for each use.
  Steps own_steps[STAGES];
#pragma unroll
  for (int stage = 0; stage < STAGES; stage++) {
    const auto &[image, dual] = job.steps[warp * STAGES + stage];
    own_steps[stage] = {uniform(image), {uniform(dual[0]), uniform(dual[1])}};
  }
  Row held[STAGES] = {};
  // A bit for each stage: whether the row that it finishes has one below.
  unsigned has_below = 0;
  // Of the row that enters this warp.
  int slot = (RING - warp * WARP_LAG) % RING;
  const auto take_step = [&](int step) {
    const int y = step - warp * WARP_LAG;
    has_below = has_below << 1 | share.inner.has(y - 1);
    const Components &arrived = shared.inbox[warp][unsigned(step) % SLOTS];
    const Quad image = *(arrived[0] + source), dual_x = *(arrived[1] + source),
               dual_y = *(arrived[2] + source);
    Row row;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      row.at[i] = {image.at[i], {dual_x.at[i], dual_y.at[i]}};
      if (VARIANT == GENERAL && is_first && columns.is_inside(i)) {
        const float guide = guides[STAGES + slot][lane].at[i];
        row.at[i].image = starting_image<VARIANT>(job, scaling, image.at[i], guide);
      }
    }
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
      const Steps &steps = own_steps[stage];
      const float rate_y = has_below >> stage & 1 ? steps.dual[1] : 0;
      const int ring_row = slot + (STAGES - stage);
      advance<VARIANT>(job.model, scaling, steps, rate_y, columns, inputs[ring_row][lane],
                       guides[ring_row - 1][lane], row, held[stage]);
    }
    slot = slot + 1 == RING ? 0 : slot + 1;
    if (is_last) {
      if (share.owned.has(y - STAGES)) columns.store(row);
      return;
    }
#pragma unroll
    for (int component = 0; component < COMPONENTS; component++) {
      shared.inbox[warp + 1][unsigned(step + PAIR) % SLOTS][component][lane] =
          component_of(row, component);
    }
  };
  // Of the halo, each warp needs less than the one before. It counts a pair by its second step.
  const int done = warp * STAGES, first_row = share.origin ? done : 0;
  const Interval useful_steps = {
      first_row + warp * WARP_LAG,
      unsigned(share.owned.end() + pass.iterations - done - first_row + 1)};
  // Two steps at a time also let what a stage holds swap registers instead of being moved.
  for (int step = 0; step < share.owned.end() + warps * WARP_LAG - PAIR; step += PAIR) {
    await_prefetch_groups<0>();
    __syncthreads();
    fetch_pair(step + PAIR);
    if (useful_steps.has(step + 1)) {
      take_step(step);
      take_step(step + 1);
    } else {
      slot = (slot + PAIR) % RING;
    }
  }
  await_prefetch_groups<0>();
}

#define KERNEL(NAME, VARIANT)                                                         \
  extern "C" __global__ void __launch_bounds__((MOST_STRIPS * STRIP_WARPS * WARP), 1) \
      pdhg_strips_##NAME(const GRID_CONSTANT PdhgPass job) {                          \
    walk_strip<VARIANT>(job);                                                         \
  }
KERNEL(plain, PLAIN)
KERNEL(shifted, SHIFTED)
KERNEL(general, GENERAL)

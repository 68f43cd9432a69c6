// Up to 5 iterations of FGP in 3D in one trip through memory.
//
// A block marches a tile along the planes, through the pipeline of fgp.cuh. A warp holds a few
// whole rows of the tile, a column to a lane. Neighbours across come by shuffle, and those down are
// in the same thread, except that a warp's first and last rows go through shared memory.
#include "fgp.cuh"

constexpr int ROWS = TILE_ROWS_PER_WARP, HALO = STAGES;
// Planes of input that some stage still needs, rounded up to a power of two.
constexpr int INPUT_PLANES = 8;

// Each can do more than the one before, and is slower. A checked pass may also be the last. A
// general one may be short, and a reordered one minds `FgpPass::order`.
enum Kind { PLAIN, CHECKED, GENERAL, REORDERED };
enum Axis { X, Y, Z, RANK };

struct Voxel {
  float lead[RANK], dual[RANK];
};

// A voxel that a stage has begun, and will finish when the next plane comes.
struct Begun {
  float stepped_x, lead_y, lead_z, dual[RANK], image;
};

// Without a branch, inside which the compiler would work out each address from scratch.
__device__ __forceinline__ void store_if(bool wanted, const Voxel &voxel, float4 *head,
                                         float2 *tail) {
  const auto &[lead, dual] = voxel;
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{.reg .pred wanted; setp.ne.u32 wanted, %0, 0;"
      " @wanted st.global.v4.f32 [%1], {%3, %4, %5, %6};"
      " @wanted st.global.v2.f32 [%2], {%7, %8};}" ::"r"(unsigned(wanted)),
      "l"(head), "l"(tail), "f"(lead[X]), "f"(lead[Y]), "f"(lead[Z]), "f"(dual[X]), "f"(dual[Y]),
      "f"(dual[Z])
      : "memory");
#else
  if (!wanted) return;
  *head = make_float4(lead[X], lead[Y], lead[Z], dual[X]);
  *tail = make_float2(dual[Y], dual[Z]);
#endif
}

// A thread reads only its own column of this.
struct WarpShared {
  float4 state_head[ROWS][WARP];
  float2 state_tail[ROWS][WARP];
  float input[INPUT_PLANES][ROWS][WARP];
  // Written by the neighbouring warps.
  float lead_above[STAGES][WARP], image_below[STAGES][WARP];
};
static_assert(sizeof(WarpShared) == TILE_SHARED_BYTES_PER_WARP && TILE_WIDTH == WARP);

// A thread's voxels in a plane, and its traffic with global memory.
struct Column {
  const Pass &pass;
  int lane;
  // A bit for each row.
  unsigned inside = 0, owned = 0;
  // These are 0 at an edge, which saves a branch.
  float has_west, rate_x, rate_y[ROWS];
  // The first row's place in a plane of state, and in a plane of the image.
  unsigned place;
  int64_t pixel;
  Cursor input, from, to;

  __device__ Column(const FgpPass &job, const Share &share, int warp, int warps)
      : pass(job.pass),
        input(pass.input, share.image * pixels(pass.batch), share.origin, pass.batch.along.stride),
        from(pass.from, share.image * pass.batch.state_stride, share.origin, plane_floats()),
        to(pass.to, share.image * pass.batch.state_stride, share.origin + share.owned.start,
           plane_floats()) {
    const Batch &batch = pass.batch;
    lane = opaque(threadIdx.x % WARP);
    int64_t x = int64_t(share.tile_across) * (WARP - 2 * HALO) + lane;
    int64_t y = int64_t(share.tile_down) * (warps * ROWS - 2 * HALO) + warp * ROWS;
    has_west = opaque(float(lane > 0));
    rate_x = opaque(x + 1 < batch.across.len ? job.rate : 0);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      rate_y[row] = uniform(y + row + 1 < batch.down.len ? job.rate : 0);
      inside |= (x < batch.across.len && y + row < batch.down.len) << row;
      owned |= is_owned(warp * ROWS + row, warps * ROWS, HALO, share.tile_down, pass.tiles_down)
               << row;
    }
    owned &= is_owned(lane, WARP, HALO, share.tile_across, pass.tiles_across) ? inside : 0;
    inside = opaque(inside), owned = opaque(owned);
    place = opaque(unsigned(y * batch.across.len + x));
    pixel = opaque(y * batch.down.stride + x * batch.across.stride);
  }

  __device__ int64_t plane_floats() const { return 2 * RANK * pass.batch.area; }

  template <typename Part>
  __device__ Part *in_plane(const float *plane, int row) const {
    if (sizeof(Part) == sizeof(float2)) plane += 4 * pass.batch.area;
    Part *first = reinterpret_cast<Part *>(const_cast<float *>(plane)) + place;
    return first + size_t(row) * unsigned(pass.batch.across.len);
  }

  __device__ void go_to_next_plane() {
    input.step(pass.input, pass.batch.along.stride), from.step(pass.from, plane_floats());
  }

  // One plane ahead and no more: waiting for memory keeps neighbouring tiles level, so that each
  // finds its halo in the cache.
  __device__ void fetch(WarpShared &to, unsigned slot) const {
    const float *first = input.plane + pixel;
#pragma unroll
    for (int row = 0; row < ROWS; row++, first += pass.batch.down.stride) {
      prefetch(to.input[slot][row][lane], first, inside >> row & 1);
    }
    if (pass.from.len) {
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        prefetch(to.state_head[row][lane], in_plane<float4>(from.plane, row), inside >> row & 1);
        prefetch(to.state_tail[row][lane], in_plane<float2>(from.plane, row), inside >> row & 1);
      }
    }
    close_prefetch_group();
  }

  // Of the next plane that the block owns.
  __device__ void store_state(const Voxel (&voxels)[ROWS]) {
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      store_if(owned >> row & 1, voxels[row], in_plane<float4>(to.plane, row),
               in_plane<float2>(to.plane, row));
    }
    to.step(pass.to, plane_floats());
  }
};

// Begins `voxels`, and replaces them with those of the plane before, finished.
template <bool ANISOTROPIC, bool NONNEGATIVE, bool REORDERS>
__device__ __forceinline__ void advance(const FgpPass &job, Voxel (&voxels)[ROWS],
                                        Begun (&begun)[ROWS], const float (&input)[ROWS][WARP],
                                        const Column &column, float lead_above, float image_below,
                                        float rate_z, float momentum) {
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    const auto [lead, dual] = voxels[row];
    const Begun old = begun[row];
    float west = __shfl_up_sync(ALL_LANES, lead[X], 1);
    const float outflow[] = {fmaf(-column.has_west, west, lead[X]), lead[Y] - lead_above,
                             lead[Z] - old.lead_z};
    const auto part = [&](Axis place) { return in_order<REORDERS>(job, outflow, place); };
    float divergence = part(X) + part(Z) + part(Y);
    float image = make_image<NONNEGATIVE>(input[row][column.lane], job.lambda, divergence);
    float east = __shfl_down_sync(ALL_LANES, image, 1);
    float stepped_x = fmaf(column.rate_x, image - east, lead[X]);
    begun[row] = {stepped_x, lead[Y], lead[Z], {dual[X], dual[Y], dual[Z]}, image};
    lead_above = lead[Y];

    float south = row == ROWS - 1 ? image_below : begun[row + 1].image;
    float next[] = {old.stepped_x, fmaf(column.rate_y[row], old.image - south, old.lead_y),
                    fmaf(rate_z, old.image - image, old.lead_z)};
    project<ANISOTROPIC, REORDERS>(job, next);
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
      voxels[row].lead[axis] = fmaf(momentum, next[axis] - old.dual[axis], next[axis]);
      voxels[row].dual[axis] = next[axis];
    }
  }
}

template <bool ANISOTROPIC, bool NONNEGATIVE, Kind KIND>
__device__ __forceinline__ void march_tile(const FgpPass &job, WarpShared *shared) {
  const Pass &pass = job.pass;
  const int warp = uniform(threadIdx.x / WARP), warps = blockDim.x / WARP;
  const int iterations = KIND <= CHECKED ? STAGES : pass.iterations;
  const Share share = find_share(pass, iterations, iterations);
  Column column(job, share, warp, warps);
  const int lane = column.lane;
  WarpShared &own = shared[warp];

  // The pipeline starts on zeros, and so does the state if none is fetched.
  clear_shared(shared, warps * sizeof(WarpShared));
  follow_stream();
  const Verdict verdict = verdict_before(pass, share);
  if (!takes_part(pass.batch, verdict)) return;
  const bool gives_image = KIND != PLAIN && may_be_last(pass, verdict);

  Begun begun[STAGES][ROWS] = {};
  Tally tally;
  const int steps = share.owned.end() + iterations;
  column.fetch(own, 0);
  for (int step = 0; step < steps; step++) {
    await_prefetch_groups<0>();
    // No stage needs this plane of input any more, so it can keep the image before the last.
    auto &image_before = own.input[unsigned(step + 2) % INPUT_PLANES];
    Voxel voxels[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      float4 head = own.state_head[row][lane];
      float2 tail = own.state_tail[row][lane];
      voxels[row] = {{head.x, head.y, head.z}, {head.w, tail.x, tail.y}};
      if (KIND != PLAIN) image_before[row][lane] = begun[STAGES - 2][row].image;
    }
    // Past the last plane that it may read, it reads that one again.
    if (share.inner.has(step)) column.go_to_next_plane();
    column.fetch(own, unsigned(step + 1) % INPUT_PLANES);

#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
      // The image below is from the step before. The barriers of the other stages keep both
      // hand-overs apart from those of the next step, so they are passed even in a short pass.
      float image_below = own.image_below[stage][lane];
      if (warp + 1 < warps) shared[warp + 1].lead_above[stage][lane] = voxels[ROWS - 1].lead[Y];
      __syncthreads();
      const int iteration = stage - (STAGES - iterations), z = step - iteration;
      if (iteration < 0) continue;
      advance<ANISOTROPIC, NONNEGATIVE, KIND == REORDERED>(
          job, voxels, begun[stage], own.input[unsigned(z) % INPUT_PLANES], column,
          own.lead_above[stage][lane], image_below, share.inner.has(z - 1) ? job.rate : 0,
          job.weights[STRIP_ITERATIONS - STAGES + stage].momentum);
      if (warp > 0) shared[warp - 1].image_below[stage][lane] = begun[stage][0].image;
    }

    // Plane z is finished, and plane z + 1 has its last image.
    const int z = step - iterations;
    // After the stores, this would make the compiler spill.
    if (KIND != PLAIN && pass.checks.count && share.owned.has(z + 1)) {
      float before[ROWS], after[ROWS];
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        const bool counts = column.owned >> row & 1;
        before[row] = counts ? image_before[row][lane] : 0;
        after[row] = counts ? begun[STAGES - 1][row].image : 0;
      }
      tally.add(before, after);
    }
    if (pass.to.len && share.owned.has(z)) column.store_state(voxels);
    if (gives_image && share.owned.has(z + 1)) {
      float *to = pass.output + share.image * pixels(pass.batch) + column.pixel +
                  (share.origin + z + 1) * pass.batch.along.stride;
#pragma unroll
      for (int row = 0; row < ROWS; row++, to += pass.batch.down.stride) {
        if (column.owned >> row & 1) *to = begun[STAGES - 1][row].image;
      }
    }
  }
  await_prefetch_groups<0>();
  if (KIND != PLAIN && pass.checks.count) tally.hand_in(pass.checks, share.image, 0);
}

#define KERNEL(ANISOTROPIC, NONNEGATIVE, NAME, KIND)                       \
  extern "C" __global__ void __launch_bounds__((TILE_WARPS * WARP), 1)     \
      NAME##_##ANISOTROPIC##NONNEGATIVE(const GRID_CONSTANT FgpPass job) { \
    extern __shared__ WarpShared shared[];                                 \
    march_tile<ANISOTROPIC, NONNEGATIVE, KIND>(job, shared);               \
  }
FOR_EACH_VARIANT(KERNEL, fgp_tiles, PLAIN)
FOR_EACH_VARIANT(KERNEL, fgp_tiles_checked, CHECKED)
FOR_EACH_VARIANT(KERNEL, fgp_tiles_general, GENERAL)
FOR_EACH_VARIANT(KERNEL, fgp_tiles_reordered, REORDERED)

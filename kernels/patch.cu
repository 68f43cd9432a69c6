// Patch selection. Each thread scans the window of one pixel, and keeps its best PATCH_SLOTS
// neighbours in a sorted list in registers. For more it scans again, and skips those that it has.
// In an image with small patches, the thread's own patch stays in registers too.

#include "common.cuh"
#include "patch_abi.h"

namespace {

// The weight of a place that no neighbour has taken.
constexpr float VACANT = -1.0f;

struct Neighbour {
  float weight;
  unsigned step;

  __device__ bool ranks_behind(Neighbour other) const {
    return weight < other.weight || (weight == other.weight && step > other.step);
  }
};

struct List {
  Neighbour places[PATCH_SLOTS];

  __device__ __forceinline__ List() {
#pragma unroll
    for (int at = 0; at < PATCH_SLOTS; at++) places[at] = {VACANT, 0};
  }

  // It goes behind those whose weight is no less, which came earlier in the scan.
  __device__ __forceinline__ void insert(Neighbour found) {
    if (!(found.weight > places[PATCH_SLOTS - 1].weight)) return;
#pragma unroll
    for (int at = PATCH_SLOTS - 1; at > 0; at--) {
      if (found.weight > places[at].weight) {
        places[at] = found.weight > places[at - 1].weight ? places[at - 1] : found;
      }
    }
    if (found.weight > places[0].weight) places[0] = found;
  }
};

// The steps along one axis, from `first` to `last`, that keep both `low` and `high` in the image.
struct Steps {
  int first, last;

  __device__ Steps(int radius, int low, int high, int side)
      : first(-min(radius, low)), last(min(radius, side - 1 - high)) {}
};

// Compares one pixel's patch with others, of any size and wherever they lie.
struct AnyPatch {
  const Selection &job;
  const float *middle;
  int x, y, z;

  __device__ __forceinline__ AnyPatch(const Selection &job, int64_t pixel)
      : job(job), middle(job.image + pixel) {
    const unsigned row = pixel / job.likeness.sides[0];
    x = pixel - int64_t{row} * job.likeness.sides[0];
    y = row % job.likeness.sides[1];
    z = row / job.likeness.sides[1];
  }

  __device__ __forceinline__ int64_t offset(int dx, int dy, int dz) const {
    return (int64_t{dz} * job.likeness.sides[1] + dy) * job.likeness.sides[0] + dx;
  }

  // The part of a patch that lies inside the image, both around `at` and `step` from there.
  __device__ __forceinline__ Steps shared_part(int axis, int at, int step) const {
    return {job.likeness.radii[axis], at + min(step, 0), at + max(step, 0),
            job.likeness.sides[axis]};
  }

  __device__ __forceinline__ float distance(int dx, int dy, int dz) const {
    const Steps xs = shared_part(0, x, dx), ys = shared_part(1, y, dy), zs = shared_part(2, z, dz);
    const int64_t apart = offset(dx, dy, dz), slice = offset(0, 0, 1);
    const float *bell = job.bell;
    float sum = 0;
#pragma unroll 1
    for (int i = xs.first; i <= xs.last; i++) {
#pragma unroll 1
      for (int j = ys.first; j <= ys.last; j++) {
        const float *own = middle + offset(i, j, zs.first);
#pragma unroll 1
        for (int k = zs.first; k <= zs.last; k++, own += slice) {
          const float difference = __ldg(own) - __ldg(own + apart);
          sum = fmaf(difference * __ldg(bell++), difference, sum);
        }
      }
    }
    return sum;
  }
};

// The same in an image, and faster where both patches are whole.
template <int RADIUS>
struct FlatPatch : AnyPatch {
  static constexpr int SIDE = 2 * RADIUS + 1;
  float own[SIDE][SIDE] = {};
  // One quadrant, from the middle outwards.
  float bell[RADIUS + 1][RADIUS + 1];
  bool is_whole;

  __device__ __forceinline__ FlatPatch(const Selection &job, int64_t pixel)
      : AnyPatch(job, pixel), is_whole(is_inside(x, y)) {
#pragma unroll
    for (int i = -RADIUS; i <= RADIUS; i++) {
#pragma unroll
      for (int j = -RADIUS; j <= RADIUS; j++) {
        if (is_whole) own[RADIUS + i][RADIUS + j] = __ldg(middle + offset(i, j, 0));
        if (j >= 0 && i >= j) bell[i][j] = __ldg(job.bell + (RADIUS + i) * SIDE + RADIUS + j);
      }
    }
  }

  __device__ __forceinline__ bool is_inside(int column, int row) const {
    return min(column, row) >= RADIUS && column + RADIUS < job.likeness.sides[0] &&
           row + RADIUS < job.likeness.sides[1];
  }

  __device__ __forceinline__ float distance(int dx, int dy, int) const {
    if (!is_whole || !is_inside(x + dx, y + dy)) return AnyPatch::distance(dx, dy, 0);
    float sum = 0;
#pragma unroll
    for (int j = -RADIUS; j <= RADIUS; j++) {
      const float *row = middle + offset(dx, dy + j, 0);
#pragma unroll
      for (int i = -RADIUS; i <= RADIUS; i++) {
        const float difference = own[RADIUS + i][RADIUS + j] - __ldg(row + i);
        sum = fmaf(difference * bell[max(abs(i), abs(j))][min(abs(i), abs(j))], difference, sum);
      }
    }
    return sum;
  }
};

// The best neighbours that rank behind `after`.
template <typename Patch>
__device__ __forceinline__ List scan(const Likeness &likeness, const Patch &patch,
                                     Neighbour after) {
  List list;
  if (after.weight == VACANT) return list;
  const Steps xs(likeness.search_radius, patch.x, patch.x, likeness.sides[0]);
  const Steps ys(likeness.search_radius, patch.y, patch.y, likeness.sides[1]);
  const Steps zs(likeness.search_radius, patch.z, patch.z, likeness.sides[2]);
  for (int dx = xs.first; dx <= xs.last; dx++) {
    for (int dy = ys.first; dy <= ys.last; dy++) {
      const unsigned line = (((dx + STEP_BIAS) << STEP_BITS) + dy + STEP_BIAS) << STEP_BITS;
#pragma unroll 1
      for (int dz = zs.first; dz <= zs.last; dz++) {
        const float distance = patch.distance(dx, dy, dz);
        const Neighbour found{expf(distance * likeness.decay), line + dz + STEP_BIAS};
        if (distance > likeness.least_distance && found.ranks_behind(after)) list.insert(found);
      }
    }
  }
  return list;
}

template <typename Patch>
__device__ __forceinline__ void select_neighbours(const Selection &job) {
  follow_stream();
  const int64_t pixel = job.start + int64_t{blockIdx.x} * PATCH_THREADS + threadIdx.x;
  if (pixel >= job.end) return;
  const Patch patch(job, pixel);
  const int own[] = {patch.x, patch.y, patch.z};
  // No weight exceeds 1.
  Neighbour last{2.0f, 0};
  for (int64_t done = 0; done < job.neighbours; done += PATCH_SLOTS) {
    const List list = scan(job.likeness, patch, last);
#pragma unroll
    for (int at = 0; at < PATCH_SLOTS; at++) {
      if (done + at >= job.neighbours) return;
      last = list.places[at];
      const int64_t entry = (done + at) * job.pixels + pixel;
      job.weights[entry] = fmaxf(last.weight, 0);
#pragma unroll
      for (int axis = 0; axis < 3; axis++) {
        const int step = (last.step >> (2 - axis) * STEP_BITS) % (1 << STEP_BITS);
        const int coordinate = last.weight == VACANT ? 0 : own[axis] + step - STEP_BIAS;
        if (job.axes[axis]) job.axes[axis][entry] = coordinate;
      }
    }
  }
}

}  // namespace

#define SELECT_KERNEL(name, Patch)                               \
  extern "C" __global__ void __launch_bounds__(PATCH_THREADS, 3) \
      name(GRID_CONSTANT const Selection job) {                  \
    select_neighbours<Patch>(job);                               \
  }

SELECT_KERNEL(patch_select_any, AnyPatch)
SELECT_KERNEL(patch_select_flat_1, FlatPatch<1>)
SELECT_KERNEL(patch_select_flat_2, FlatPatch<2>)
SELECT_KERNEL(patch_select_flat_3, FlatPatch<3>)

// The converging solver's passes; src/blend/multigrid.rs explains the method.
//
// A thread takes a quad of two by two cells, and works out afresh the ring of relaxed values that
// it needs, from the cache. So smoothing and the change of level are one pass without a barrier,
// and one block can do all the small levels with the same code.
// The last block of a pass that sums adds the blocks' sums in order, and updates the scalars.
#include "blend_scene.cuh"

namespace {

// Red, green and blue. The fourth lane makes a cell one 16-byte access.
using Colour = float4;

// A cell's conductances. All are zero where nothing is solved for.
struct __align__(16) Stencil {
  float east, south, leak;
  float inverse;  // One over the sum of the leak and all four links.
};

__device__ __forceinline__ Colour operator+(Colour a, Colour b) {
  return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, 0);
}
__device__ __forceinline__ Colour operator-(Colour a, Colour b) {
  return make_float4(a.x - b.x, a.y - b.y, a.z - b.z, 0);
}
__device__ __forceinline__ Colour operator*(Colour a, Colour b) {
  return make_float4(a.x * b.x, a.y * b.y, a.z * b.z, 0);
}
__device__ __forceinline__ Colour operator*(Colour a, float b) {
  return make_float4(a.x * b, a.y * b, a.z * b, 0);
}

template <typename T>
__device__ __forceinline__ Colour colour_of(const T *rgb) {
  return make_float4(rgb[0], rgb[1], rgb[2], 0);
}

// Zero in a channel that is already solved, and so has nothing to divide by.
__device__ __forceinline__ void divide(Colour above, Colour below, float (&ratio)[3]) {
  ratio[0] = below.x > 0 ? above.x / below.x : 0;
  ratio[1] = below.y > 0 ? above.y / below.y : 0;
  ratio[2] = below.z > 0 ? above.z / below.z : 0;
}

// A cell of a level, from which its surroundings are reached by constant offsets.
struct Cell {
  Network level;
  ptrdiff_t pitch, index;

  __device__ __forceinline__ Cell(const Network &level, int x, int y)
      : level(level), pitch(level.width + 2 * MARGIN), index(y * pitch + x) {}

  __device__ __forceinline__ Colour &of(Colour *array, int x = 0, int y = 0) const {
    return array[index + y * pitch + x];
  }

  __device__ __forceinline__ Stencil &stencil(int x = 0, int y = 0) const {
    return reinterpret_cast<Stencil *>(level.stencils)[index + y * pitch + x];
  }

  __device__ __forceinline__ void connect(const float (&links)[4], float leak) const {
    const float total = links[0] + links[1] + links[2] + links[3] + leak;
    stencil() = Stencil{links[1], links[3], leak, total > 0 ? 1 / total : 0};
  }

  // The sum of value(x, y) over the neighbours of a cell, each weighted by its link.
  template <typename Value>
  __device__ __forceinline__ Colour gather(int x, int y, Value value) const {
    const Stencil own = stencil(x, y), west = stencil(x - 1, y), north = stencil(x, y - 1);
    return value(x - 1, y) * west.east + value(x + 1, y) * own.east +
           value(x, y - 1) * north.south + value(x, y + 1) * own.south;
  }

  // The system's matrix times `array`. Taking differences first keeps smooth fields accurate.
  __device__ __forceinline__ Colour net_outflow(Colour *array) const {
    const Colour own = of(array);
    return own * stencil().leak + gather(0, 0, [&](int x, int y) { return own - of(array, x, y); });
  }
};

// The red cells of a quad are (0, 0) and (1, 1). On the way up, they start from the coarser level's
// correction.
template <bool ASCENDING>
struct Quad {
  Cell corner, parent;

  __device__ __forceinline__ Quad(const Network &fine, const Network &coarse, int x, int y)
      : corner(fine, 2 * x, 2 * y), parent(coarse, x, y) {}

  __device__ __forceinline__ Colour residual(int x, int y) const {
    return corner.of(corner.level.residual, x, y);
  }

  __device__ __forceinline__ Colour relaxed(int x, int y, Colour inflow) const {
    return (residual(x, y) + inflow) * corner.stencil(x, y).inverse;
  }

  __device__ __forceinline__ Colour first_red(int x, int y) const {
    const Colour alone = residual(x, y) * corner.stencil(x, y).inverse;
    return ASCENDING ? alone + parent.of(parent.level.correction, x >> 1, y >> 1) : alone;
  }

  __device__ __forceinline__ Colour black(int x, int y) const {
    return relaxed(x, y, corner.gather(x, y, [&](int x, int y) { return first_red(x, y); }));
  }

  __device__ __forceinline__ Colour inflow_to_red(int x, int y) const {
    return corner.gather(x, y, [&](int x, int y) { return black(x, y); });
  }
};

// Black cells have just been solved, and a red one lacks only their inflow.
__device__ __forceinline__ void descend(const Network &fine, const Network &coarse, int x, int y) {
  const Quad<false> quad(fine, coarse, x, y);
  quad.parent.of(coarse.residual) = quad.inflow_to_red(0, 0) + quad.inflow_to_red(1, 1);
}

// A sum by channel, and a maximum over all.
struct Measures {
  Colour sum = {};
  float largest = 0;

  __device__ __forceinline__ void join(Colour term, float size) {
    sum = sum + term;
    largest = fmaxf(largest, size);
  }

  __device__ __forceinline__ float4 packed() const {
    return make_float4(sum.x, sum.y, sum.z, largest);
  }
};

// Measures the residual times the correction, and the largest correction.
__device__ __forceinline__ void ascend(const Network &fine, const Network &coarse, int x, int y,
                                       Measures &measures) {
  const Quad<true> quad(fine, coarse, x, y);
  const Colour solved[4] = {quad.relaxed(0, 0, quad.inflow_to_red(0, 0)), quad.black(1, 0),
                            quad.black(0, 1), quad.relaxed(1, 1, quad.inflow_to_red(1, 1))};
#pragma unroll
  for (int cell = 0; cell < 4; cell++) {
    const Colour value = solved[cell];
    measures.join(quad.residual(cell % 2, cell / 2) * value,
                  fmaxf(fmaxf(fabsf(value.x), fabsf(value.y)), fabsf(value.z)));
  }
#pragma unroll
  for (int cell = 0; cell < 4; cell++) {
    quad.corner.of(fine.correction, cell % 2, cell / 2) = solved[cell];
  }
}

// The first thread gets the block's total.
__device__ __forceinline__ void join_block(Measures &own) {
  __shared__ float4 of_warp[PATCH_THREADS / WARP];
  own.sum = make_float4(warp_sum(own.sum.x), warp_sum(own.sum.y), warp_sum(own.sum.z), 0);
  own.largest = warp_max(own.largest);
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = own.packed();
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < PATCH_THREADS / WARP; warp++) own.join(of_warp[warp], of_warp[warp].w);
}

// True in the one thread that gets the whole grid's total.
__device__ __forceinline__ bool join_grid(const Solver &solver, Measures &own) {
  join_block(own);
  if (threadIdx.x == 0) solver.partial_sums[blockIdx.x] = own.packed();
  if (!last_block_to_arrive(&solver.scalars->blocks_done, gridDim.x)) return false;
  own = Measures();
  for (unsigned block = threadIdx.x; block < gridDim.x; block += PATCH_THREADS) {
    const float4 partial = __ldcg(solver.partial_sums + block);
    own.join(partial, partial.w);
  }
  join_block(own);
  return threadIdx.x == 0;
}

// False where the guide shows that a fine cell is empty, and so stays zero in every array.
__device__ __forceinline__ bool may_be_solved_for(const Pair &pair, int x, int y) {
  return !pair.guide.stencils ||
         Cell(pair.guide, x >> GUIDE_LEVELS, y >> GUIDE_LEVELS).stencil().inverse > 0;
}

template <typename Visit>
__device__ __forceinline__ void for_each_quad(const Pair &pair, Visit visit) {
  for_each_point(pair.fine.width / 2, pair.fine.height / 2, [&](int x, int y) {
    if (may_be_solved_for(pair, 2 * x, 2 * y)) visit(x, y);
  });
}

template <typename Visit>
__device__ __forceinline__ void for_each_quad_alone(const Network &level, Visit visit) {
  const unsigned across = level.width / 2, quads = across * (level.height / 2);
  for (unsigned quad = threadIdx.x; quad < quads; quad += COARSE_THREADS) {
    visit(quad % across, quad / across);
  }
  __syncthreads();
}

template <typename Visit>
__device__ __forceinline__ void for_each_cell(const Solver &solver, Visit visit) {
  for_each_point(solver.scene.width, solver.scene.height, [&](int x, int y) {
    if (may_be_solved_for(solver.pair, x, y)) visit(Cell(solver.pair.fine, x, y));
  });
}

}  // namespace

// The finest level's stencils and right-hand side. All arrays start as zeros.
extern "C" __global__ void blend_equations(Solver solver) {
  follow_stream();
  const Scene &scene = solver.scene;
  for_each_point(scene.width, scene.height, [&](int x, int y) {
    const int2 at = make_int2(x, y);
    if (!is_inside(scene, at)) return;
    float links[4] = {}, leak = 0;
    Colour pull = {};
#pragma unroll
    for (int side = 0; side < 4; side++) {
      const int2 next = neighbour(scene, at, side);
      if (is_inside(scene, next)) {
        links[side] = !is_same(next, at);
      } else {
        leak += 1;
        pull = pull + colour_of(canvas_at(scene, next)) - colour_of(source_at(scene, next));
      }
    }
    const Cell cell(solver.pair.fine, x, y);
    cell.connect(links, leak);
    cell.of(cell.level.residual) = pull;
  });
}

extern "C" __global__ void blend_coarsen(Pair pair) {
  follow_stream();
  for_each_point(pair.fine.width / 2, pair.fine.height / 2, [&](int x, int y) {
    const Cell quad(pair.fine, 2 * x, 2 * y);
    const auto across = [&](int x) {
      return (quad.stencil(x, 0).east + quad.stencil(x, 1).east) / 2;
    };
    const auto down = [&](int y) {
      return (quad.stencil(0, y).south + quad.stencil(1, y).south) / 2;
    };
    const float leak = quad.stencil(0, 0).leak + quad.stencil(1, 0).leak + quad.stencil(0, 1).leak +
                       quad.stencil(1, 1).leak;
    const float links[4] = {across(-1), across(1), down(-1), down(1)};
    Cell(pair.coarse, x, y).connect(links, leak / (1 + leak / 4));
  });
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) blend_descend(Pair pair) {
  follow_stream();
  for_each_quad(pair, [&](int x, int y) { descend(pair.fine, pair.coarse, x, y); });
}

extern "C" __global__ void __launch_bounds__(COARSE_THREADS) blend_solve_coarsest(Coarsest job) {
  follow_stream();
  for (int level = 0; level < job.count - 1; level++) {
    const Network fine = job.levels[level], coarse = job.levels[level + 1];
    for_each_quad_alone(fine, [&](int x, int y) { descend(fine, coarse, x, y); });
  }
  Measures unused;
  for (int level = job.count - 1; level >= 0; level--) {
    const Network fine = job.levels[level], coarse = job.levels[level + 1];
    for_each_quad_alone(fine, [&](int x, int y) { ascend(fine, coarse, x, y, unused); });
  }
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) blend_ascend(Pair pair) {
  follow_stream();
  Measures unused;
  for_each_quad(pair, [&](int x, int y) { ascend(pair.fine, pair.coarse, x, y, unused); });
}

extern "C" __global__ void __launch_bounds__(PATCH_THREADS) blend_ascend_finest(Solver solver) {
  follow_stream();
  const Pair &pair = solver.pair;
  Measures measures;
  for_each_quad(pair, [&](int x, int y) { ascend(pair.fine, pair.coarse, x, y, measures); });
  if (!join_grid(solver, measures)) return;
  Scalars &scalars = *solver.scalars;
  divide(measures.sum, colour_of(scalars.energy), scalars.kept);
  scalars.energy[0] = measures.sum.x;
  scalars.energy[1] = measures.sum.y;
  scalars.energy[2] = measures.sum.z;
  scalars.error = measures.largest;
}

// Makes the direction conjugate to the earlier ones.
extern "C" __global__ void blend_turn(Solver solver) {
  follow_stream();
  const Colour kept = colour_of(solver.scalars->kept);
  for_each_cell(solver, [&](const Cell &cell) {
    cell.of(solver.direction) = cell.of(cell.level.correction) + cell.of(solver.direction) * kept;
  });
}

// Finds how far along the direction the minimum lies.
extern "C" __global__ void blend_aim(Solver solver) {
  follow_stream();
  Measures curvature;
  for_each_cell(solver, [&](const Cell &cell) {
    curvature.join(cell.of(solver.direction) * cell.net_outflow(solver.direction), 0);
  });
  if (!join_grid(solver, curvature)) return;
  divide(colour_of(solver.scalars->energy), curvature.sum, solver.scalars->length);
}

extern "C" __global__ void blend_move(Solver solver) {
  follow_stream();
  const Colour length = colour_of(solver.scalars->length);
  for_each_cell(solver, [&](const Cell &cell) {
    const Colour solution = cell.of(solver.solution) + cell.of(solver.direction) * length;
    const Colour residual =
        cell.of(cell.level.residual) - cell.net_outflow(solver.direction) * length;
    cell.of(solver.solution) = solution;
    cell.of(cell.level.residual) = residual;
  });
}

extern "C" __global__ void blend_paint_solution(Solver solver) {
  follow_stream();
  for_each_point(solver.scene.width, solver.scene.height, [&](int x, int y) {
    const int2 at = make_int2(x, y);
    const Colour change = Cell(solver.pair.fine, x, y).of(solver.solution);
    const Colour exact = colour_of(source_at(solver.scene, at)) + change;
    const float rounded[3] = {exact.x + 0.5f, exact.y + 0.5f, exact.z + 0.5f};
    paint(solver.scene, at, rounded);
  });
}

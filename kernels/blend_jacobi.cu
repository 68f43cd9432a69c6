// Jacobi steps on tiles that stay in registers.
//
// A block holds one channel of a tile and its halo, four columns by a few rows to a thread. Columns
// meet through shuffles and rows through shared memory, with one barrier a step. Each step spoils
// one more ring of the halo, so a launch takes as many steps as the halo is wide.
//
// A step is five instructions a pixel: three additions in the original's order, a saturating
// multiply-add, and a minimum. For that, values are kept divided by 256, which changes no rounding.
// A fixed pixel has a term so large that it always saturates, and its own value as its ceiling.
#include "blend_scene.cuh"

namespace {

constexpr float UNIT = 1.0f / 256;
constexpr float WHITE = 255 * UNIT;
constexpr int COLUMNS = 4;

__device__ __forceinline__ size_t index_of(const Jacobi &job, int channel, int x, int y) {
  return (size_t(channel) * job.plane_height + y) * job.plane_width + x;
}

__device__ __forceinline__ void unpack(float4 packed, float (&line)[COLUMNS]) {
  line[0] = packed.x, line[1] = packed.y, line[2] = packed.z, line[3] = packed.w;
}

__device__ __forceinline__ float4 pack(const float (&line)[COLUMNS]) {
  return make_float4(line[0], line[1], line[2], line[3]);
}

// A thread's pixels as a set, one bit each, row by row.
using Pixels = uint32_t;

__device__ __forceinline__ Pixels column(unsigned x) { return x < COLUMNS ? 0x11111111u << x : 0; }
__device__ __forceinline__ Pixels row(unsigned y) { return y < 8 ? 0xfu << y * COLUMNS : 0; }

// One thread's part of a tile.
template <int WIDTH, int HEIGHT>
struct Part {
  static constexpr int LANES = WIDTH / COLUMNS, ROWS = HEIGHT / (TILE_THREADS / LANES);
  static_assert(LANES <= WARP && ROWS * COLUMNS <= 8 * sizeof(Pixels));
  // Every thread's first and last row, for even and for odd steps.
  using Seams = float4[2][2][TILE_THREADS];

  float value[ROWS][COLUMNS], term[ROWS][COLUMNS], ceiling[ROWS][COLUMNS];
  Pixels inside = 0;
  // Those on each edge of the scene, which are their own neighbour on that side.
  Pixels west_edge, east_edge, north_edge, south_edge;

  __device__ __forceinline__ void load(const Jacobi &job, size_t corner) {
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
      const size_t at = corner + size_t(y) * job.plane_width;
      unpack(*reinterpret_cast<const float4 *>(job.values + at), value[y]);
      const uint2 words = *reinterpret_cast<const uint2 *>(job.terms + at);
#pragma unroll
      for (int x = 0; x < COLUMNS; x++) {
        // Converting from the top of a word is four times as fast as from 16 bits.
        const unsigned word = x < 2 ? words.x : words.y;
        term[y][x] = int(x % 2 ? word & 0xffff0000 : word << 16) * (UNIT / 4 / 65536);
        const bool fixed = term[y][x] >= FIXED * UNIT / 4;
        ceiling[y][x] = fixed ? fmaf(term[y][x], 4, -FIXED * UNIT) : WHITE;
        inside |= fixed ? 0 : column(x) & row(y);
      }
    }
  }

  // `x` and `y` place the part in the scene. Returns whether any pixel on an edge is solved for.
  __device__ __forceinline__ bool find_edges(const Scene &scene, int x, int y) {
    west_edge = x == 0 ? column(0) : 0, east_edge = column(scene.width - 1 - x);
    north_edge = row(-y), south_edge = row(scene.height - 1 - y);
    return inside & (west_edge | east_edge | north_edge | south_edge);
  }

  // What comes from beyond the tile is some other pixel of it: wrong, but within range.
  template <bool ON_EDGE>
  __device__ __forceinline__ void step(float4 (&seams)[2][TILE_THREADS]) {
    float left[ROWS], right[ROWS], above[COLUMNS], below[COLUMNS];
    seams[0][threadIdx.x] = pack(value[0]);
    seams[1][threadIdx.x] = pack(value[ROWS - 1]);
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
      left[y] = __shfl_up_sync(ALL_LANES, value[y][COLUMNS - 1], 1);
      right[y] = __shfl_down_sync(ALL_LANES, value[y][0], 1);
    }
    __syncthreads();
    unpack(seams[1][(threadIdx.x + TILE_THREADS - LANES) % TILE_THREADS], above);
    unpack(seams[0][(threadIdx.x + LANES) % TILE_THREADS], below);
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
#pragma unroll
      for (int x = 0; x < COLUMNS; x++) {
        const float own = value[y][x];
        float west = left[y], east = x + 1 < COLUMNS ? value[y][(x + 1) % COLUMNS] : right[y];
        float north = above[x], south = y + 1 < ROWS ? value[(y + 1) % ROWS][x] : below[x];
        if (ON_EDGE) {
          west = x == 0 && west_edge ? own : west, east = east_edge & column(x) ? own : east;
          north = north_edge & row(y) ? own : north, south = south_edge & row(y) ? own : south;
        }
        const float mean = fmaf(west + east + north + south, 0.25f, term[y][x]);
        value[y][x] = fminf(__saturatef(mean), ceiling[y][x]);
        left[y] = above[x] = own;
      }
    }
  }

  template <bool ON_EDGE>
  __device__ __forceinline__ void take_steps(int steps, Seams &seams) {
#pragma unroll 1
    for (; steps >= 2; steps -= 2) {
      step<ON_EDGE>(seams[0]);
      step<ON_EDGE>(seams[1]);
    }
    if (steps > 0) step<ON_EDGE>(seams[0]);
  }
};

template <int WIDTH, int HEIGHT>
__device__ __forceinline__ void advance_tile(const Jacobi &job) {
  using Own = Part<WIDTH, HEIGHT>;
  __shared__ typename Own::Seams seams;
  follow_stream();
  const unsigned tile = job.tiles ? job.tiles[blockIdx.x / 3] : blockIdx.x / 3;
  const int left = tile % job.tiles_across * (WIDTH - 2 * job.halo);
  const int top = tile / job.tiles_across * (HEIGHT - 2 * job.halo);
  const int x = threadIdx.x % Own::LANES * COLUMNS, y = threadIdx.x / Own::LANES * Own::ROWS;
  const size_t corner = index_of(job, blockIdx.x % 3, left + x, top + y);

  Own part;
  part.load(job, corner);
  if (__syncthreads_or(part.find_edges(job.scene, left + x - job.halo, top + y - job.halo))) {
    part.template take_steps<true>(job.steps, seams);
  } else {
    part.template take_steps<false>(job.steps, seams);
  }

  if (x < job.halo || x >= WIDTH - job.halo) return;
#pragma unroll
  for (int line = 0; line < Own::ROWS; line++) {
    if (y + line < job.halo || y + line >= HEIGHT - job.halo) continue;
    float *to = job.next + corner + size_t(line) * job.plane_width;
    *reinterpret_cast<float4 *>(to) = pack(part.value[line]);
  }
}

}  // namespace

// Fills the planes. Outside the scene, pixels are fixed at zero.
extern "C" __global__ void blend_jacobi_start(Jacobi job) {
  follow_stream();
  const Scene &scene = job.scene;
  for_each_point(job.plane_width, job.plane_height, [&](int x, int y) {
    const int2 at = make_int2(x - job.halo, y - job.halo);
    const bool in_scene = at.x >= 0 && at.x < scene.width && at.y >= 0 && at.y < scene.height;
    const bool inside = in_scene && is_inside(scene, at);
    int values[3], terms[3];
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
      if (inside) {
        values[channel] = source_at(scene, at)[channel];
        terms[channel] = 4 * values[channel];
#pragma unroll
        for (int side = 0; side < 4; side++) {
          terms[channel] -= source_at(scene, neighbour(scene, at, side))[channel];
        }
      } else {
        values[channel] = in_scene ? canvas_at(scene, at)[channel] : 0;
        terms[channel] = FIXED + values[channel];
      }
    }
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
      const size_t index = index_of(job, channel, x, y);
      job.terms[index] = terms[channel];
      job.values[index] = job.next[index] = values[channel] * UNIT;
    }
  });
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS) blend_jacobi_small(Jacobi job) {
  advance_tile<SMALL_TILE_WIDTH, SMALL_TILE_HEIGHT>(job);
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2) blend_jacobi_large(Jacobi job) {
  advance_tile<LARGE_TILE_WIDTH, LARGE_TILE_HEIGHT>(job);
}

extern "C" __global__ void blend_jacobi_paint(Jacobi job) {
  follow_stream();
  for_each_point(job.scene.width, job.scene.height, [&](int x, int y) {
    float colour[3];
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
      colour[channel] = job.values[index_of(job, channel, x + job.halo, y + job.halo)] / UNIT;
    }
    paint(job.scene, make_int2(x, y), colour);
  });
}

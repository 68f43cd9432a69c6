// Where a thread of the generic kernel lies in the image, and its traffic with global memory.
#pragma once

#include "prefetch.cuh"
#include "site.cuh"

constexpr int PIXELS = MARCH_PIXELS, QUAD = 4;
static_assert(PIXELS == QUAD, "in 2D, a thread's pixels are a float4");

template <int RANK>
constexpr int THREADS = RANK == 2 ? WARP : MARCH_WARPS * WARP;

template <int RANK>
struct Place {
  int lane, warp;
  // By axis of the plane: of its first pixel, from the near edge and from the far one.
  int from_first[RANK - 1], to_last[RANK - 1];
  // A bit for each pixel.
  unsigned owned = 0;
  // Of each pixel in a plane. One outside the image stands in for the nearest inside.
  unsigned offsets[PIXELS];

  __device__ Place(const Pass &pass, const Share &share, int halo)
      : lane(threadIdx.x % WARP), warp(RANK == 2 ? 0 : uniform(threadIdx.x / WARP)) {
    constexpr int WIDTH = RANK == 2 ? PIXELS * WARP : WARP, HEIGHT = PIXELS * MARCH_WARPS;
    const int width = pass.batch.across.len, height = pass.batch.down.len;
    const int column = RANK == 2 ? PIXELS * lane : lane, row = PIXELS * warp;
    const int64_t x = int64_t(share.tile_across) * (WIDTH - 2 * halo) + column;
    const int64_t y = int64_t(share.tile_down) * (HEIGHT - 2 * halo) + row;
    from_first[RANK - 2] = int(y), to_last[RANK - 2] = int(height - 1 - y);
    from_first[0] = int(x), to_last[0] = int(width - 1 - x);
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      const int right = RANK == 2 ? i : 0, down = RANK == 2 ? 0 : i;
      const bool is_own =
          is_owned(column + right, WIDTH, halo, share.tile_across, pass.tiles_across) &&
          is_owned(row + down, HEIGHT, halo, share.tile_down, pass.tiles_down);
      owned |= (is_own && x + right < width && y + down < height) << i;
      offsets[i] = least(y + down, height - 1) * width + least(x + right, width - 1);
    }
  }
};

// Four floats for each of some threads, laid out for the size of their accesses.
template <int OWNERS>
union Quads {
  float4 whole[OWNERS];
  float singly[QUAD][OWNERS];
};

// State moves in quads of floats: in 2D a component of four pixels, and in 3D four components of
// one. The components that are left over in 3D move one by one, as the inputs do.
//
// So many planes are on their way to shared memory. With none, one is on its way to registers.
template <int RANK, typename Method, int PREFETCHED>
struct Traffic {
  static constexpr int COMPONENTS = Method::CARRIES_IMAGE + Method::SCRATCH - FIRST_FIELD;
  static constexpr int QUADS = RANK == 2 ? COMPONENTS : COMPONENTS / QUAD * QUAD;
  static constexpr int INPUTS = 1 + Method::IS_GUIDED;
  static constexpr bool IS_ASYNC = PREFETCHED > 0;
  static constexpr int DEPTH = IS_ASYNC ? PREFETCHED : 1, OWNERS = IS_ASYNC ? THREADS<RANK> : 1;
  using Plane = Pixels<Method::SLOTS>;

  // Of one plane: the inputs, and then the state.
  using Inbox = Quads<OWNERS>[INPUTS + COMPONENTS];

  const Pass &pass;
  const Place<RANK> &place;
  const unsigned owner = IS_ASYNC ? threadIdx.x : 0;
  const int64_t state_stride = COMPONENTS * pass.batch.area;
  Cursor input, from, to;

  __device__ Traffic(const Pass &pass, const Share &share, const Place<RANK> &place)
      : pass(pass),
        place(place),
        input(pass.input, share.image * pixels(pass.batch), share.origin, pass.batch.along.stride),
        from(pass.from, share.image * pass.batch.state_stride, share.origin, state_stride),
        to(pass.to, share.image * pass.batch.state_stride, share.origin + share.owned.start,
           state_stride) {}

  __device__ static float &value(Plane &plane, int component, int pixel) {
    const int field = component - Method::CARRIES_IMAGE;
    return plane.at[field < 0 ? IMAGE : FIRST_FIELD + field][pixel];
  }

  __device__ static float &in_quad(Plane &plane, int quad, int part) {
    return RANK == 2 ? value(plane, quad, part)
                     : value(plane, quad / PIXELS * QUAD + part, quad % PIXELS);
  }

  __device__ float4 *address_of_quad(float *state, int quad) const {
    const int component = RANK == 2 ? quad : quad / PIXELS * QUAD;
    return reinterpret_cast<float4 *>(state + component * pass.batch.area) +
           (RANK == 2 ? place.offsets[0] / QUAD : place.offsets[quad % PIXELS]);
  }

  __device__ bool wraps_within(int steps) const {
    return input.wraps_within(steps) || from.wraps_within(steps) || to.wraps_within(steps);
  }

  template <bool IS_PLAIN>
  __device__ void go_to_next_plane() {
    input.step<!IS_PLAIN>(pass.input, pass.batch.along.stride);
    from.step<!IS_PLAIN>(pass.from, state_stride);
  }

  template <typename T>
  __device__ static void copy(T &to, const T *from) {
    if (IS_ASYNC) return prefetch(to, from, true);
    // In 2D, a thread's four pixels of input share a line of the cache.
    to = RANK == 2 && sizeof(T) == sizeof(float) ? __ldca(from) : __ldcg(from);
  }

  template <bool IS_PLAIN>
  __device__ void fetch(Inbox &inbox) const {
    const auto copy_singly = [&](int index, const float *plane) {
#pragma unroll
      for (int i = 0; i < PIXELS; i++)
        copy(inbox[index].singly[i][owner], plane + place.offsets[i]);
    };
    copy_singly(0, input.plane);
    if (Method::IS_GUIDED) copy_singly(1, pass.guide + (input.plane - pass.input.start));
    if (IS_PLAIN || pass.from.len) {
      for_each<QUADS>([&](int quad) {
        copy(inbox[INPUTS + quad].whole[owner], address_of_quad(from.plane, quad));
      });
      for_each<COMPONENTS - QUADS>([&](int single) {
        copy_singly(INPUTS + QUADS + single, from.plane + (QUADS + single) * pass.batch.area);
      });
    }
    if (IS_ASYNC) close_prefetch_group();
  }

  // The oldest plane on its way. Without a state, the image starts as the input, and the rest as 0.
  template <bool IS_PLAIN>
  __device__ Plane receive(const Inbox &inbox) const {
    if (IS_ASYNC) await_prefetch_groups<DEPTH - 1>();
    Plane plane = {};
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      plane.at[INPUT][i] = inbox[0].singly[i][owner];
      if (Method::CARRIES_IMAGE) plane.at[IMAGE][i] = plane.at[INPUT][i];
      plane.at[GUIDE][i] = inbox[INPUTS - 1].singly[i][owner];
    }
    if (!IS_PLAIN && !pass.from.len) return plane;
    for_each<QUADS>([&](int quad) {
      const float4 parts = inbox[INPUTS + quad].whole[owner];
      in_quad(plane, quad, 0) = parts.x, in_quad(plane, quad, 1) = parts.y;
      in_quad(plane, quad, 2) = parts.z, in_quad(plane, quad, 3) = parts.w;
    });
    for_each<COMPONENTS - QUADS>([&](int single) {
#pragma unroll
      for (int i = 0; i < PIXELS; i++)
        value(plane, QUADS + single, i) = inbox[INPUTS + QUADS + single].singly[i][owner];
    });
    return plane;
  }

  // Of the next plane that the block owns.
  template <bool IS_PLAIN>
  __device__ void store_state(Plane &plane) {
    for_each<QUADS>([&](int quad) {
      const auto part = [&](int index) { return in_quad(plane, quad, index); };
      store_if(RANK == 2 ? place.owned : place.owned >> quad % PIXELS & 1,
               address_of_quad(to.plane, quad), make_float4(part(0), part(1), part(2), part(3)));
    });
    for_each<COMPONENTS - QUADS>([&](int single) {
      store(&value(plane, QUADS + single, 0), to.plane + (QUADS + single) * pass.batch.area);
    });
    to.step<!IS_PLAIN>(pass.to, state_stride);
  }

  __device__ void store(const float *values, float *plane) const {
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      if (place.owned >> i & 1) plane[place.offsets[i]] = values[i];
    }
  }
};

// The arithmetic of FGP in 2D, on a row of a strip: four pixels to a lane, with
// neighbours across by shuffle.
#pragma once

#include "fgp.cuh"
#include "stencil/strip.cuh"

static_assert(STRIP_HALO % PIXELS == 0 && STRIP_HALO >= STRIP_ITERATIONS && SEAM >= STAGES);

struct alignas(16) Quad {
  float at[PIXELS];
};

enum Field { LEAD_X, LEAD_Y, DUAL_X, DUAL_Y, FIELDS };

struct Row {
  Quad field[FIELDS];
};

// A row that has its image, and lacks only that of the row below.
struct Begun {
  Quad stepped_x, lead_y, image;
  // The old dual's part in the new lead.
  Quad drag[2];
};

// A lane's place in the image.
struct Columns {
  // How many columns there are from its first to the image's edge.
  int left;
  bool owned;
  // Of its first column, in the block's first row.
  int64_t first_pixel, first_state;
  // These are 0 at an edge, which saves a branch.
  float has_west;
  Quad rate;

  __device__ Columns(const FgpPass &job, const Share &share, const Strip &strip, int lane) {
    const Pass &pass = job.pass;
    const Batch &batch = pass.batch;
    int64_t x = strip.first_column(share, STRIP_HALO) + lane * PIXELS;
    left = int(batch.across.len - x);
    owned = left > 0 && strip.owns(lane, pass, share, STRIP_HALO);
    first_pixel =
        share.image * pixels(batch) + share.origin * batch.along.stride + x * batch.across.stride;
    first_state = share.image * batch.state_stride + share.origin * FIELDS * batch.area + x;
    has_west = opaque(float(lane > 0));
#pragma unroll
    for (int i = 0; i < PIXELS; i++) rate.at[i] = opaque(i + 1 < left ? job.rate : 0);
  }

  // The input is fetched pixel by pixel, so a lane takes every 32nd: the first of them, and how
  // many.
  __device__ const float *spread_input(const Pass &pass, int lane) const {
    return pass.input.start + first_pixel - (PIXELS - 1) * lane * pass.batch.across.stride;
  }
  __device__ int spread_count(int lane) const {
    return int((left + int64_t(PIXELS - 1) * lane + WARP - 1) / WARP);
  }

  // Pixel by pixel, since the caller's array may have any alignment and strides.
  __device__ void store_image(const Pass &pass, const Quad &image, int y) const {
    float *to = pass.output + first_pixel + y * pass.batch.along.stride;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
      if (owned && i < left) to[i * pass.batch.across.stride] = image.at[i];
    }
  }
};

__device__ __forceinline__ void prefetch_spread(Quad (&to)[WARP], const float *from,
                                                const Batch &batch, int lane, int count) {
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    const float *pixel = from + size_t(i * WARP) * unsigned(batch.across.stride);
    prefetch(reinterpret_cast<float *>(to)[i * WARP + lane], pixel, i < count);
  }
}

// Marked as global, which the compiler cannot tell of an opaque pointer.
__device__ __forceinline__ void store_row(float *to, const Batch &batch, const Row &row) {
#pragma unroll
  for (int field = 0; field < FIELDS; field++) {
    const float *at = row.field[field].at;
    __stcg(reinterpret_cast<float4 *>(to + size_t(field) * unsigned(batch.area)),
           make_float4(at[0], at[1], at[2], at[3]));
  }
}

template <bool NONNEGATIVE>
__device__ __forceinline__ Quad make_images(const Row &row, const Quad &lead_above,
                                            const Quad &input, const Columns &columns,
                                            float lambda) {
  const float *lead_x = row.field[LEAD_X].at;
  float west = __shfl_up_sync(ALL_LANES, lead_x[PIXELS - 1], 1);
  Quad image;
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    float across = i == 0 ? fmaf(-columns.has_west, west, lead_x[0]) : lead_x[i] - lead_x[i - 1];
    float along = row.field[LEAD_Y].at[i] - lead_above.at[i];
    image.at[i] = make_image<NONNEGATIVE>(input.at[i], lambda, across + along);
  }
  return image;
}

__device__ __forceinline__ Begun begin(const Row &row, const Quad &image, const Columns &columns,
                                       const Weights &weights) {
  const float east = __shfl_down_sync(ALL_LANES, image.at[0], 1);
  Begun begun{{}, row.field[LEAD_Y], image, {}};
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    const float gradient = image.at[i] - (i == PIXELS - 1 ? east : image.at[i + 1]);
    begun.stepped_x.at[i] = fmaf(columns.rate.at[i], gradient, row.field[LEAD_X].at[i]);
    begun.drag[0].at[i] = __fmul_rn(row.field[DUAL_X].at[i], weights.drag);
    begun.drag[1].at[i] = __fmul_rn(row.field[DUAL_Y].at[i], weights.drag);
  }
  return begun;
}

template <bool ANISOTROPIC, bool REORDERED>
__device__ __forceinline__ Row finish(const FgpPass &job, const Begun &begun,
                                      const Quad &image_below, float rate_y,
                                      const Weights &weights) {
  Row row;
#pragma unroll
  for (int i = 0; i < PIXELS; i++) {
    const float gradient = begun.image.at[i] - image_below.at[i];
    float dual[] = {begun.stepped_x.at[i], fmaf(rate_y, gradient, begun.lead_y.at[i])};
    project<ANISOTROPIC, REORDERED>(job, dual);
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
      row.field[LEAD_X + axis].at[i] = fmaf(weights.push, dual[axis], begun.drag[axis].at[i]);
      row.field[DUAL_X + axis].at[i] = dual[axis];
    }
  }
  return row;
}

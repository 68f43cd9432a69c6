// The options that recore_box_count and recore_fractal_dimension share.
#pragma once

#include "arguments.h"

static inline void take_sides(Pairs pairs, recore_box_options *options) {
  const mxArray *value = take(pairs, "Sides");
  if (!value) return;
  check_array("Sides", value, 2);
  const size_t count = mxGetNumberOfElements(value);
  REQUIRE(count <= RECORE_BOX_MAX_SIDES, "Sides may have at most %d values", RECORE_BOX_MAX_SIDES);
  const double *numbers = mxGetData(apply("double", value));
  int64_t *sides = mxCalloc(count, sizeof *sides);
  for (size_t i = 0; i < count; i++) sides[i] = whole("each of Sides", numbers[i]);
  options->sides = sides;
  options->side_count = (int32_t)count;
}

static inline recore_box_options take_box_options(Pairs pairs) {
  recore_box_options options;
  raise_if_failed(recore_box_defaults(&options, sizeof options));
  take_sides(pairs, &options);
  const int64_t offsets = take_whole(pairs, "Offsets", options.offsets);
  REQUIRE(1 <= offsets && offsets <= RECORE_BOX_MAX_OFFSETS, "Offsets must be from 1 to %d",
          RECORE_BOX_MAX_OFFSETS);
  options.offsets = (int32_t)offsets;
  options.outline = take_flag(pairs, "Outline");
  if (take(pairs, "Crop")) options.crop = take_flag(pairs, "Crop");
  return options;
}

// Of a few thousand elements, most are set or some are faint, and they differ.
static inline bool looks_grey(const mxArray *grid) {
  if (mxIsLogical(grid)) return false;
  const size_t count = mxGetNumberOfElements(grid), size = mxGetElementSize(grid);
  const size_t step = count / 4096 | 1, samples = count / step;
  mxArray *sample = mxCreateNumericMatrix(samples, 1, mxGetClassID(grid), mxREAL);
  for (size_t i = 0; i < samples; i++) {
    memcpy((char *)mxGetData(sample) + i * size, (char *)mxGetData(grid) + i * step * size, size);
  }
  const double *values = mxGetData(apply("double", sample));
  double least = INFINITY, most = 0;
  size_t set = 0;
  for (size_t i = 0; i < samples; i++) {
    if (values[i] == 0) continue;
    least = fmin(least, fabs(values[i]));
    most = fmax(most, fabs(values[i]));
    set++;
  }
  return least < most && (2 * set > samples || least < 0.1 * most);
}

// A picture's channels joined: any of them, or of RGBA any colour that is not transparent.
static inline const mxArray *joined_channels(const mxArray *picture) {
  check_array("a colour picture", picture, 3);
  const size_t pixels = extent(picture, 0) * extent(picture, 1), channels = extent(picture, 2);
  const uint8_t *flags = mxGetData(as_flags(picture));
  mxArray *grid = mxCreateLogicalMatrix(extent(picture, 0), extent(picture, 1));
  mxLogical *is_set = mxGetLogicals(grid);
  for (size_t channel = 0; channel < channels; channel++, flags += pixels) {
    const bool is_alpha = channels == 4 && channel == 3;
    for (size_t i = 0; i < pixels; i++) {
      is_set[i] = is_alpha ? is_set[i] && flags[i] : is_set[i] || flags[i];
    }
  }
  return grid;
}

// The grid to count, as flags.
static inline const mxArray *take_grid(Pairs pairs, const mxArray *grid) {
  check_array("grid", grid, 4);
  const bool may_be_colour = rank_of(grid) == 3 && (extent(grid, 2) == 3 || extent(grid, 2) == 4) &&
                             extent(grid, 0) >= 16 && extent(grid, 1) >= 16;
  if (may_be_colour && !take(pairs, "Channels")) {
    mexWarnMsgIdAndTxt("recore:colour",
                       "grid is counted as a volume. Pass 'Channels', true if it is a colour "
                       "picture, and false if not.");
  } else if (looks_grey(grid)) {
    mexWarnMsgIdAndTxt("recore:grey",
                       "grid has many grey levels, and every element other than 0 counts. Pass "
                       "grid > threshold, or grid < threshold for a dark object on white.");
  }
  return take_flag(pairs, "Channels") ? joined_channels(grid) : as_flags(grid);
}

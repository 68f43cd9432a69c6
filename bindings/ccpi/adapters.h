// What the two libraries share: each method once, from the toolkit's arguments to recore.h.
// Every function here returns 0, or -1 after printing why it failed.

#include <stdbool.h>

#include "recore.h"

#pragma GCC visibility push(hidden)

enum { FGP_STEP_DIVISOR = 12 };

// An entry point, and where it runs.
typedef struct {
  const char *name;
  recore_placement placement;
  bool follows_openmp;
} Entry;

// The arguments that all nine denoisers have.
typedef struct {
  Entry entry;
  const float *input;
  float *output, *info;
  int iterations;
  float epsil;
  int width, height, depth;
} Run;

// Takes them from the parameters of an entry point, by their names.
#define RUN(entry) ((Run){entry, Input, Output, infovector, iterations, epsil, dimX, dimY, dimZ})

typedef struct {
  bool anisotropic, nonnegative;
} Variant;

// PatchSelect's neighbours. `z` is null for an image.
typedef struct {
  uint16_t *x, *y, *z;
  float *weights;
  int width, height, depth, neighbours;
} Tables;

int refuse(Entry entry, const char *reason);

// Each call of recore.h stands between these two. `leave` takes what `enter` has returned.
int32_t enter(Entry entry);
int leave(Entry entry, int32_t entered, recore_status status);

int rof(Run run, const float *lambda, bool lambda_is_array, float tau);
int fgp(Run run, float lambda, Variant variant);
int pd(Run run, float lambda, float lipschitz, Variant variant, bool checks_reset_dual);
int sb(Run run, float lambda, int method);
int tgv(Run run, float lambda, float alpha1, float alpha0, float lipschitz);
int llt(Run run, float lambda_rof, float lambda_llt, float tau);
int ndf(Run run, float lambda, float sigma, float tau, int penalty);
int diff4(Run run, float lambda, float sigma, float tau);
int dtv(Run run, const float *reference, float lambda, float eta, Variant variant);
int patch_select(Entry entry, const float *input, Tables tables, int search_radius,
                 int patch_radius, float h, float least_distance);

#pragma GCC visibility pop

// Declares `options` for a job of recore.h, with its defaults and the entry point's placement.
#define OPTIONS(job, entry)                          \
  recore_##job##_options options;                    \
  recore_##job##_defaults(&options, sizeof options); \
  options.placement = (entry).placement

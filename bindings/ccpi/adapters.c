#include "adapters.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

#include "mark.h"

int refuse(Entry entry, const char *reason) {
  fprintf(stderr, "recore: %s: %s\n", entry.name, reason);
  return -1;
}

int32_t enter(Entry entry) { return recore_follow_openmp(entry.follows_openmp); }

int leave(Entry entry, int32_t entered, recore_status status) {
  recore_follow_openmp(entered);
  if (status == RECORE_OK) return 0;
  // The message starts with the name of a function that the caller has never heard of.
  return refuse(entry, strchr(recore_last_error(), ' ') + 1);
}

static int depth(Run run) { return run.depth < 1 ? 1 : run.depth; }

// The toolkit checks a negative epsil, but never meets it. recore.h has no such tolerance. The
// least one is met only once the image has stopped changing, so the output is the same.
static float tolerance(Run run) { return run.epsil < 0 ? FLT_MIN : run.epsil; }

static void write_info(Run run, recore_report report) {
  // A loop that is left early has not counted its last iteration.
  const int64_t index = report.iterations - report.stopped;
  run.info[0] = report.stopped && run.epsil < 0 ? run.iterations : index;
  run.info[1] = report.change;
}

// The end of every denoiser. They differ in the type of `options` alone.
#define RETURN_DENOISED(method, run)                                                \
  options.iterations = run.iterations;                                              \
  options.tolerance = tolerance(run);                                               \
  recore_report report;                                                             \
  const int32_t entered = enter(run.entry);                                         \
  const recore_status status = recore_##method##_denoise(                           \
      run.input, run.output, run.width, run.height, depth(run), &options, &report); \
  if (status == RECORE_OK && run.info) write_info(run, report);                     \
  return leave(run.entry, entered, status)

// recore.h takes weights as they come, like pixels.
static bool are_weights(Run run, const float *values) {
  if (run.width < 1 || run.height < 1) return true;
  const size_t count = (size_t)run.width * run.height * depth(run);
  for (size_t i = 0; i < count; i++) {
    if (!(values[i] >= 0 && values[i] <= FLT_MAX)) return false;
  }
  return true;
}

int rof(Run run, const float *lambda, bool lambda_is_array, float tau) {
  if (!lambda) return refuse(run.entry, "lambda is null");
  if (lambda_is_array && !are_weights(run, lambda)) {
    return refuse(run.entry, "lambda must be finite and not negative at every pixel");
  }
  OPTIONS(rof, run.entry);
  options.lambda = lambda_is_array ? 1 : *lambda;
  options.weights = lambda_is_array ? lambda : NULL;
  options.time_step = tau;
  RETURN_DENOISED(rof, run);
}

int fgp(Run run, float lambda, Variant variant) {
  OPTIONS(tv, run.entry);
  options.lambda = lambda;
  options.anisotropic = variant.anisotropic;
  options.nonnegative = variant.nonnegative;
  options.step_divisor = FGP_STEP_DIVISOR;
  RETURN_DENOISED(tv, run);
}

int pd(Run run, float lambda, float lipschitz, Variant variant, bool checks_reset_dual) {
  OPTIONS(pd, run.entry);
  options.lambda = lambda;
  options.lipschitz = lipschitz;
  options.anisotropic = variant.anisotropic;
  options.nonnegative = variant.nonnegative;
  options.checks_reset_dual = checks_reset_dual;
  RETURN_DENOISED(pd, run);
}

int sb(Run run, float lambda, int method) {
  OPTIONS(sb, run.entry);
  options.lambda = lambda;
  options.anisotropic = method == 1;
  RETURN_DENOISED(sb, run);
}

int tgv(Run run, float lambda, float alpha1, float alpha0, float lipschitz) {
  OPTIONS(tgv, run.entry);
  options.lambda = lambda;
  options.alpha1 = alpha1;
  options.alpha0 = alpha0;
  options.lipschitz = lipschitz;
  RETURN_DENOISED(tgv, run);
}

int llt(Run run, float lambda_rof, float lambda_llt, float tau) {
  OPTIONS(llt, run.entry);
  options.lambda = lambda_rof;
  options.lambda_llt = lambda_llt;
  options.time_step = tau;
  RETURN_DENOISED(llt, run);
}

int ndf(Run run, float lambda, float sigma, float tau, int penalty) {
  OPTIONS(ndf, run.entry);
  options.lambda = lambda;
  options.sigma = sigma;
  options.time_step = tau;
  // Linear diffusion has no penalty, so its callers pass anything.
  if (sigma != 0) options.penalty = penalty;
  RETURN_DENOISED(ndf, run);
}

int diff4(Run run, float lambda, float sigma, float tau) {
  OPTIONS(diff4, run.entry);
  options.lambda = lambda;
  options.sigma = sigma;
  options.time_step = tau;
  RETURN_DENOISED(diff4, run);
}

int dtv(Run run, const float *reference, float lambda, float eta, Variant variant) {
  OPTIONS(dtv, run.entry);
  options.reference = reference;
  options.lambda = lambda;
  options.eta = eta;
  options.anisotropic = variant.anisotropic;
  options.nonnegative = variant.nonnegative;
  RETURN_DENOISED(dtv, run);
}

int patch_select(Entry entry, const float *input, Tables tables, int search_radius,
                 int patch_radius, float h, float least_distance) {
  OPTIONS(patch_select, entry);
  options.search_radius = search_radius;
  options.patch_radius = patch_radius;
  options.h = h;
  options.least_distance = least_distance;
  const int32_t entered = enter(entry);
  const recore_status status =
      recore_patch_select(input, tables.x, tables.y, tables.z, tables.weights, tables.width,
                          tables.height, tables.depth, tables.neighbours, &options);
  return leave(entry, entered, status);
}

// See recore_denoise.m. MATLAB's first axis serves as x. Defaults and limits are those of
// recore.regularisers in Python.

#include "denoisers.h"

// A sum over a voxel's neighbours stays below this multiple of the image's range.
#define SUM_GAIN 64.0
// Multiples that keep the second, third and fourth powers of differences finite.
#define SQUARE_GAIN 3e20
#define CUBE_GAIN 3e27
#define FOURTH_POWER_GAIN 3e30
// ROF's and LLT's steps leave a ripple in flat parts. Beyond this, it rivals the noise.
#define LONGEST_RIPPLING_STEP 0.05
// The steps of TGV and TNV suit this weight, so other weights are brought to it.
#define USUAL_LAMBDA 0.04

// One call, as far as it is the same for every method.
typedef struct {
  Pairs pairs;
  const mxArray *image;
  const float *input;
  float *output;
  int64_t width, height, depth, batch;
  int axes;
  double lambda, least, most;
  recore_report *reports;
} Call;

static double magnitude(const char *name, double value) {
  REQUIRE(value >= 0 && isfinite(value), "%s is %g, but must be finite and 0 or more", name, value);
  return value;
}

static double take_magnitude(const Call *call, const char *name, double otherwise) {
  return magnitude(name, take_number(call->pairs, name, otherwise));
}

static void require_gain(const Call *call, double gain) {
  require_range("image", call->least, call->most, call->most - call->least, gain);
}

// For the argument that tells the image's unit. The method overlooks gradients below `least`.
static void check_unit(const Call *call, const char *name, double value, double least) {
  warn_if_small(name, value, call->image, call->most - call->least);
  if (!(0 < value && value < least)) return;
  mexWarnMsgIdAndTxt("recore:smallValues",
                     "%s is %g, but this method takes gradients below about %g for flat, and "
                     "leaves their noise. Multiply the image and %s by %.0e first.",
                     name, value, least, name, USUAL_LAMBDA / value);
}

// Replaces the defaults by a stable step, and by iterations that last as long as theirs.
static void take_steps(const Call *call, double longest, float *time_step, int64_t *iterations) {
  const double duration = *iterations * (double)*time_step;
  const double step = take_number(call->pairs, "TimeStep", fmin(*time_step, 0.8 * longest));
  REQUIRE(0 < step && step <= longest,
          "TimeStep is %g, but must be above 0 and at most %.3g for this run to be stable", step,
          longest);
  *time_step = (float)step;
  if (take(call->pairs, "Iterations")) return;
  REQUIRE(duration <= 10000 * step,
          "steps of %.3g need over 10000 iterations to settle. Check the settings, or pass "
          "Iterations if that is meant.",
          step);
  *iterations = (int64_t)ceil(duration / step - 1e-3);
}

static float take_lipschitz(const Call *call, float otherwise) {
  const double lipschitz = take_number(call->pairs, "Lipschitz", otherwise);
  REQUIRE(lipschitz >= 4 * call->axes, "Lipschitz is %g, but must be at least %d in %dD", lipschitz,
          4 * call->axes, call->axes);
  return (float)lipschitz;
}

static const float *take_guide(const Call *call, const char *name, double *least, double *most) {
  const mxArray *guide = take(call->pairs, name);
  if (!guide) return NULL;
  require_size_of(call->image, name, guide);
  const float *values = floats_of(guide);
  scan(name, values, mxGetNumberOfElements(guide), least, most);
  return values;
}

// Declares `options`, with the method's defaults and the call's lambda.
#define OPTIONS_OF(method)                                               \
  recore_##method##_options options;                                     \
  raise_if_failed(recore_##method##_defaults(&options, sizeof options)); \
  options.lambda = (float)call->lambda

// Takes the options that all methods of the stencil engine have, and runs this one.
#define DENOISE_BY(method)                                                                        \
  options.iterations = take_whole(call->pairs, "Iterations", options.iterations);                 \
  options.tolerance = (float)take_number(call->pairs, "Tolerance", options.tolerance);            \
  options.batch = call->batch;                                                                    \
  options.placement = take_placement_last(call->pairs);                                           \
  require_gain(call,                                                                              \
               SUM_GAIN *(options.lambda > 0 ? fmax(options.lambda, 1.0 / options.lambda) : 1));  \
  raise_if_failed(recore_##method##_denoise(call->input, call->output, call->width, call->height, \
                                            call->depth, &options, call->reports))

static void rof(const Call *call) {
  OPTIONS_OF(rof);
  double least = 1, most = 1;
  options.weights = take_guide(call, "Weights", &least, &most);
  REQUIRE(least >= 0, "Weights holds negative values");
  require_range("Weights", least, most, most, SUM_GAIN * call->lambda);
  take_steps(call, LONGEST_RIPPLING_STEP, &options.time_step, &options.iterations);
  check_unit(call, "lambda", options.weights ? 0 : call->lambda, 3e-5);
  DENOISE_BY(rof);
}

static void pd(const Call *call) {
  OPTIONS_OF(pd);
  options.anisotropic = take_flag(call->pairs, "Anisotropic");
  options.nonnegative = take_flag(call->pairs, "Nonnegative");
  options.lipschitz = take_lipschitz(call, options.lipschitz);
  check_unit(call, "lambda", call->lambda, 0);
  DENOISE_BY(pd);
}

static void sb(const Call *call) {
  OPTIONS_OF(sb);
  options.anisotropic = take_flag(call->pairs, "Anisotropic");
  check_unit(call, "lambda", call->lambda, 0);
  DENOISE_BY(sb);
}

static void tgv(const Call *call) {
  OPTIONS_OF(tgv);
  options.lambda = (float)USUAL_LAMBDA;
  options.alpha1 = (float)(call->lambda / USUAL_LAMBDA);
  options.alpha0 = (float)(take_magnitude(call, "SecondLambda", 2 * call->lambda) / USUAL_LAMBDA);
  options.lipschitz = take_lipschitz(call, options.lipschitz);
  check_unit(call, "lambda", call->lambda, 0);
  DENOISE_BY(tgv);
}

static void llt(const Call *call) {
  OPTIONS_OF(llt);
  options.lambda_llt = (float)take_magnitude(call, "SecondLambda", call->lambda / 3);
  take_steps(call, LONGEST_RIPPLING_STEP, &options.time_step, &options.iterations);
  check_unit(call, "lambda", call->lambda, 0);
  DENOISE_BY(llt);
}

static int64_t take_penalty(Pairs pairs) {
  static const char *const names[] = {[RECORE_NDF_HUBER] = "huber",
                                      [RECORE_NDF_PERONA_MALIK] = "perona-malik",
                                      [RECORE_NDF_TUKEY] = "tukey",
                                      [RECORE_NDF_TRUNCATED_LINEAR] = "truncated-linear",
                                      [RECORE_NDF_TRUNCATED_HUBER] = "truncated-huber"};
  const mxArray *value = take(pairs, "Penalty");
  const char *name = value ? text_of(value) : "huber";
  int64_t penalty = RECORE_NDF_TRUNCATED_HUBER;
  while (name && penalty && strcasecmp(name, names[penalty]) != 0) penalty--;
  REQUIRE(
      name && penalty,
      "Penalty must be 'huber', 'perona-malik', 'tukey', 'truncated-linear' or 'truncated-huber'");
  return penalty;
}

static void ndf(const Call *call) {
  OPTIONS_OF(ndf);
  options.penalty = take_penalty(call->pairs);
  const bool is_huber =
      options.penalty == RECORE_NDF_HUBER || options.penalty == RECORE_NDF_TRUNCATED_HUBER;
  REQUIRE(is_huber || take(call->pairs, "Sigma"), "this Penalty needs a Sigma");
  const double sigma = take_magnitude(call, "Sigma", call->lambda / 2);
  options.sigma = (float)sigma;
  const bool has_unit = is_huber && sigma > 0;
  const double longest = 2 / (1 + 4 * call->axes * call->lambda * (has_unit ? sqrt(2) / sigma : 1));
  take_steps(call, longest, &options.time_step, &options.iterations);
  check_unit(call, has_unit ? "lambda" : "Sigma", has_unit ? call->lambda : sigma, 0);
  DENOISE_BY(ndf);
}

static void diff4(const Call *call) {
  OPTIONS_OF(diff4);
  REQUIRE(take(call->pairs, "Sigma"), "'diff4' needs a Sigma");
  options.sigma = (float)take_magnitude(call, "Sigma", 0);
  const double longest = 2 / (1 + 16 * call->axes * call->axes * call->lambda);
  take_steps(call, longest, &options.time_step, &options.iterations);
  require_gain(call, CUBE_GAIN);
  check_unit(call, "Sigma", options.sigma, 5e-4);
  DENOISE_BY(diff4);
}

static void dtv(const Call *call) {
  OPTIONS_OF(dtv);
  double least = 0, most = 0;
  options.reference = take_guide(call, "Reference", &least, &most);
  REQUIRE(options.reference, "'dtv' needs a Reference");
  options.eta = (float)take_magnitude(call, "Eta", call->lambda);
  // As in the library: differences are squared in this unit, with black beyond the far edges.
  const double unit = fmax(options.eta, 1e-6 * call->lambda), span = fmax(most, 0) - fmin(least, 0);
  if (unit > 0) require_range("Reference", least, most, span, SQUARE_GAIN / unit);
  options.anisotropic = take_flag(call->pairs, "Anisotropic");
  options.nonnegative = take_flag(call->pairs, "Nonnegative");
  check_unit(call, "lambda", call->lambda, 0);
  DENOISE_BY(dtv);
}

static void nltv(const Call *call) {
  OPTIONS_OF(nltv);
  options.iterations = take_whole(call->pairs, "Iterations", options.iterations);
  const mxArray *indices = take(call->pairs, "Indices"), *weights = take(call->pairs, "Weights");
  REQUIRE(indices && weights, "'nltv' needs the Indices and Weights of recore_patch_select");
  options.placement = take_placement_last(call->pairs);
  check_array("Weights", weights, 4);
  const int64_t neighbours = extent(weights, 3),
                shape[] = {call->width, call->height, call->depth, neighbours, call->axes};
  bool fits = mxIsUint16(indices) && is_real(indices) && rank_of(indices) == 5;
  for (int axis = 0; axis < 5; axis++) {
    fits = fits && extent(indices, axis) == shape[axis] &&
           (axis == 4 || extent(weights, axis) == shape[axis]);
  }
  REQUIRE(fits,
          "Indices and Weights must be those of recore_patch_select for an image of this size");
  require_gain(call, SQUARE_GAIN);
  check_unit(call, "lambda", call->lambda, 0);

  const int64_t pixels = call->width * call->height * call->depth;
  const uint16_t *x = mxGetData(indices), *y = x + pixels * neighbours;
  const uint16_t *z = call->axes == 3 ? y + pixels * neighbours : NULL;
  const float *floats = floats_of(weights);
  for (int64_t i = 0; i < call->batch; i++) {
    raise_if_failed(recore_nltv_denoise(call->input + i * pixels, call->output + i * pixels, x, y,
                                        z, floats, call->width, call->height, call->depth,
                                        neighbours, &options));
    call->reports[i].iterations = options.iterations;
  }
}

static void tnv(const Call *call) {
  OPTIONS_OF(tnv);
  REQUIRE(call->batch == 1, "'tnv' denoises the slices together, as channels: leave out Slices");
  options.iterations = take_whole(call->pairs, "Iterations", options.iterations);
  options.tolerance = (float)take_number(call->pairs, "Tolerance", options.tolerance);
  options.placement = take_placement_last(call->pairs);
  const double doublings = call->lambda > 0 ? round(log2(USUAL_LAMBDA / call->lambda)) : 0;
  const float scale = (float)exp2(fmax(-100, fmin(doublings, 100)));
  options.lambda *= scale;
  require_gain(call, FOURTH_POWER_GAIN * scale);
  check_unit(call, "lambda", call->lambda, 0);

  const size_t count = mxGetNumberOfElements(call->image);
  for (size_t i = 0; i < count; i++) call->output[i] = call->input[i] * scale;
  raise_if_failed(recore_tnv_denoise(call->output, call->output, call->width, call->height,
                                     call->depth, &options, call->reports));
  for (size_t i = 0; i < count; i++) call->output[i] /= scale;
}

static const struct {
  const char *name;
  void (*run)(const Call *);
} METHODS[] = {{"rof", rof}, {"pd", pd},       {"sb", sb},   {"tgv", tgv},   {"llt", llt},
               {"ndf", ndf}, {"diff4", diff4}, {"dtv", dtv}, {"nltv", nltv}, {"tnv", tnv}};

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
  const Pairs pairs =
      pairs_after(3, nrhs, prhs, "recore_denoise(image, method, lambda, name, value)");
  const mxArray *image = prhs[0];
  check_array("image", image, 3);
  const char *name = text_of(prhs[1]);
  int method = sizeof METHODS / sizeof *METHODS - 1;
  while (name && method >= 0 && strcasecmp(name, METHODS[method].name) != 0) method--;
  REQUIRE(name && method >= 0,
          "method must be 'rof', 'pd', 'sb', 'tgv', 'llt', 'ndf', 'diff4', 'dtv', 'nltv' or 'tnv'. "
          "For FGP, call recore_tv_denoise.");

  mxArray *output = new_floats_like(image);
  Call call = {.pairs = pairs,
               .image = image,
               .input = floats_of(image),
               .output = mxGetData(output),
               .width = extent(image, 0),
               .height = extent(image, 1)};
  call.lambda = magnitude("lambda", number_of("lambda", prhs[2]));
  call.batch = take_flag(pairs, "Slices") ? extent(image, 2) : 1;
  call.depth = extent(image, 2) / call.batch;
  call.axes = call.depth > 1 ? 3 : 2;
  call.reports = mxCalloc(call.batch, sizeof *call.reports);
  scan("image", call.input, mxGetNumberOfElements(image), &call.least, &call.most);

  METHODS[method].run(&call);
  if (nlhs > 1) plhs[1] = describe(call.reports, call.batch);
  plhs[0] = in_precision_of(image, output);
}

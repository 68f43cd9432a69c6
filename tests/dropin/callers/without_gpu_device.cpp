// Calls each GPU function as the toolkit's mex wrappers do, and holds it to the CPU function.

#include "ROF_TV_core.h"
#include "TV_ROF_GPU_core.h"

enum { WIDTH = 9, HEIGHT = 7, PIXELS = WIDTH * HEIGHT };

static float image[PIXELS], other[PIXELS], on_cpu[PIXELS], on_gpu[PIXELS], info[2];
static int agreeing;

static void compare(int status) {
  bool close = status == 0;
  for (int i = 0; i < PIXELS; i++) close = close && fabs(on_cpu[i] - on_gpu[i]) < 1e-4;
  agreeing += close;
}

#define COMPARE(cpu, gpu, ...)                             \
  cpu(image, on_cpu, info, __VA_ARGS__, WIDTH, HEIGHT, 1); \
  compare(gpu(image, on_gpu, info, __VA_ARGS__, WIDTH, HEIGHT, 1))

int main() {
  for (int i = 0; i < PIXELS; i++) image[i] = sin(i * i), other[i] = i % 5 * 0.1;

  COMPARE(TV_ROF_CPU_main, TV_ROF_GPU_main, other, 1, 5, 0.01, 0);
  COMPARE(TV_FGP_CPU_main, TV_FGP_GPU_main, 0.1, 5, 0, 0, 1);
  COMPARE(PDTV_CPU_main, TV_PD_GPU_main, 0.1, 5, 0, 12, 1, 0);
  COMPARE(SB_TV_CPU_main, TV_SB_GPU_main, 0.1, 5, 0, 1);
  COMPARE(TGV_main, TGV_GPU_main, 0.5, 0.2, 0.1, 5, 12, 0);
  COMPARE(LLT_ROF_CPU_main, LLT_ROF_GPU_main, 0.3, 0.1, 5, 0.01, 0);
  COMPARE(Diffusion_CPU_main, NonlDiff_GPU_main, 0.3, 0.5, 5, 0.1, 2, 0);
  COMPARE(Diffus4th_CPU_main, Diffus4th_GPU_main, 0.8, 0.3, 5, 0.002, 0);

  dTV_FGP_CPU_main(image, other, on_cpu, info, 0.1, 5, 0, 0.3, 0, 1, WIDTH, HEIGHT, 1);
  compare(dTV_FGP_GPU_main(image, other, on_gpu, info, 0.1, 5, 0, 0.3, 0, 1, WIDTH, HEIGHT, 1));

  unsigned short x[PIXELS], y[PIXELS];
  PatchSelect_CPU_main(image, x, y, NULL, on_cpu, WIDTH, HEIGHT, 0, 3, 1, 1, 2);
  compare(PatchSelect_GPU_main(image, x, y, on_gpu, WIDTH, HEIGHT, 3, 1, 1, 2));

  printf("%d agree\n", agreeing);
}

/* D = A * B in C. The first run compiles one kernel, and later runs load it from the cache. */
#include <gemmjit/gemmjit.h>
#include <inttypes.h>

#include "gpu.h"

int main(void) {
  const float host_a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float host_b[3][2] = {{1, 0}, {0, 1}, {10, 100}};
  float host_d[2][2] = {{0}};
  void* a = gpu_copy_of(host_a, sizeof host_a);
  void* b = gpu_copy_of(host_b, sizeof host_b);
  void* d = gpu_copy_of(host_d, sizeof host_d);

  gemmjit_context* context = NULL;
  const gemmjit_problem problem = {.size = sizeof problem, .m = 2, .n = 2, .k = 3, .layout = GEMMJIT_ROW_MAJOR};
  const gemmjit_arguments arguments = {.size = sizeof arguments, .a = a, .b = b, .d = d};
  if (gemmjit_create(NULL, &context) != GEMMJIT_SUCCESS ||
      gemmjit_gemm(context, &problem, &arguments) != GEMMJIT_SUCCESS) {
    fprintf(stderr, "%s\n", gemmjit_last_error());
    return 1;
  }

  gpu_read(host_d, d, sizeof host_d);
  printf("D = [%g %g; %g %g]\n", host_d[0][0], host_d[0][1], host_d[1][0], host_d[1][1]);
  gemmjit_counters counters = {.size = sizeof counters};
  gemmjit_get_counters(context, &counters);
  printf("compiles: %" PRIu64 "\n", counters.compiles);

  gemmjit_destroy(context);
  gpu_free(a);
  gpu_free(b);
  gpu_free(d);
  return 0;
}

/* A program written for release 0.1.0. It prints every field's place and every enum's value, and calls every function
 * in the simulator. */
#include <gemmjit/gemmjit.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(type, field) offsetof(gemmjit_##type, field), sizeof((gemmjit_##type*)0)->field
#define PRINT(numbers) print(#numbers, numbers, sizeof(numbers) / sizeof(size_t))
#define EXPECT(condition) expect(condition, #condition)

static void print(const char* name, const size_t* numbers, size_t count) {
  printf("%s:", name);
  for (size_t i = 0; i < count; ++i) printf(" %zu", numbers[i]);
  printf("\n");
}

static void expect(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "failed: %s (%s)\n", condition, gemmjit_last_error());
  exit(1);
}

static void print_layout(void) {
  const size_t options[] = {AT(options, size),        AT(options, mode),     AT(options, jobs),
                            AT(options, cache),       AT(options, compiler), AT(options, runtime),
                            AT(options, problem_log), AT(options, log),      AT(options, log_data)};
  PRINT(options);
  const size_t problem[] = {
      AT(problem, size),     AT(problem, m),        AT(problem, n),         AT(problem, k),
      AT(problem, a_type),   AT(problem, b_type),   AT(problem, c_type),    AT(problem, d_type),
      AT(problem, op_a),     AT(problem, op_b),     AT(problem, layout),    AT(problem, batched),
      AT(problem, batch),    AT(problem, stride_a), AT(problem, stride_b),  AT(problem, stride_c),
      AT(problem, stride_d), AT(problem, lda),      AT(problem, ldb),       AT(problem, ldc),
      AT(problem, ldd),      AT(problem, bias),     AT(problem, bias_type), AT(problem, activation),
      AT(problem, scale_a),  AT(problem, scale_b),  AT(problem, precision), AT(problem, batch_invariant),
      AT(problem, reserved)};
  PRINT(problem);
  const size_t arguments[] = {AT(arguments, size),        AT(arguments, a),       AT(arguments, b),
                              AT(arguments, c),           AT(arguments, d),       AT(arguments, alpha),
                              AT(arguments, beta),        AT(arguments, stream),  AT(arguments, bias),
                              AT(arguments, scale_a),     AT(arguments, scale_b), AT(arguments, device_alpha),
                              AT(arguments, device_beta), AT(arguments, scratch), AT(arguments, scratch_bytes)};
  PRINT(arguments);
  const size_t counters[] = {AT(counters, size),     AT(counters, calls),     AT(counters, hits),
                             AT(counters, compiles), AT(counters, disk_hits), AT(counters, wait_ns)};
  PRINT(counters);
  const size_t values[] = {GEMMJIT_SUCCESS,
                           GEMMJIT_INVALID_ARGUMENT,
                           GEMMJIT_UNSUPPORTED,
                           GEMMJIT_NO_DEVICE,
                           GEMMJIT_COMPILER_ERROR,
                           GEMMJIT_NOT_CACHED,
                           GEMMJIT_OUT_OF_MEMORY,
                           GEMMJIT_DEVICE_ERROR,
                           GEMMJIT_INTERNAL_ERROR,
                           GEMMJIT_TYPE_DEFAULT,
                           GEMMJIT_F32,
                           GEMMJIT_F16,
                           GEMMJIT_BF16,
                           GEMMJIT_F64,
                           GEMMJIT_I8,
                           GEMMJIT_I32,
                           GEMMJIT_E4M3,
                           GEMMJIT_E5M2,
                           GEMMJIT_E4M3_FNUZ,
                           GEMMJIT_E5M2_FNUZ,
                           GEMMJIT_COLUMN_MAJOR,
                           GEMMJIT_ROW_MAJOR,
                           GEMMJIT_OP_N,
                           GEMMJIT_OP_T,
                           GEMMJIT_BIAS_NONE,
                           GEMMJIT_BIAS_PER_ROW,
                           GEMMJIT_BIAS_PER_COLUMN,
                           GEMMJIT_ACTIVATION_NONE,
                           GEMMJIT_RELU,
                           GEMMJIT_GELU,
                           GEMMJIT_SILU,
                           GEMMJIT_SCALE_NONE,
                           GEMMJIT_SCALE_SCALAR,
                           GEMMJIT_SCALE_VECTOR,
                           GEMMJIT_PRECISION_STANDARD,
                           GEMMJIT_PRECISION_STRICT,
                           GEMMJIT_MODE_DEFAULT,
                           GEMMJIT_MODE_WAIT,
                           GEMMJIT_MODE_BACKGROUND,
                           GEMMJIT_MODE_CACHE_ONLY,
                           GEMMJIT_LOG_WARNING,
                           GEMMJIT_LOG_INFO};
  PRINT(values);
}

int main(void) {
  print_layout();

  /* A, B, the bias, and D, 16 bytes apart. */
  float host[16] = {1, 2, 3, 4, 1, 0, 10, 1, -100, 0.5F};
  float* memory = NULL;
  EXPECT(hipMalloc((void**)&memory, sizeof host) == hipSuccess);
  EXPECT(hipMemcpy(memory, host, sizeof host, hipMemcpyHostToDevice) == hipSuccess);

  const gemmjit_options options = {
      .size = sizeof options, .mode = GEMMJIT_MODE_WAIT, .cache = "off", .compiler = SIMULATOR, .runtime = SIMULATOR};
  gemmjit_problem problem = {.size = sizeof problem,
                             .m = 2,
                             .n = 2,
                             .k = 2,
                             .a_type = GEMMJIT_F32,
                             .op_a = GEMMJIT_OP_T,
                             .bias = GEMMJIT_BIAS_PER_ROW,
                             .activation = GEMMJIT_RELU};
  const double one = 1;
  gemmjit_arguments arguments = {
      .size = sizeof arguments, .a = memory, .b = memory + 4, .bias = memory + 8, .d = memory + 12};
  gemmjit_context* context = NULL;
  gemmjit_prepared* prepared = NULL;
  EXPECT(gemmjit_create(&options, &context) == GEMMJIT_SUCCESS);
  EXPECT(gemmjit_warm(context, "m=2 n=2 k=2 type=f32 op=TN bias=f32 activation=relu") == GEMMJIT_SUCCESS);
  EXPECT(gemmjit_wait(context) == GEMMJIT_SUCCESS);
  EXPECT(gemmjit_gemm(context, &problem, &arguments) == GEMMJIT_SUCCESS);
  EXPECT(gemmjit_prepare(context, &problem, &arguments, &prepared) == GEMMJIT_SUCCESS);
  EXPECT(gemmjit_scratch_bytes(prepared) == 0);
  arguments.c = arguments.d;
  arguments.beta = &one;
  EXPECT(gemmjit_launch(prepared, &arguments) == GEMMJIT_SUCCESS);
  EXPECT(hipMemcpy(host, memory, sizeof host, hipMemcpyDeviceToHost) == hipSuccess);
  EXPECT(host[12] == 0 && host[13] == 7 && host[14] == 0 && host[15] == 69);

  gemmjit_counters counters = {.size = sizeof counters};
  EXPECT(gemmjit_get_counters(context, &counters) == GEMMJIT_SUCCESS);
  EXPECT(counters.calls == 2 && counters.compiles == 1);
  problem.m = -1;
  EXPECT(gemmjit_gemm(context, &problem, &arguments) == GEMMJIT_INVALID_ARGUMENT);
  EXPECT(strlen(gemmjit_last_error()) > 0 && strlen(gemmjit_version()) > 0);
  gemmjit_release(prepared);
  gemmjit_destroy(context);
  return 0;
}

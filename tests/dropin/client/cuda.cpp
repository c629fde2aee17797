// cuBLAS and cuBLASLt calls on a GPU, under `gemmjit run`. With an empty cache in cache_only the real library computes
// them all, which shows that it reads each call as gemmjit does.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "lt_run.hpp"

namespace gemmjit::testing {
namespace {

constexpr cublasOperation_t op_n = CUBLAS_OP_N;
constexpr cublasOperation_t op_t = CUBLAS_OP_T;

const Outcome usual = std::getenv("GEMMJIT_MODE") == std::string("wait") ? Outcome::served : Outcome::not_cached;

struct Blas {
  std::unique_ptr<Rig> rig = Rig::real();
  Device& device = rig->device();
  cublasHandle_t handle = nullptr;

  Blas() { REQUIRE(cublasCreate(&handle) == 0); }
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas() { cublasDestroy(handle); }

  int sgemm(const Gemm& gemm, const float* alpha = &two, const float* beta = &minus_three) const {
    const gemmjit_problem& p = gemm.problem;
    const gemmjit_arguments& x = gemm.arguments;
    return cublasSgemm_64(handle, op_t, op_n, p.m, p.n, p.k, alpha, static_cast<const float*>(x.a), p.lda,
                          static_cast<const float*>(x.b), p.ldb, beta, static_cast<float*>(x.d), p.ldd);
  }
};

struct Stored {
  int64_t rows, columns, ld, stride;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
};

// The product of f32 matrices that are stored so.
int lt_matmul(const Blas& blas, const Gemm& gemm, cublasOperation_t op_a, const std::array<Stored, 4>& matrices,
              cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT, const Arrays* arrays = nullptr) {
  gemmjit_arguments x = gemm.arguments;
  if (arrays != nullptr) x = {.a = arrays->of('A'), .b = arrays->of('B'), .c = arrays->of('C'), .d = arrays->of('D')};
  const int batch = std::max(static_cast<int>(gemm.problem.batch), 1);
  std::array<cublasLtMatrixLayout_t, 4> layouts{};
  for (int i = 0; i < 4; ++i) {
    const Stored& stored = matrices[i];
    cublasLtMatrixLayoutCreate(&layouts[i], CUDA_R_32F, stored.rows, stored.columns, stored.ld);
    cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_ORDER, &stored.order, 4);
    cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, 4);
    cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stored.stride, 8);
#if CUBLAS_VER_MAJOR >= 13
    const cublasLtBatchMode_t mode = CUBLASLT_BATCH_MODE_POINTER_ARRAY;
    if (arrays != nullptr) cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, &mode, 4);
#endif
  }
  cublasLtMatmulDesc_t product = nullptr;
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &op_a, 4);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &x.bias, 8);
  const int status =
      cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(blas.handle), product, &two, x.a, layouts[0], x.b, layouts[1],
                     &minus_three, x.c, layouts[2], x.d, layouts[3], nullptr, nullptr, 0, nullptr);
  cublasLtMatmulDescDestroy(product);
  for (cublasLtMatrixLayout_t layout : layouts) cublasLtMatrixLayoutDestroy(layout);
  return status;
}

}  // namespace

TEST_CASE_FIXTURE(Blas, "the epilogue that LT_CASE numbers" * doctest::test_suite("epilogue")) {
  const LtCase given = cublas_lt_cases().at(std::stoul(std::getenv("LT_CASE")));
  CAPTURE(given.epilogue);
  constexpr size_t workspace_bytes = 32 << 20;
  const Owned workspace = device.allocate(workspace_bytes);
  LtRun run(device, Vendor::nvidia, given, {272, 144, 64});
  const LtRun::Results expected = run.expected();
  CHECK(outcome_of([&] { return run.call(handle, workspace, workspace_bytes); }) == Outcome::served);
  const LtRun::Results served = run.results();
  {
    INFO("gemmjit against the manual's formula");
    run.check_close(served, expected, 1e-4);
  }

  // The drop-in does not know this attribute, so its default value leaves the same call to cuBLASLt.
  run.set(CUBLASLT_MATMUL_DESC_FILL_MODE, CUBLAS_FILL_MODE_FULL, 4);
  int status = 0;
  const auto pass_on = [&] {
    status = run.call(handle, workspace, workspace_bytes);
    return 0;
  };
  CHECK(outcome_of(pass_on) == Outcome::epilogue);
  if (given.may_be_refused && (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE)) {
    MESSAGE("not compared: cuBLASLt refuses it with the status ", status);
    return;
  }
  REQUIRE(status == CUBLAS_STATUS_SUCCESS);
  // cuBLASLt may round to 16 bits before its epilogue, and has a coarser tanh.
  INFO("gemmjit against cuBLASLt");
  run.check_close(served, run.results(), given.c == Type::bf16 ? 0.03 : 0.005);
}

TEST_SUITE_BEGIN("calls");

TEST_CASE_FIXTURE(Blas, "cuBLAS's typed GEMMs") {
  Scaled one(*rig, padded);
  one.check([&] { return sgemm(one); }, usual);
  Scaled many(*rig, in_batch(padded));
  const auto batch = [&, x = many.arguments] {
    return cublasSgemmStridedBatched(handle, op_t, op_n, 24, 12, 40, &two, static_cast<const float*>(x.a), 44, 1100,
                                     static_cast<const float*>(x.b), 48, 600, &minus_three, static_cast<float*>(x.d),
                                     28, 400, 3);
  };
  many.check(batch, usual);
  if (usual != Outcome::served) return;
  check_typed<uint16_t>(*rig, half_numbers, half_37, [&](auto alpha, auto a, auto b, auto beta, auto c) {
    const auto half = [](const uint16_t* bits) { return reinterpret_cast<const __half*>(bits); };
    return cublasHgemm(handle, op_n, op_n, 1, 1, 1, half(alpha), half(a), 1, half(b), 1, half(beta),
                       reinterpret_cast<__half*>(c), 1);
  });
  check_typed<double>(*rig, double_numbers, 37, [&](auto alpha, auto a, auto b, auto beta, auto c) {
    return cublasDgemm(handle, op_n, op_n, 1, 1, 1, alpha, a, 1, b, 1, beta, c, 1);
  });
}

TEST_CASE_FIXTURE(Blas, "cuBLAS's GEMMs of any types") {
  gemmjit_problem problem = padded;
  problem.a_type = GEMMJIT_BF16;
  Scaled one(*rig, problem);
  Scaled many(*rig, in_batch(problem));
  const gemmjit_arguments& x = one.arguments;
  const gemmjit_arguments& y = many.arguments;
  const auto single = [&] {
    return cublasSgemmEx(handle, op_t, op_n, 24, 12, 40, &two, x.a, CUDA_R_16BF, 44, x.b, CUDA_R_16BF, 48, &minus_three,
                         x.d, CUDA_R_32F, 28);
  };
  const auto any = [&] {
    return cublasGemmEx(handle, op_t, op_n, 24, 12, 40, &two, x.a, CUDA_R_16BF, 44, x.b, CUDA_R_16BF, 48, &minus_three,
                        x.d, CUDA_R_32F, 28, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  };
  const auto batch = [&] {
    return cublasGemmStridedBatchedEx(handle, op_t, op_n, 24, 12, 40, &two, y.a, CUDA_R_16BF, 44, 1100, y.b,
                                      CUDA_R_16BF, 48, 600, &minus_three, y.d, CUDA_R_32F, 28, 400, 3,
                                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  };
  one.check(single, usual);
  one.check(any, usual);
  many.check(batch, usual);
}

TEST_CASE_FIXTURE(Blas, "complex GEMMs: typed, of any types, and through Lt") {
  constexpr cublasOperation_t op_c = CUBLAS_OP_C;
  const auto check = [&](const auto& call) {
    check_typed(*rig, complex_numbers<double>, complex_result<double>, {call}, usual);
  };
  check([&](auto alpha, auto a, auto b, auto beta, auto c) {
    const auto own = [](const void* x) { return static_cast<const cuDoubleComplex*>(x); };
    return cublasZgemm(handle, op_c, op_n, 1, 1, 1, own(alpha), own(a), 1, own(b), 1, own(beta),
                       reinterpret_cast<cuDoubleComplex*>(c), 1);
  });
  check([&](auto alpha, auto a, auto b, auto beta, auto c) {
    return cublasGemmEx(handle, op_c, op_n, 1, 1, 1, alpha, a, CUDA_C_64F, 1, b, CUDA_C_64F, 1, beta, c, CUDA_C_64F, 1,
                        CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
  });
  check([&](auto alpha, auto a, auto b, auto beta, auto c) {
    cublasLtMatmulDesc_t product = nullptr;
    cublasLtMatrixLayout_t layout = nullptr;
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_64F, CUDA_C_64F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &op_c, 4);
    cublasLtMatrixLayoutCreate(&layout, CUDA_C_64F, 1, 1, 1);
    const int status = cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(handle), product, alpha, a, layout, b, layout,
                                      beta, c, layout, c, layout, nullptr, nullptr, 0, nullptr);
    cublasLtMatmulDescDestroy(product);
    cublasLtMatrixLayoutDestroy(layout);
    return status;
  });
}

TEST_CASE_FIXTURE(Blas, "batches as arrays of pointers") {
  Scaled typed(*rig, in_batch(padded));
  const Arrays x(*rig, typed);
  const auto single = [&] {
    return cublasSgemmBatched(handle, op_t, op_n, 24, 12, 40, &two, x.of<float>('A'), 44, x.of<float>('B'), 48,
                              &minus_three, x.of<float>('D'), 28, 3);
  };
  typed.check(single, usual);

  gemmjit_problem problem = in_batch(padded);
  problem.a_type = GEMMJIT_BF16;
  problem.stride_a = 1104;  // cuBLAS wants 16 bytes
  Scaled narrow(*rig, problem);
  const Arrays y(*rig, narrow);
  const auto any = [&] {
    return cublasGemmBatchedEx_64(handle, op_t, op_n, 24, 12, 40, &two, y.of('A'), CUDA_R_16BF, 44, y.of('B'),
                                  CUDA_R_16BF, 48, &minus_three, y.of('D'), CUDA_R_32F, 28, 3, CUBLAS_COMPUTE_32F,
                                  CUBLAS_GEMM_DEFAULT);
  };
  narrow.check(any, usual);

#if CUBLAS_VER_MAJOR >= 13
  const std::array<Stored, 4> matrices{{{40, 24, 44, 0}, {40, 12, 48, 0}, {24, 12, 28, 0}, {24, 12, 28, 0}}};
  typed.check([&] { return lt_matmul(*this, typed, op_t, matrices, CUBLASLT_EPILOGUE_DEFAULT, &x); }, usual);
#endif
}

TEST_CASE_FIXTURE(Blas, "the handle's pointer mode and math mode") {
  Scaled gemm(*rig, padded);
  cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);
  gemm.check([&] { return sgemm(gemm); }, usual);
  CHECK(contains(read_file(std::getenv("GEMMJIT_LOG")), "precision=tf32"));
  cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH);
  gemm.check([&] { return sgemm(gemm); }, usual);
  CHECK(contains(read_file(std::getenv("GEMMJIT_LOG")), "precision=strict"));

  const std::array scalars{two, minus_three};
  const Owned memory = device.allocate(sizeof scalars);
  device.upload(memory.get(), scalars.data(), sizeof scalars, nullptr);
  const auto* on_device = static_cast<const float*>(memory.get());
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  gemm.check([&] { return sgemm(gemm, on_device, on_device + 1); }, usual);
}

TEST_CASE_FIXTURE(Blas, "the handle's stream and workspace, in a capture") {
  Scaled gemm(*rig, {.m = 16, .n = 16, .k = 65536, .op_a = GEMMJIT_OP_T, .lda = 65536, .ldb = 65536, .ldd = 16});
  const Owned stream = device.create_stream();
  const Owned workspace = device.allocate(32 << 20);
  gemm.arguments.stream = stream.get();
  cublasSetStream(handle, static_cast<cudaStream_t>(stream.get()));
  cublasSetWorkspace(handle, workspace.get(), 32 << 20);
  const Owned graph = device.capture(stream.get(), [&] { CHECK(outcome_of([&] { return sgemm(gemm); }) == usual); });
  CHECK_FALSE(gemm.is_right());
  device.replay(graph.get(), stream.get());
  CHECK(gemm.is_right());
}

TEST_CASE_FIXTURE(Blas, "cublasLtMatmul with a batch, a bias and ReLU") {
  gemmjit_problem problem = in_batch(padded);
  problem.bias = GEMMJIT_BIAS_PER_ROW;
  problem.activation = GEMMJIT_RELU;
  Scaled gemm(*rig, problem, false);
  const std::array<Stored, 4> matrices{{{40, 24, 44, 1100}, {40, 12, 48, 600}, {24, 12, 28, 400}, {24, 12, 28, 400}}};
  gemm.check([&] { return lt_matmul(*this, gemm, op_t, matrices, CUBLASLT_EPILOGUE_RELU_BIAS); }, usual);
}

TEST_CASE_FIXTURE(Blas, "cublasLtMatmul with matrices in either order") {
  constexpr cublasLtOrder_t by_rows = CUBLASLT_ORDER_ROW;
  Scaled gemm(*rig, {.m = 24, .n = 12, .k = 40, .op_b = GEMMJIT_OP_T, .layout = GEMMJIT_ROW_MAJOR}, false);
  const std::array<Stored, 4> matrices{
      {{24, 40, 40, 0, by_rows}, {40, 12, 40, 0}, {24, 12, 12, 0, by_rows}, {24, 12, 12, 0, by_rows}}};
  gemm.check([&] { return lt_matmul(*this, gemm, op_n, matrices); }, usual);
}

TEST_SUITE_END();

}  // namespace gemmjit::testing

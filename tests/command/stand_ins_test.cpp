#include "shell.hpp"

namespace gemmjit::testing {
namespace {

void check_stand_in(const std::string& command, int status, const std::string& pattern) {
  check_run(Shell(), fmt::format("PATH='{}':$PATH\n{}", built("stand-ins").string(), command), status, pattern);
}

}  // namespace

TEST_CASE("rocblas-bench's columns depend on the function") {
  check_stand_in(
      "rocblas-bench -f gemm -r s -m 16 -n 8 -k 4 --transposeB T --beta 1 2>/dev/null", 0,
      "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\nN,T,16,8,4,1,128,1,128,128, ..., ...\n");
  check_stand_in("rocblas-bench -f gemm_strided_batched_ex -m 16 -n 8 -k 4 --batch 2 --stride_b 0 -v 1 2>/dev/null", 0,
                 "transA,transB,M,N,K,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,stride_d,batch_count,"
                 "rocblas-Gflops,us,CPU-Gflops,CPU-us,norm_error_1\n"
                 "N,N,16,8,4,1,128,16384,0,128,0,128,16384,128,16384,2, ...\n");
}

TEST_CASE("rocblas-bench replays a profile log") {
  check_stand_in(
      "for m in 4 8; do echo \"- { rocblas_function: rocblas_sgemm, M: $m, N: 2, K: 3 }\"; done >log\n"
      "rocblas-bench --yaml log 2>/dev/null | cut -d , -f 3-5",
      0, "M,N,K\n4,2,3\nM,N,K\n8,2,3\n");
}

TEST_CASE("what hipblaslt-bench prints reads back as the problem that it ran") {
  check_stand_in(
      "hipblaslt-bench -m 16 -n 8 -k 32 --transA T -r bf16_r --bias_vector --activation_type gelu 2>/dev/null | "
      "tee out | gemmjit plan - && cut -c 1-17 out",
      0, "...m=16 n=8 k=32 type=bf16 op=TN bias=bf16 activation=gelu ...[0]:transA,transB\n    T,N,0,1,16,8,\n");
}

TEST_CASE("ckProfiler's result is row-major, and has the split that was asked for") {
  check_stand_in("ckProfiler gemm_splitk 1 1 1 2 0 1 16 32 512 -1 -1 -1 2 2>/dev/null | tail -n 1", 0,
                 "Best Perf for datatype = f16 ALayout =  RowMajor BLayout =  ColumnMajor M = 16 N = 32 K = 512 "
                 "StrideA = 512 StrideB = 512 StrideC = 32 KBatch = 2 : ... ms, ... TFlops, ... GB/s, gemmjit<...>\n");
}

TEST_CASE("a stand-in refuses what it cannot run") {
  check_stand_in("rocblas-bench -f gemm -r f16_c", 2, "...unsupported type 'f16_c'\n");
  check_stand_in("rocblas-bench -f gemv -m 4 -n 4", 2, "...no GEMM found...");
  check_stand_in("hipblaslt-bench --device 7", 1, "...no GPU with the ordinal 7...");
}

}  // namespace gemmjit::testing

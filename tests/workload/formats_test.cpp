#include <doctest/doctest.h>

#include "reading.hpp"
#include "samples.hpp"

namespace gemmjit::testing {
namespace {

std::string trace(std::string_view compute, std::string_view a_type = "R_16F") {
  return fmt::format(
      "[t][cublasLt][1][Trace][cublasLtMatmul] Adesc=[type={0} rows=8 cols=4 ld=8] Bdesc=[type={0} rows=4 cols=2 ld=4] "
      "Ddesc=[type=R_16F rows=8 cols=2 ld=8] computeDesc=[computeType=COMPUTE_32F {1}] beta=0 stream=0X0",
      a_type, compute);
}

}  // namespace

TEST_CASE("own lines") {
  CHECK(read(sample("own.txt")).lines ==
        "m=96 n=40 k=72 type=bf16 op=TN bias=f32 activation=gelu calls=3\n"
        "m=96 n=1 k=72 batch=2 type=f16 op=NN stride_a=0 beta=0.5\n"
        "m=96 n=2 k=72 batch=2 type=f16 op=NN stride_a=0 beta=0.5\n"
        "m=96 n=3 k=72 batch=2 type=f16 op=NN stride_a=0 beta=0.5\n"
        "m=8 n=8 k=8 a_type=e4m3 b_type=e5m2 op=NN align_d=2 scale_a=vector scale_b=scalar\n");
  CHECK(only("m=4 n=1..9 k=4", {.keep_ranges = true}) == "m=4 n=1..9 k=4 type=f32 op=NN");
  CHECK(only("12:00:01 [rank 0] m=4 n=5 k=6 type=f16 op=TN") == "m=4 n=5 k=6 type=f16 op=TN");
  check_skipped("m=-4 n=5 k=6", "m is negative");
  check_skipped("m=4 n=5", "k is missing");
  check_skipped("m=4 n=5 k=6 plan=nonesuch", "unknown kernel family");
}

TEST_CASE("a line that is nearly one of ours is reported, unless it sets a script's variables") {
  const Reading among_ours =
      read("m=4 n=4 k=4\nM=32 N=32 K=32\n[rank0] m=128 n=8 k=8 lda=256\nm = 16 n = 16 k = 16\nm=2,n=2,k=2\n");
  CHECK(among_ours.workload.jobs.size() == 1);
  CHECK(among_ours.workload.skipped == 4);
  CHECK(among_ours.says("file:3: skipped: 'm=128 n=8 k=8 lda=256' is not read"));

  const Reading in_log = read("running M=32 N=32 K=32\nhipblaslt-bench -m 32\n");
  CHECK(in_log.says("file:1: skipped: 'M=32 N=32 K=32' is not read"));
  CHECK(only("running M=32 N=8 K=16\nhipblaslt-bench -m 8 -n 32 -k 16") == "m=8 n=32 k=16 type=f16 op=NN");

  CHECK(read("M=32 N=32 K=32\nhipblaslt-bench -m $M\n").messages.empty());
  CHECK(read("m=4 n=4 k=4\ndim=3 len=4 rank=0\n").messages.empty());
}

TEST_CASE("i8 takes only whole scalars") {
  check_skipped("m=4 n=4 k=4 type=i8 alpha=0.5", "alpha is 0.5, but i8 inputs need a whole number");
  check_skipped("m=4 n=4 k=4 type=i8 beta=3e9", "beta is 3000000000");
  CHECK(only("m=4 n=4 k=4 type=i8 alpha=-2") == "m=4 n=4 k=4 type=i8 op=NN alpha=-2");
}

TEST_CASE("jobs are distinct by problem, scalars and forced plan, and their calls add up") {
  const std::string text =
      "m=4 n=4 k=4 calls=2\nm=4 n=4 k=4 lda=4\nm=4 n=4 k=4 beta=1\nm=4 n=4 k=4 plan=portable,tile=64x64x16\n";
  const Reading reading = read(text);
  REQUIRE(reading.workload.jobs.size() == 3);
  CHECK(reading.workload.jobs[0].calls_by_file.at("file") == 3);
  CHECK(origin(reading.workload.jobs[2]) == "file:4");
  CHECK(read(text, {.ignore_scalars = true}).workload.jobs.size() == 2);
}

TEST_CASE("rocblas-bench has its own defaults, and raises what is too small") {
  CHECK(only("rocblas-bench -f gemm") == "m=128 n=128 k=128 type=f32 op=NN");
  CHECK(only("rocblas-bench -f gemm -m 64 -n 8 -k 200 --batch_count 5") ==
        "m=64 n=8 k=200 type=f32 op=NN lda=128 ldc=128 ldd=128");
  CHECK(only("rocblas-bench --function testing_gemm -r D --sizem=300 --ldc 310 --transposeB C") ==
        "m=300 n=128 k=128 type=f64 op=NT ldc=310 ldd=310");
  CHECK(only("rocblas-bench -f gemm_strided_batched -m 256 --batch 2 --bsb 0") ==
        "m=256 n=128 k=128 batch=2 type=f32 op=NN stride_a=16384 stride_b=0");
  CHECK(only("rocblas-bench -f gemm_ex --a_type f16_r --b_type f16_r --solution_index -3 -v 1") ==
        "m=128 n=128 k=128 type=f16 d_type=f32 op=NN");
}

TEST_CASE("hipblaslt-bench has its own defaults, and raises what is too small") {
  CHECK(only("hipblaslt-bench -v -m 64") == "m=64 n=128 k=128 type=f16 op=NN");
  CHECK(only("hipblaslt-bench --batch_count 2 --stride_a 0 --lda 5") == "m=128 n=128 k=128 batch=2 type=f16 op=NN");
  CHECK(only("hipblaslt-bench --batch 2 --stride_a 0 --any_stride") ==
        "m=128 n=128 k=128 batch=2 type=f16 op=NN stride_a=0");
  CHECK(only("hipblaslt-bench --bias_type f32_r --lde 4 --stride_e 9") == "m=128 n=128 k=128 type=f16 op=NN");
  CHECK(only("hipblaslt-bench -r bf16_r --bias_vector --activation_type swish --scaleA --scaleB 2") ==
        "m=128 n=128 k=128 type=bf16 op=NN bias=bf16 activation=silu scale_a=scalar scale_b=vector");
}

TEST_CASE("a call that is logged in two ways counts once") {
  CHECK(read(sample("hipblaslt.log")).lines ==
        "m=96 n=40 k=72 type=bf16 op=TN bias=f32 activation=gelu\n"
        "m=64 n=32 k=128 a_type=e4m3 b_type=e5m2 d_type=f16 op=TN scale_a=vector scale_b=scalar\n");
  const std::string table = "[0]:transA,transB,m,n,k,lda,d_type,hipblaslt-Gflops,us\n    T,N,8,4,2,6,bf16_r, 1.5, 20\n";
  CHECK(only(table) == "m=8 n=4 k=2 type=bf16 op=TN lda=6");
  CHECK(only("hipblaslt-bench -m 8 -n 4 -k 2 --transA T --lda 6 -r bf16_r\n" + table) == only(table));
}

TEST_CASE("plain fp8 is the target's own encoding") {
  const std::string line = "hipblaslt-bench --a_type f8_r --b_type bf8_r";
  const Job job = read(line, {.target = parse_target("gfx942")}).workload.jobs.at(0);
  CHECK(job.problem.a.type == Type::e4m3fnuz);
  CHECK(job.problem.b.type == Type::e5m2fnuz);
  CHECK(problem_for(job, parse_target("h100")).a.type == Type::e4m3);
  CHECK(problem_for(read("m=1 n=1 k=1 type=e4m3").workload.jobs.at(0), parse_target("gfx942")).a.type == Type::e4m3);
}

TEST_CASE("profile logs") {
  const std::string expected =
      "m=96 n=40 k=72 type=f64 op=NT ldc=100 ldd=100 beta=2 calls={}\n"
      "m=16 n=8 k=32 batch=3 type=i8 op=TN stride_a=0 calls={}\n"
      "m=96 n=40 k=72 type=bf16 op=TN activation=relu calls={}\n";
  const std::string text = sample("profile.yaml");
  CHECK(read(text).lines == fmt::format(fmt::runtime(expected), 7, 2, 5));
  CHECK(read(text + text).lines == fmt::format(fmt::runtime(expected), 14, 4, 10));
  CHECK(only("- {K: 3, M: 1,\n  N: 2, rocblas_function: rocblas_sgemm}") == "m=1 n=2 k=3 type=f32 op=NN");
  CHECK(only("- K: 3\n  M: 1\n  N: 2\n  rocblas_function: rocblas_sgemm\n") == "m=1 n=2 k=3 type=f32 op=NN");
}

TEST_CASE("ckProfiler's row-major operands are swapped") {
  CHECK(only("ckProfiler gemm 0 0 1 1 0 1 10 20 30 31 21 22") ==
        "m=20 n=10 k=30 type=f32 op=NN lda=21 ldb=31 ldc=22 ldd=22");
  CHECK(only("ckProfiler gemm 2 1 1 1 0 1 10 20 30 -1 -1 -1 5 50") == "m=20 n=10 k=30 type=bf16 op=TN");
  CHECK(only("ckProfiler gemm_splitk 4 2 1 1 0 1 10 20 30 -1 -1 -1 1") ==
        "m=20 n=10 k=30 a_type=f16 b_type=e4m3 op=NT");
  CHECK(only("ckProfiler gemm_universal 7 3 1 1 0 1 10 20 30 -1 -1 -1 1") == "m=20 n=10 k=30 type=e4m3 op=TT");
}

TEST_CASE("ckProfiler's batches") {
  CHECK(only("ckProfiler batched_gemm 2 1 1 1 0 1 10 20 30 -1 -1 -1 400 0 -1 5") ==
        "m=20 n=10 k=30 batch=5 type=bf16 op=TN stride_a=0 stride_b=400");
  const std::string script = "$CK $1 $2 $3 $4 $5 $6 $7 10 20 30 -1 -1 -1 ";
  CHECK(only(script + "300 600 200 4") == "m=20 n=10 k=30 batch=4 type=f16 op=TN");
  CHECK(only(script + "2 5 50 0") == "m=20 n=10 k=30 type=f16 op=TN");
  CHECK(read(script + "-1 -1 -1 4", {.args = "gemm_universal 1 1 1 1 0 1"}).says("arguments of batched_gemm"));
  CHECK(read(script + "-1 -1 -1 4", {.args = "gemm 1 1 1 1 0 1"}).says("takes at most 14 arguments"));
  check_skipped(script + "-1 1 1", "give them with --args");
}

TEST_CASE("hipblas-bench has no D of its own, and packs its batches") {
  CHECK(only("hipblas-bench -f gemm_ex -r h --compute_type_gemm c32f -m 200 --ldc 208") ==
        "m=200 n=128 k=128 type=f16 op=NN ldc=208 ldd=208");
  CHECK(only("hipblas-bench -f gemm_strided_batched -m 256 --batch_count 2") ==
        "m=256 n=128 k=128 batch=2 type=f32 op=NN");
}

TEST_CASE("CUTLASS's profiler") {
  const std::string command = "./cutlass_profiler --m=32 --n=16 --k=8 ";
  CHECK(only(command + "--A=bf16:t --B=bf16:n --C=void --D=f32 --batch_count=2 --beta=0,1") ==
        "m=32 n=16 k=8 batch=2 type=bf16 d_type=f32 op=TN\nm=32 n=16 k=8 batch=2 type=bf16 d_type=f32 op=TN beta=1");
  CHECK(only(command + "--A=e4m3:row --B=e5m2:row --C=f16:row") ==
        "m=16 n=32 k=8 a_type=e5m2 b_type=e4m3 d_type=f16 op=NN");
  CHECK(only(command + "--kernels=cutlass_tensorop_s16816gemm_f16_128x128_32x5_nt_align8") ==
        "m=32 n=16 k=8 type=f16 d_type=f32 op=NT");
  CHECK(only(command + "--kernels=cutlass_simt_dgemm_128x128_tt") == "m=32 n=16 k=8 type=f64 op=TT");
  CHECK(
      only(command + "--kernels=cutlass3x_sm90_tensorop_gemm_bf16_bf16_f32_void_bf16_128x128x64_1x1x1_0_tnn_align8") ==
      "m=32 n=16 k=8 type=bf16 op=TN");
  CHECK(only("  Arguments: --gemm_kind=universal --m=4 --n=2 --k=8 --A=f32:row --B=f32:column \\\n --C=f32:column "
             "--cta_m=64") == "m=4 n=2 k=8 type=f32 op=TN");
  check_skipped(command, "say which");
  check_skipped(command + "--operation=SparseGemm", "'sparsegemm' is not supported");
  CHECK(only(command + "--A=cf32:n --B=cf32:t --C=cf32 --alpha=1+i2") == "m=32 n=16 k=8 type=c32 op=NT alpha=1+2i");
  CHECK(only(command + "--kernels=cutlass_tensorop_z884gemm_64x64_8x3_hc_align1") == "m=32 n=16 k=8 type=c64 op=CR");
  CHECK(read("cutlass_profiler --operation=Conv2d --n=8 --k=8\nmake cutlass_profiler -j8").says("no GEMM found"));
}

TEST_CASE("the Tests of the bench tools' YAML are sweeps") {
  CHECK(only(sample("tests.yaml")) ==
        "m=96 n=40 k=72 type=bf16 op=TN\nm=96 n=40 k=72 type=bf16 op=TN bias=bf16\n"
        "m=72 n=40 k=96 type=bf16 op=TN lda=104\nm=72 n=40 k=96 type=bf16 op=TN lda=104 bias=bf16\n"
        "m=64 n=8 k=128 a_type=e4m3 b_type=e5m2 d_type=f16 op=TN\nm=64 n=16 k=128 a_type=e4m3 b_type=e5m2 d_type=f16 "
        "op=TN");
  CHECK(only("Tests:\n  - function: [gemv, gemm]\n    <<: *double_precision\n    matrix_size:\n"
             "      - { scan: [8..16..8], M: *c_scan_value, N: *c_scan_value }\n") ==
        "m=8 n=8 k=128 type=f64 op=NN\nm=16 n=16 k=128 type=f64 op=NN");
  CHECK(only("- function: matmul\n  M: 8\n  transA:\n  - N\n  - T\n") ==
        "m=8 n=128 k=128 type=f16 op=NN\nm=8 n=128 k=128 type=f16 op=TN");
  CHECK(only("- {function: matmul, M: [8, 16], N: 4, K: 2}") ==
        "m=8 n=4 k=2 type=f16 op=NN\nm=16 n=4 k=2 type=f16 op=NN");
  CHECK(only("Tests:\n  hipblaslt-bench -m 8\n") == "m=8 n=128 k=128 type=f16 op=NN");
  CHECK(read("Tests:\n- function: gemm\n  matrix_size: *theirs\n").says("file:2: skipped: '*theirs' is not defined"));
  CHECK(read("Tests:\n- function: gemm\n  M: [1, 2\n").says("the YAML is not valid"));
  CHECK(read("Tests:\n- {function: gemm, M: 1..99, side_effect: 1}\n").workload.skipped == 1);
}

TEST_CASE("a ckProfiler script takes its arguments, or says what it assumed") {
  const Reading assumed = read(sample("ck.sh"));
  CHECK(assumed.lines ==
        "m=96 n=16 k=72 type=f16 op=TN ldc=100 ldd=100\nm=96 n=40 k=72 type=f16 op=TN ldc=100 ldd=100\n");
  CHECK(assumed.says("f16, layout 1"));
  CHECK(assumed.says("--args"));

  const Reading given = read(sample("ck.sh"), {.args = "gemm_splitk 5 0 1 2 0 1 3"});
  CHECK(given.messages.empty());
  const Job& job = given.workload.jobs.at(0);
  CHECK(to_string(job.problem) == "m=96 n=16 k=72 a_type=e4m3 b_type=f16 op=NN ldc=100 ldd=100");
  CHECK(requested_plans(job, parse_target("gfx90a")).at(0).split_k == 3);
}

TEST_CASE("TunableOp rows") {
  CHECK(read(sample("tunableop.csv")).lines ==
        "m=96 n=40 k=72 type=f16 op=NT ldb=48\n"
        "m=96 n=40 k=72 type=bf16 op=TN bias=bf16\n"
        "m=16 n=8 k=32 batch=3 type=f32 op=NN\n"
        "m=64 n=32 k=128 a_type=e4m3fnuz b_type=e5m2fnuz op=TN bias=bf16 scale_a=vector scale_b=vector\n");
  CHECK(only("GemmTunableOp_Half_TN,tn_8_1_4_ld_4_1_1,Default,0") == "m=8 n=1 k=4 type=f16 op=TN");
  check_skipped("GemmTunableOp_Half_TN,tn_8_2_4_ld_4_4_1,Default,0", "too short");
  CHECK(only("\"GemmTunableOp_double_NN\";\"nn_1_2_3\";\"Default\";0,5") == "m=1 n=2 k=3 type=f64 op=NN");
  CHECK(
      only("GemmAndBiasTunableOp_Half_NN,nn_1_2_3,Default,0,- { function: matmul, M: 1, beta: 1, activation: GELU }") ==
      "m=1 n=2 k=3 type=f16 op=NN bias=f16 activation=gelu beta=1");
}

TEST_CASE("the logs of cuBLAS and cuBLASLt") {
  CHECK(only(sample("cublas.log")) == "m=96 n=40 k=72 batch=4 type=f16 d_type=f32 op=TN ldb=80 stride_a=0");
  CHECK(read(sample("cublaslt.log")).lines ==
        "m=96 n=40 k=72 type=f32 op=NT precision=strict beta=1\n"
        "m=96 n=40 k=72 type=f16 op=NN lda=104\n");
  CHECK(only(trace("aScalePointer=0x10 bScalePointer=0x20 bScaleMode=OUTER_VEC_32F epilogue=EPILOGUE_RELU_BIAS",
                   "R_8F_E4M3")) ==
        "m=8 n=2 k=4 type=e4m3 d_type=f16 op=NN bias=f16 activation=relu scale_a=scalar scale_b=vector");
}

TEST_CASE("batches given as arrays of pointers") {
  const std::string line = "m=8 n=2 k=4 batch=5 type=f32 op=NN pointers=1";
  const std::string flags = " -m 8 -n 2 -k 4 --lda 8 --ldb 4 --ldc 8 --ldd 8 -r s --batch_count 5";
  for (const std::string command : {"rocblas-bench -f gemm_batched", "rocblas-bench -f gemm_batched_ex",
                                    "hipblas-bench -f gemm_batched", "hipblaslt-bench --batch_mode 1"}) {
    CHECK(only(command + flags) == line);
  }
  std::string log = "I! cuBLAS (v12) function cublasStatus_t cublasSgemmBatched(cublasHandle_t) called:\n";
  for (const auto& [name, value] :
       {std::pair{"m", 8}, {"n", 2}, {"k", 4}, {"lda", 8}, {"ldb", 4}, {"ldc", 8}, {"batchCount", 5}})
    log += fmt::format("i!  {}: type=int; val={}\n", name, value);
  CHECK(read(log).lines == line + '\n');
  CHECK(only(fmt::format(
            "[t][cublasLt][1][Trace][cublasLtMatmul] Adesc=[{0} rows=8 cols=4 ld=8] Bdesc=[{0} rows=4 cols=2 ld=4] "
            "Ddesc=[{0} rows=8 cols=2 ld=8] computeDesc=[computeType=COMPUTE_32F] beta=0 stream=0X0",
            "type=R_32F batchCount=5 batchMode=BATCH_MODE_POINTER_ARRAY")) == line);
}

TEST_CASE("complex GEMMs are read with their conjugates and their scalars") {
  const std::string line = "m=8 n=2 k=4 type=c32 op=CN";
  CHECK(only("rocblas-bench -f gemm -r f32_c --transposeA C -m 8 -n 2 -k 4 --alpha 1 --alphai -2 --lda 4 --ldb 4 "
             "--beta 0 --betai 0.5 --ldc 8") == line + " alpha=1-2i beta=0+0.5i");
  CHECK(only("- { rocblas_function: rocblas_cgemm, transA: 'C', M: 8, N: 2, K: 4, alpha: '(1,-2)', beta: '(0,0)' }") ==
        line + " alpha=1-2i");
  CHECK(only("GemmTunableOp_c10::complex<float>_CN,cn_8_2_4,Default,0") == line);
  CHECK(only("I! cuBLAS (v12) function cublasStatus_t cublasCgemm_v2(cublasHandle_t) called:\n"
             "i!  transa: val=CUBLAS_OP_C(2)\ni!  m: val=8\ni!  n: val=2\ni!  k: val=4\ni!  lda: val=4\n"
             "i!  ldb: val=4\ni!  ldc: val=8") == line);
  CHECK(only("[t][cublasLt][1][Trace][cublasLtMatmul] Adesc=[type=C_32F rows=4 cols=8 ld=4] "
             "Bdesc=[type=C_32F rows=4 cols=2 ld=4] Ddesc=[type=C_32F rows=8 cols=2 ld=8] "
             "computeDesc=[computeType=COMPUTE_32F transa=OP_C] beta=0 stream=0X0") == line);
}

TEST_CASE("a GEMM that cannot run is reported with its line and reason, and the rest go on") {
  check_skipped("rocblas-bench -f gemm -r f16_c", "type 'f16_c'");
  check_skipped("hipblaslt-bench --alphai 1", "only a complex problem's");
  check_skipped("hipblaslt-bench --batch_mode 2", "batch_mode");
  check_skipped("rocblas-bench -f gemm -m -1", "m is negative");
  check_skipped("rocblas-bench -f gemm -m 1e3", "'1e3', not a whole number");
  check_skipped("rocblas-bench -f gemm -m", "m has no value");
  check_skipped("rocblas-bench -f gemm -r f128_r", "type 'f128_r'");
  check_skipped("rocblas-bench -f gemm --transposea T", "'transposea' is not known");
  check_skipped("rocblas-bench -f gemm_ex -r i32_r --a_type i8_r --b_type i8_r --flags 1", "packed in fours");
  check_skipped("rocblas-bench --yaml sizes.yaml", "from 'sizes.yaml'");
  check_skipped("hipblaslt-bench --yaml sizes.yaml", "from 'sizes.yaml'");
  check_skipped("hipblaslt-bench \u2013m 8", "not a flag");
  check_skipped("hipblaslt-bench --grouped_gemm -m 1 2", "grouped");
  check_skipped("hipblaslt-bench --scaleA 3", "block scales");
  check_skipped("hipblaslt-bench --activation_type clamp", "'clamp'");
  check_skipped("hipblaslt-bench --swizzleA", "not supported");
  check_skipped("ckProfiler gemm 3 0 1 1 0 1 10 20 30 -1 -1 -1", "D of type i8");
  check_skipped("ckProfiler gemm 0 0 1 1 0 1 10 20 30 29 -1 -1", "too short");
  check_skipped("ckProfiler grouped_gemm 1 0 1 1 0 1 1,2 3,4 5,6 5,6 3,4 3,4", "'grouped_gemm'");
  check_skipped("- { function: matmul, M: 1, N: 1, K: 12", "cut short");
  check_skipped("I! cuBLAS (v12) function cublasStatus_t cublasSgemmGroupedBatched(cublasHandle_t) called:", "grouped");
  check_skipped(trace("", "R_16F batchMode=BATCH_MODE_POINTER_ARRAY"), "beside strided matrices");
  check_skipped(trace("", "R_16F batchMode=BATCH_MODE_GROUPED"), "'BATCH_MODE_GROUPED'");
  check_skipped(trace("aScaleMode=VEC32_UE8M0"), "block scales");
  check_skipped(trace("epilogue=EPILOGUE_CLAMP_EXT"), "'EPILOGUE_CLAMP_EXT'");
  check_skipped(trace("dOutScalePointer=0x10"), "'dOutScalePointer'");
}

TEST_CASE("a request for TF32, or for some of the SMs, is followed") {
  for (const char* line : {"rocblas-bench -f gemm --math_mode 1", "hipblaslt-bench -r s --compute_type xf32_r",
                           "GemmTunableOp_tf32_NN,nn_1_1_1"}) {
    CHECK_MESSAGE(only(line).ends_with(" precision=tf32"), line);
  }
  CHECK(only("[t][cublasLt][1][Trace][cublasLtMatmul] Adesc=[type=R_32F rows=8 cols=4 ld=8] Bdesc=[type=R_32F rows=4 "
             "cols=2 ld=4] Ddesc=[type=R_32F rows=8 cols=2 ld=8] computeDesc=[computeType=COMPUTE_32F_FAST_TF32 "
             "smCountTarget=100] beta=0 stream=0X0") == "m=8 n=2 k=4 type=f32 op=NN precision=tf32 units=100");
}

TEST_CASE("a request for less precision is noted, not dropped in silence") {
  for (const std::string& line :
       {std::string("rocblas-bench -f gemm -r h"), std::string("rocblas-bench -f gemm_ex --flags 4"),
        std::string("hipblaslt-bench -r s --compute_type f32_bf16_r"),
        std::string("hipblaslt-bench --compute_input_typeA f8_r"),
        std::string("ckProfiler gemm_splitk 6 0 1 1 0 1 8 8 8 -1 -1 -1 1"), trace("computeType=COMPUTE_16F")}) {
    const Reading reading = read(line);
    INFO(line);
    CHECK(reading.workload.jobs.size() == 1);
    CHECK(reading.says("is not followed"));
  }
}

}  // namespace gemmjit::testing

#include <doctest/doctest.h>

#include "jit/words.hpp"
#include "reading.hpp"
#include "samples.hpp"

namespace gemmjit::testing {
namespace {

std::string tensile(std::string_view type, std::string_view sizes, std::string_view forks = "") {
  return fmt::format(
      "BenchmarkProblems:\n- - {{{}}}\n  - ForkParameters: [{}]\n    BenchmarkFinalParameters:\n    - ProblemSizes:\n  "
      "    - {}\n",
      type, forks, sizes);
}

std::string unindented(std::string_view text) {
  std::string flat;
  while (!text.empty()) flat.append(trimmed(take_until(text, "\n"))).push_back('\n');
  return flat;
}

std::vector<Plan> forks_of(const Job& job) {
  std::vector<Plan> plans;
  for (const Knobs& knobs : *job.knobs.at(0)) {
    Plan& plan = plans.emplace_back();
    for (const Knob& knob : knobs) plan.*knob.field = knob.value;
  }
  return plans;
}

Plan only_fork(std::string_view forks) {
  const auto plans = forks_of(read(tensile("DataType: s", "Exact: [8, 8, 8]", forks)).workload.jobs.at(0));
  CHECK(plans.size() == 1);
  return plans.at(0);
}

}  // namespace

TEST_CASE("Tensile sizes") {
  CHECK(read(sample("tensile.yaml")).lines ==
        "m=96 n=40 k=72 batch=2 type=f16 op=TN\nm=96 n=40 k=72 type=f16 op=TN lda=80 ldc=100 ldd=104\n"
        "m=64 n=64 k=24 type=f32 op=NT\nm=128 n=128 k=24 type=f32 op=NT\nm=256 n=256 k=24 type=f32 op=NT\n"
        "m=448 n=448 k=24 type=f32 op=NT\n");
  CHECK(read(tensile("Batched: 1, TransposeB: 0", "Range: [[3, 7], [2], [1]]")).lines ==
        "m=3 n=2 k=3 type=f32 op=NN\nm=6 n=2 k=6 type=f32 op=NN\n");
  CHECK(read(tensile("Batched: True", "Exact: {sizes: [4, 5, 2, 6], stridesA: [-1, 8, 0]}")).lines ==
        "m=4 n=5 k=6 batch=2 type=f32 op=NT lda=8 stride_a=0\n");
  CHECK(read("GlobalParameters: {DataInitTypeBeta: 1}\nShapes: &s [1, 2, 3]\n" + tensile("DataType: D", "Exact: *s"))
            .lines == "m=1 n=2 k=3 type=f64 op=NT beta=1\n");
  CHECK(read(tensile("DataType: z, ComplexConjugateB: True", "Exact: [1, 2, 3]"))
            .lines.starts_with("m=1 n=2 k=3 type=c64 op=NC"));
}

TEST_CASE("Tensile problems that cannot run are reported at their line") {
  CHECK(read(tensile("DataType: q", "Exact: [1, 2, 3]")).says("file:6: skipped: unknown or unsupported DataType"));
  CHECK(read(tensile("OperationType: ConvolutionForward", "Exact: [1, 2, 3]")).says("not a plain GEMM"));
  CHECK(read(tensile("Batched: True, StridedBatched: False", "Exact: [4, 5, 2, 6]"))
            .workload.jobs.at(0)
            .problem.pointers);
  CHECK(read(tensile("Batched: True", "Exact: [1, 2, 3]")).says("there are 3 sizes"));
  CHECK(read(tensile("Sparse: 1", "Exact: [1, 2, 3]")).says("'Sparse' is not known"));
  CHECK(read(tensile("DataType: s", "Exact: [1, 2, 3")).says("the YAML is not valid"));
}

TEST_CASE("TensileLite runs each bias and activation that is listed beside the sizes") {
  const std::string text =
      "BenchmarkProblems:\n  -\n    - OperationType: GEMM\n      DataType: b\n      HighPrecisionAccumulate: True\n"
      "      UseBias: 3\n      Activation: True\n    - BenchmarkFinalParameters:\n      - ProblemSizes:\n"
      "        - Exact: [8, 4, 2]\n      - BiasTypeArgs: [s, b]\n      - FactorDimArgs: [1]\n      - ActivationArgs:\n"
      "        - [Enum: none]\n        - [Enum: Gelu]\n        - [Enum: tanh]\n";
  const Reading reading = read(text);
  CHECK(reading.lines ==
        "m=8 n=4 k=2 type=bf16 op=NT bias=f32 bias_per=column\n"
        "m=8 n=4 k=2 type=bf16 op=NT bias=f32 bias_per=column activation=gelu\n"
        "m=8 n=4 k=2 type=bf16 op=NT bias=bf16 bias_per=column\n"
        "m=8 n=4 k=2 type=bf16 op=NT bias=bf16 bias_per=column activation=gelu\n");
  CHECK(reading.messages == "file:10: skipped: unknown or unsupported activation 'tanh'\n");
  CHECK(read(unindented(text)).lines == reading.lines);
  CHECK(only(tensile("DataType: s, UseBias: 1, BiasDataTypeList: [h]", "Exact: [1, 2, 3]")) ==
        "m=1 n=2 k=3 type=f32 op=NT bias=f16");
}

TEST_CASE("Tensile knobs") {
  const std::vector<Plan> forks = forks_of(read(sample("tensile.yaml")).workload.jobs.at(0));
  REQUIRE(forks.size() == 4);
  CHECK(forks[1] == Plan{.tile_m = 128,
                         .tile_n = 64,
                         .tile_k = 32,
                         .split_k = 2,
                         .waves_m = 2,
                         .waves_n = 2,
                         .mma_m = 32,
                         .mma_n = 32,
                         .mma_k = 8});
  CHECK(forks[2] ==
        Plan{.tile_m = 64, .tile_n = 48, .tile_k = 32, .waves_m = 4, .mma_m = 16, .mma_n = 16, .mma_k = 16});
  CHECK(only_fork("MatrixInstruction: [[32, 32, 1, 2]], ThreadTile: [[1, 32]], WorkGroup: [[32, 8, 1]], "
                  "WorkGroupMapping: [8]") == Plan{.tile_m = 32,
                                                   .tile_n = 256,
                                                   .raster = 8,
                                                   .waves_n = 4,
                                                   .mma_m = 32,
                                                   .mma_n = 32,
                                                   .mma_k = 1,
                                                   .mma_products = 2});
  CHECK(only_fork("Groups: [[{ThreadTile: [8, 2], DepthU: 16}]], VectorWidth: [1, 2]") ==
        Plan{.tile_m = 128, .tile_n = 32, .tile_k = 16});
  CHECK(read(tensile("DataType: s", "Exact: [8, 8, 8]", "VectorWidth: [1]")).says("ignored: 'VectorWidth'"));
}

TEST_CASE("a Tensile file that lost its indentation keeps its problems") {
  const std::string clean = sample("tensile.yaml");
  const Reading reading = read("Raw Blame History\n" + unindented(clean) + "Copy Permalink\n");
  CHECK(reading.lines == read(clean).lines);
  CHECK(reading.says("knobs were not read"));
}

}  // namespace gemmjit::testing

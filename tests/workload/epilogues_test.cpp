// The Lt libraries' epilogues, and gemmjit's own expressions, through the readers.
#include <doctest/doctest.h>

#include "jit/epilogue/lt.hpp"
#include "reading.hpp"
#include "samples.hpp"

namespace gemmjit::testing {
namespace {

const char* const plain = "m=8 n=2 k=4 type=f16 op=NN";

std::string bench(std::string_view flags) { return fmt::format("hipblaslt-bench -m 8 -n 2 -k 4 {}\n", flags); }

std::string lt_trace(std::string_view compute, std::string_view function = "cublasLtMatmul", int beta = 0) {
  return fmt::format(
      "[t][1][Trace][{}] Adesc=[type=R_16F rows=8 cols=4 ld=8] Bdesc=[type=R_16F rows=4 cols=2 ld=4] "
      "Ddesc=[type=R_16F rows=8 cols=2 ld=8] computeDesc=[computeType=COMPUTE_32F {}] beta={} stream=0X0\n",
      function, compute, beta);
}

std::string tensile_with(std::string_view keys, std::string_view parameters = "") {
  return fmt::format(R"(BenchmarkProblems:
- - {{OperationType: GEMM, DataType: h, HighPrecisionAccumulate: true, TransposeB: false, {}}}
  - BenchmarkFinalParameters:
    - ProblemSizes: [Exact: [8, 2, 4]]
    {}
)",
                     keys, parameters);
}

void check_read(const std::string& text, std::string_view more) {
  const Reading reading = read(text);
  CHECK_MESSAGE(reading.lines == fmt::format("{} {}\n", plain, more), text, reading.messages);
  CHECK(broken_rule(reading).empty());
}

}  // namespace

TEST_CASE("hipblaslt-bench's epilogues become expressions") {
  check_read(bench("--bias_vector --activation_type gelu --use_e --lde 16 --aux_type f32_r"),
             "bias=f16 epilogue='aux = x; y = gelu(x); d = y' outputs=aux:matrix:f32:ld=16");
  check_read(bench("--gradient --use_e --activation_type gelu --bias_vector --bias_type f32_r"),
             "epilogue='y = x * gelu_slope(aux); d = y; bias_gradient = sum(d)' inputs=aux:matrix:f16 "
             "outputs=bias_gradient:row:f32");
  check_read(bench("--activation_type relu --scaleC --scaleD --amaxD"),
             "activation=relu epilogue='d = x * scale_d; amax_d = amax(x)' inputs=scale_d:scalar:f32 "
             "outputs=amax_d:scalar:f32");
  check_read(
      bench("--scaleC --beta -2 --ldc 9 --activation_type relu"),
      "ldc=9 epilogue='t = x + -2 * scale_c * c; y = relu(t); d = y' inputs=scale_c:scalar:f32,c:matrix:f16:ld=9");
  check_read(bench("--scaleAlpha_vector --alpha 2 --beta 1 --bias_vector"),
             "epilogue='t = x * alphas + c + bias; d = t' inputs=alphas:row:f32,c:matrix:f16,bias:row:f16 alpha=2");
  check_read(bench("--scaleC 0 --scaleD 0 --lde 8 --stride_e 16 --bias_vector"), "bias=f16");
  CHECK(read(bench("-r f8_r --scaleD"), {.target = parse_target("gfx942")}).lines ==
        "m=8 n=2 k=4 type=e4m3fnuz d_type=e4m3fnuz op=NN epilogue='d = x * scale_d' inputs=scale_d:scalar:f32\n");
  check_skipped(bench("--gradient --bias_vector --bias_source a"), "sums an input");
  check_skipped(bench("--amaxScaleA"), "from the amax of A or B");
}

TEST_CASE("the traces' epilogues become expressions") {
  check_read(
      lt_trace("epilogue=EPILOGUE_GELU_AUX_BIAS epilogueAuxPointer=0x10 epilogueAuxLd=16 epilogueAuxDataType=R_8F_E4M3 "
               "epilogueAuxScalePointer=0x20 epilogueAuxAmaxPointer=0x30"),
      "bias=f16 epilogue='aux = x * scale_aux; amax_aux = amax(x); y = gelu(x); d = y' inputs=scale_aux:scalar:f32 "
      "outputs=aux:matrix:e4m3:ld=16,amax_aux:scalar:f32");
  check_read(lt_trace("epilogue=EPILOGUE_DGELU_BGRAD dScalePointer=0x10 amaxDPointer=0x20"),
             "epilogue='y = x * gelu_slope(aux); d = y * scale_d; bias_gradient = sum(y); amax_d = amax(y)' "
             "inputs=aux:matrix:f16,scale_d:scalar:f32 outputs=bias_gradient:row:f16,amax_d:scalar:f32");
  check_read(lt_trace("pointerMode=ALPHA_DEVICE_VECTOR_BETA_ZERO", "cublasLtMatmul", 1),
             "epilogue='t = x * alphas; d = t' inputs=alphas:row:f32");
  check_read(lt_trace("epilogue=EPILOGUE_RELU_AUX", "rocblaslt_matmul"),
             "epilogue='aux = x; y = relu(x); d = y' outputs=aux:matrix:f16");
  check_skipped(lt_trace("epilogue=EPILOGUE_RELU_AUX"), "a mask of bits");
  check_skipped(lt_trace("epilogue=EPILOGUE_DRELU_BGRAD"), "a mask of bits");
  check_skipped(lt_trace("epilogue=EPILOGUE_BGRADB"), "sums an input");
  check_skipped(lt_trace("pointerMode=MODE_DEVICE_VECTOR"), "a beta for each row");
  check_skipped(lt_trace("dScaleMode=VEC16_UE4M3"), "block scales");
}

TEST_CASE("a fused call that hipBLASLt logs in two ways counts once, though its trace has no scales") {
  const std::string command = bench("--activation_type gelu --use_e --scaleD --amaxD");
  CHECK(read(lt_trace("epilogue=EPILOGUE_GELU_AUX", "rocblaslt_matmul") + command).lines == read(command).lines);
  CHECK(read(lt_trace("epilogue=EPILOGUE_GELU", "rocblaslt_matmul") + command).workload.jobs.size() == 2);
}

TEST_CASE("TensileLite's epilogues become expressions") {
  check_read(tensile_with("UseScaleAlphaVec: 3, UseBias: 3", "- FactorDimArgs: [1]"),
             "epilogue='t = x * alphas + bias; d = t' inputs=alphas:column:f32,bias:column:f16");
  check_read(tensile_with("UseE: true, DataTypeE: s, UseScaleCD: true, OutputAmaxD: true"),
             "epilogue='aux = x; d = x * scale_d; amax_d = amax(x)' inputs=scale_d:scalar:f32 "
             "outputs=aux:matrix:f32,amax_d:scalar:f32");
  check_read(
      tensile_with("Gradient: true, UseE: true, UseBias: 1, Activation: true", "- ActivationArgs: [[Enum: dgelu]]"),
      "epilogue='y = x * gelu_slope(aux); d = y; bias_gradient = sum(d)' inputs=aux:matrix:f16 "
      "outputs=bias_gradient:row:f16");
  CHECK(read(tensile_with("Gradient: true, UseBias: 1, BiasSrc: B")).says("sums an input"));
}

TEST_CASE("an Lt epilogue is known by its name, and says which pointer each operand takes") {
  Problem problem = parse_problem(plain);
  LtEpilogue lt = lt_epilogue(Vendor::nvidia, "EPILOGUE_GELU_AUX_BIAS");
  lt.has_scale_c = lt.has_amax_d = true;
  const LtCall call = set_lt_epilogue(problem, lt, 0.5);
  CHECK(call.extras == std::vector{LtOperand::scale_c, LtOperand::c, LtOperand::aux, LtOperand::amax_d});
  CHECK(call.beta == 0);
  CHECK(problem.epilogue->text == "t = x + 0.5 * scale_c * c; aux = t; y = gelu(t); d = y; amax_d = amax(y)");
  CHECK(problem.bias.exists());
  CHECK_THROWS_WITH(lt_epilogue(Vendor::amd, "EPILOGUE_CLAMP_EXT"),
                    "unknown or unsupported epilogue 'EPILOGUE_CLAMP_EXT'");
}

TEST_CASE("a line with a quoted expression is read wherever a line is") {
  for (const std::string more : {"epilogue='t = clamp(x, 1, 2); d = t != 0 ? t : -1'",
                                 "epilogue='d = x + m; k = d' inputs=m:row:f32 outputs=k:matrix:f16"}) {
    const std::string line = fmt::format("{} {}", plain, more);
    for (const std::string& text : {line, line + "  # it's so; and $5\r\n", "12:00:01 [rank 0] " + line,
                                    '"' + line + '"', "#!/bin/sh\n" + line, "# " + line + "\n" + line}) {
      check_read(text, more);
    }
    CHECK(read("M,N,K,dtype\n16,32,64,torch.bfloat16\n" + line).lines.ends_with(line + "\n"));

    Reader reader({.report = [](const std::string& message) { FAIL_CHECK(message); }});
    reader.read_lines("-e", {line});
    CHECK(reader.finish().jobs.at(0).problem == parse_problem(line));
  }
  check_read(fmt::format("{} epilogue=\"h = x;\td = h\"", plain), "epilogue='h = x; d = h'");
  check_skipped(fmt::format("{} epilogue='d = x; h = y'", plain), "at character 12 ('y'): unknown name");
  check_skipped(fmt::format("{} epilogue='d = x; h = x", plain), "not closed");
  check_skipped(fmt::format("{} epilogue='x * $s'", plain), "at character 5 ('$s')");
  check_skipped(fmt::format("{} epilogue='x # twice' # so", plain), "at character 3 ('# twice')");
}

}  // namespace gemmjit::testing

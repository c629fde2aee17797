// hipblaslt-bench, and the records that hipBLASLt logs for it.
#include <array>

#include "jit/epilogue/lt.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/formats/commands.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view harmless_in_hipblaslt =
    "i iters j cold_iters v verify initialization api_method algo_method solution_index requested_solution "
    "requested_solution_num splitk wgm rotating rotating_buffer workspace user_allocated_workspace flush use_gpu_timer "
    "print_kernel_info device scale_type aux_type lde stride_e activation_arg2 use_user_args HMM log_function_name "
    "log_datatype skip_slow_solution_ratio solution_Name solution_name kernel_Name kernel_name norm_check "
    "allclose_check unit_check bias_source bias_type function_filter sm_count_target hybrid_assignment_policy "
    "streamk_tile_scheduling uniform_summation_order adaptive adaptive_warmup_time adaptive_sample_time "
    "adaptive_measure_time adaptive_max_measure_time adaptive_min_iters adaptive_max_iters adaptive_noise_threshold "
    "adaptive_stability_threshold adaptive_stability_window adaptive_stability_interval";

// Switches that ask for something gemmjit does not do.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> unsupported{{
    {"grouped_gemm", "grouped GEMMs are"},
    {"amaxScaleA amaxScaleB", "scales that come from the amax of A or B are"},
    {"swizzleA swizzleB swizzle_a swizzle_b", "swizzled operands are"},
}};

void refuse_unsupported(Fields& fields) {
  for (auto [names, what] : unsupported) {
    while (!names.empty()) {
      const std::string value = lower_case(fields.text(take_word(names), "0"));
      if (!is_among(value, "0 false")) reject("{} not supported", what);
    }
  }
}

void read_types(Fields& fields, Job& job, Findings& findings) {
  Problem& p = job.problem;
  const std::string_view precision = fields.text("r precision", "f16_r");
  p.a.type = amd_type(fields.text("a_type", precision), job);
  p.b.type = amd_type(fields.text("b_type", precision), job);
  p.c.type = amd_type(fields.text("c_type", precision), job);
  p.d.type = amd_type(fields.text("d_type", precision), job);
  apply_compute_type(fields.text("compute_type", "f32_r"), p, findings);
  if (fields.text("compute_input_typeA compute_input_typeB").ends_with("_r")) {
    findings.note("compute_input_type is not followed: gemmjit takes the inputs whole");
  }
}

void read_layout(Fields& fields, Origin origin, Problem& p, LtEpilogue& lt) {
  const bool raises = !fields.is_on("any_stride") && origin != Origin::log;
  const auto read = [&](Operand& operand, std::string_view ld, std::string_view stride, Extent extent) {
    operand.ld = fields.whole(ld, 0);
    operand.stride = fields.whole(stride, packed_stride);
    raise_ld(operand, extent);
    if (raises) raise_stride(operand, extent);
  };
  if (lt.has_aux) read(lt.aux, "lde", "stride_e", extent_d(p));
  read(p.a, "lda", "stride_a", extent_a(p));
  read(p.b, "ldb", "stride_b", extent_b(p));
  read(p.c, "ldc", "stride_c", extent_d(p));
  read(p.d, "ldd", "stride_d", extent_d(p));
  if (fields.is_on("c_equal_d")) p.d = p.c;
}

Scale read_scale(Fields& fields, std::string_view name) {
  const std::string value = lower_case(fields.text(name, "0"));
  if (to_number<int>(value).value_or(0) > 2 || is_among(value, "b block")) reject("block scales are not supported");
  return look_up<Scale>(
      name, value, {{"0 false none", Scale::none}, {"1 true s scalar", Scale::scalar}, {"2 v vector", Scale::vector}});
}

std::optional<Type> read_optional_type(Fields& fields, std::string_view name, Job& job) {
  const std::string_view type = fields.text(name, "default");
  return type == "default" || type.starts_with("non-supported") ? std::nullopt : std::optional(amd_type(type, job));
}

LtEpilogue read_epilogue(Fields& fields, Job& job) {
  set_scales(job.problem, read_scale(fields, "scaleA"), read_scale(fields, "scaleB"));
  LtEpilogue lt{.activation = look_up<Activation>("activation", lower_case(fields.text("activation_type", "none")),
                                                  {{"none", Activation::none},
                                                   {"relu", Activation::relu},
                                                   {"gelu", Activation::gelu},
                                                   {"swish silu", Activation::silu}}),
                .has_bias = fields.is_on("bias_vector"),
                .has_aux = fields.is_on("use_e"),
                .is_gradient = fields.is_on("gradient"),
                .bias_stride = fields.whole("bias_stride", 0),
                .alphas = {.span = fields.is_on("scaleAlpha_vector") ? Span::row : Span::none},
                .has_scale_c = fields.is_on("scaleC"),
                .has_scale_d = fields.is_on("scaleD"),
                .has_scale_aux = fields.is_on("scaleE"),
                .has_amax_d = fields.is_on("amaxD")};
  lt.has_aux = lt.has_aux || (lt.is_gradient && lt.activation != Activation::none);
  if (lt.has_aux) lt.aux_type = read_optional_type(fields, "aux_type", job);
  if (lt.has_bias) {
    lt.bias_type = read_optional_type(fields, "bias_type", job);
    // The tool's default, which is not the library's.
    if (!lt.bias_type && !is_fp8(job.problem.d.type)) lt.bias_type = job.problem.d.type;
    if (lower_case(fields.text("bias_source", "d")) != "d") {
      reject("a bias_source other than d is not supported: it sums an input, which an epilogue does not see");
    }
  }
  const double argument = fields.real("activation_arg1", 0);
  if (lt.activation != Activation::none && argument != 0 && (lt.activation != Activation::silu || argument != 1)) {
    reject("an activation with the argument {} is not supported", argument);
  }
  return lt;
}

}  // namespace

std::optional<Job> hipblaslt_job(Fields& fields, Origin origin, Findings& findings) {
  if (fields.text("f function", "matmul") != "matmul" || fields.has("h help version")) return std::nullopt;
  refuse_replay(fields);
  refuse_unsupported(fields);
  Job job = common_fields(fields, origin);
  job.problem.pointers =
      look_up<bool>("batch_mode", lower_case(fields.text("batch_mode", "0")), {{"0 false", false}, {"1", true}});
  read_types(fields, job, findings);
  LtEpilogue lt = read_epilogue(fields, job);
  read_layout(fields, origin, job.problem, lt);
  job.beta.real(set_lt_epilogue(job.problem, lt, job.beta.real()).beta);
  fields.expect_only(harmless_in_hipblaslt, findings);
  return job;
}

std::optional<Job> read_hipblaslt_bench(std::string_view arguments, Findings& findings) {
  Fields fields = Fields::from_flags(arguments);
  return hipblaslt_job(fields, Origin::command, findings);
}

}  // namespace gemmjit

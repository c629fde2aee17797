// rocblas-bench, the records that rocBLAS logs for it, and hipblas-bench, which was made from it.
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/formats/commands.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view harmless_in_rocblas =
    "i iters j cold_iters v verify t timing initialization algo solution_index device api workspace workspace_size "
    "user_allocated_workspace flush_batch_count flush_memory_size atomics_allowed atomics_not_allowed atomics_mode HMM "
    "fortran log_function_name log_datatype threads streams parallel_devices use_hipblaslt norm_check unit_check "
    "incx incy side uplo diag kl ku stride_x stride_y pointer_mode_host pointer_mode_device scan with_flags inplace "
    "function_filter";
constexpr int64_t default_ld = 128;
constexpr int64_t default_stride = 16384;

struct Function {
  bool strided = false;
  bool pointers = false;
  bool extended = false;  // has a type for each operand, and a D apart from C
  std::string_view type;  // where the name gives it
};

bool cut_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<Function> gemm_function(std::string_view whole_name) {
  Function function;
  std::string_view name = whole_name;
  cut_prefix(name, "testing_");
  cut_prefix(name, "rocblas_");
  if (name.find("gemm") == 1) {
    function.type = name.substr(0, 1);
    name.remove_prefix(1);
  }
  if (!contains(name, "gemm") || contains(name, "gemmt")) return std::nullopt;  // gemmt updates a triangle
  cut_prefix(name, "gemm");
  function.pointers = cut_prefix(name, "_batched");
  function.strided = !function.pointers && cut_prefix(name, "_strided_batched");
  function.extended = cut_prefix(name, "_ex");
  if (!name.empty() && name != "_64") reject("the function {} is not supported", quote(whole_name));
  return function;
}

void read_types(Fields& fields, const Function& function, Job& job, Findings& findings) {
  Problem& p = job.problem;
  const std::string_view precision = fields.text("r precision", function.type.empty() ? "f32_r" : function.type);
  const std::string_view a_type = fields.text("a_type", precision);
  const auto type = [&](std::string_view name) {
    const std::string_view own = fields.text(name, precision);
    return function.extended ? own : a_type;
  };
  p.a.type = amd_type(a_type, job);
  p.b.type = amd_type(type("b_type"), job);
  p.c.type = amd_type(type("c_type"), job);
  p.d.type = amd_type(type("d_type"), job);
  apply_compute_type(type("compute_type"), p, findings);
}

void read_layout(Fields& fields, const Function& function, Origin origin, Problem& p) {
  const int64_t ld = origin == Origin::command ? default_ld : 0;
  const int64_t stride = origin == Origin::command ? default_stride : packed_stride;
  p.a.ld = fields.whole("lda", ld);
  p.b.ld = fields.whole("ldb", ld);
  p.c.ld = fields.whole("ldc", ld);
  p.d.ld = fields.whole("ldd", origin == Origin::log ? p.c.ld : ld);
  p.a.stride = fields.whole("stride_a bsa", stride);
  p.b.stride = fields.whole("stride_b bsb", stride);
  p.c.stride = fields.whole("stride_c bsc", stride);
  p.d.stride = fields.whole("stride_d", origin == Origin::log ? p.c.stride : stride);
  if (fields.real("stride_scale", 1) != 1 && function.strided) reject("a stride_scale other than 1 is not supported");
  if (!fields.is_on("outofplace") && !function.extended) p.d = p.c;

  raise_ld(p.a, extent_a(p));
  raise_ld(p.b, extent_b(p));
  raise_ld(p.c, extent_d(p));
  raise_ld(p.d, extent_d(p));
  if (!fields.is_on("any_stride") && origin != Origin::log) {
    raise_stride(p.c, extent_d(p));
    raise_stride(p.d, extent_d(p));
  }
}

void check_modes(Fields& fields, Problem& p, Findings& findings) {
  if (!is_among(fields.text("math_mode", "0"), "0 rocblas_default_math")) apply_compute_type("xf32_r", p, findings);

  constexpr int64_t packed_int8 = 0x1;
  constexpr int64_t other_rounding = 0x4 | 0x10 | 0x20;
  const std::string_view flags = fields.text("flags", "none");
  if (is_among(flags, "none use_cu_efficiency check_solution_index")) return;
  const auto bits = flags == "pack_int8x4" ? packed_int8 : to_number<int64_t>(flags).value_or(other_rounding);
  if ((bits & packed_int8) != 0 && p.a.type == Type::i8) reject("int8 packed in fours (flags 1) is not supported");
  if ((bits & other_rounding) != 0) {
    findings.note(fmt::format("flags {} is not followed: gemmjit always rounds to the nearest", quote(flags)));
  }
}

}  // namespace

std::optional<Job> rocblas_job(Fields& fields, Origin origin, Findings& findings) {
  refuse_replay(fields);
  const std::string_view name = fields.text("f function rocblas_function");
  if (fields.has("h help version")) return std::nullopt;
  if (name.empty() || name == "true") {
    fields.has("m sizem") ? reject("the command names no function (-f gemm)") : fields.expect_flags();
  }
  const std::optional<Function> function = gemm_function(name);
  if (!function) return std::nullopt;

  Job job = common_fields(fields, origin);
  job.problem.pointers = function->pointers;
  if (!function->strided && !function->pointers) job.problem.batch = 1;
  read_types(fields, *function, job, findings);
  if (!is_complex(job.problem.a.type)) {  // the tools give one list of scalars to all types
    job.alpha.imag(0);
    job.beta.imag(0);
  }
  read_layout(fields, *function, origin, job.problem);
  check_modes(fields, job.problem, findings);
  fields.expect_only(harmless_in_rocblas, findings);
  return job;
}

// hipBLAS has no D apart from C, and its tool works out the strides itself.
std::optional<Job> hipblas_job(Fields& fields, Origin origin, Findings& findings) {
  const std::string sum = lower_case(fields.text("compute_type_gemm"));
  if (!sum.empty()) {
    fields.add("compute_type", contains(sum, "fast")
                                   ? "xf32_r"
                                   : look_up<const char*>(
                                         "compute type", sum.substr(0, 4),
                                         {{"c16f", "f16_r"}, {"c32f", "f32_r"}, {"c64f", "f64_r"}, {"c32i", "i32_r"}}));
  }
  std::optional<Job> job = rocblas_job(fields, origin, findings);
  if (!job) return job;
  Problem& p = job->problem;
  if (p.batch > 1 && !p.pointers && fields.has("stride_a stride_b stride_c"))
    findings.note("hipblas-bench ignores the strides that it is given, so they are read as packed");
  p.a.stride = p.b.stride = p.c.stride = packed_stride;
  p.d = p.c;
  return job;
}

std::optional<Job> read_hipblas_bench(std::string_view arguments, Findings& findings) {
  Fields fields = Fields::from_flags(arguments);
  return hipblas_job(fields, Origin::command, findings);
}

std::optional<Job> read_rocblas_bench(std::string_view arguments, Findings& findings) {
  Fields fields = Fields::from_flags(arguments);
  return rocblas_job(fields, Origin::command, findings);
}

}  // namespace gemmjit

#include "tools/stand_ins/results.hpp"

#include <fmt/core.h>

#include "tools/bench/stopwatch.hpp"
#include "tools/workload/fields.hpp"

namespace gemmjit {
namespace {

class Columns {
 public:
  void add(std::string_view name, std::string_view value) {
    names_.append(names_.empty() ? "" : ",").append(name);
    values_.append(values_.empty() ? "" : ",").append(value);
  }
  void add(std::string_view name, int64_t value) { add(name, std::to_string(value)); }
  void add(std::string_view name, double value) { add(name, fmt::format("{:g}", value)); }
  void add_switch(std::string_view name, bool on) { add(name, on ? "1" : "0"); }

  [[nodiscard]] std::string text(std::string_view before_names, std::string_view before_values) const {
    return fmt::format("{}{}\n{}{}\n", before_names, names_, before_values, values_);
  }

 private:
  std::string names_;
  std::string values_;
};

double elements(Extent extent, const Problem& p) {
  return static_cast<double>(extent.rows) * static_cast<double>(extent.columns) * static_cast<double>(p.batch);
}

// Billions a second. An empty problem takes no time, and has no rate.
double rate(double amount, const Timed& timed) { return timed.us > 0 ? amount / timed.us / 1e3 : 0; }

double gigaflops(const Timed& timed) { return rate(operations(timed.job.problem), timed); }

double gigabytes(const Timed& timed) {
  const Problem& p = timed.job.problem;
  return rate(elements(extent_a(p), p) * size_of(p.a.type) + elements(extent_b(p), p) * size_of(p.b.type) +
                  elements(extent_d(p), p) * size_of(p.d.type),
              timed);
}

std::string amd_name(Type type) {
  if (is_complex(type)) return fmt::format("{}_c", name_of(part_of(type)));
  if (type == Type::e4m3 || type == Type::e4m3fnuz) return "f8_r";
  return is_fp8(type) ? "bf8_r" : fmt::format("{}_r", name_of(type));
}

void add_transposes(Columns& columns, const Problem& p) {
  columns.add("transA", op_of(p).substr(0, 1));
  columns.add("transB", op_of(p).substr(1));
}

void add_types(Columns& columns, const Problem& p) {
  columns.add("a_type", amd_name(p.a.type));
  columns.add("b_type", amd_name(p.b.type));
  columns.add("c_type", amd_name(p.c.type));
  columns.add("d_type", amd_name(p.d.type));
  columns.add("compute_type", amd_name(accumulator(p)));
}

void add_layout(Columns& columns, const Job& job, bool strides, bool separate_d) {
  const Problem& p = job.problem;
  const auto add_operand = [&](char letter, const Operand& operand, Extent extent) {
    columns.add(fmt::format("ld{}", letter), operand.ld);
    if (strides)
      columns.add(fmt::format("stride_{}", letter), p.batch > 1 ? operand.stride : operand.ld * extent.columns);
  };
  const auto add_scalar = [&](std::string_view name, Scalar x) {
    columns.add(name,
                is_complex(p.d.type) ? fmt::format("({:g}: {:g})", x.real(), x.imag()) : fmt::format("{:g}", x.real()));
  };
  add_scalar("alpha", job.alpha);
  add_operand('a', p.a, extent_a(p));
  add_scalar("beta", job.beta);
  add_operand('b', p.b, extent_b(p));
  add_operand('c', p.c, extent_d(p));
  if (separate_d) add_operand('d', p.d, extent_d(p));
}

// The plainest of rocBLAS's functions that takes the problem.
std::string rocblas_function(const Problem& p) {
  const bool extended = p.a.type != accumulator(p) || p.c != p.d;
  return fmt::format("gemm{}{}",
                     p.pointers    ? "_batched"
                     : p.batch > 1 ? "_strided_batched"
                                   : "",
                     extended ? "_ex" : "");
}

// The reference samples large problems, so there is no time of the CPU's to report.
void add_verification(Columns& columns, std::string_view error_name, const Timed& timed) {
  columns.add("CPU-Gflops", "nan");
  columns.add("CPU-us", "nan");
  columns.add(error_name, timed.error);
}

}  // namespace

std::string rocblas_result(std::string_view arguments, const Timed& timed) {
  Fields flags = Fields::from_flags(arguments);
  const Problem& p = timed.job.problem;
  const std::string plainest = rocblas_function(p);
  const std::string_view function = flags.text("f function", plainest);
  const bool strided = contains(function, "strided");
  const bool extended = contains(function, "_ex");
  Columns columns;
  if (flags.has("log_function_name")) columns.add("function", function);
  if (flags.has("log_datatype")) add_types(columns, p);
  add_transposes(columns, p);
  columns.add("M", p.m);
  columns.add("N", p.n);
  columns.add("K", p.k);
  add_layout(columns, timed.job, strided, extended);
  if (strided || extended || p.pointers) columns.add("batch_count", p.batch);
  columns.add("rocblas-Gflops", fmt::format(" {:g}", gigaflops(timed)));
  columns.add("us", fmt::format(" {:g}", timed.us));
  if (flags.text("v verify", "0") != "0") add_verification(columns, "norm_error_1", timed);
  return columns.text("", "");
}

std::string hipblaslt_result(std::string_view arguments, const Timed& timed) {
  const Problem& p = timed.job.problem;
  Columns columns;
  add_transposes(columns, p);
  columns.add_switch("grouped_gemm", false);
  columns.add("batch_count", p.batch);
  columns.add("m", p.m);
  columns.add("n", p.n);
  columns.add("k", p.k);
  add_layout(columns, timed.job, true, true);
  add_types(columns, p);
  columns.add("scaleA", static_cast<int64_t>(scale_of(p.scale_a)));
  columns.add("scaleB", static_cast<int64_t>(scale_of(p.scale_b)));
  for (const std::string_view unsupported : {"scaleC", "scaleD", "amaxD"}) columns.add_switch(unsupported, false);
  columns.add("activation_type", p.activation == Activation::silu ? "swish" : name_of(p.activation));
  columns.add_switch("bias_vector", p.bias.exists());
  columns.add("bias_type", amd_name(p.bias.exists() ? p.bias.type : p.d.type));
  columns.add("hipblaslt-Gflops", gigaflops(timed));
  columns.add("hipblaslt-GB/s", gigabytes(timed));
  columns.add("us", timed.us);
  if (Fields::from_flags(arguments).has("v verify")) {
    add_verification(columns, "norm_error", timed);
    for (const std::string_view tolerance : {"atol", "rtol"}) columns.add(tolerance, "nan");
  }
  return columns.text("[0]:", "    ");
}

// Its operands are the column-major problem's, swapped.
std::string ck_result(std::string_view arguments, const Timed& timed) {
  const Problem& p = timed.job.problem;
  const auto layout = [](bool transposed) { return transposed ? "ColumnMajor" : "RowMajor"; };
  const std::string figures = fmt::format("{:g} ms, {:g} TFlops, {:g} GB/s, {}", timed.us / 1e3, gigaflops(timed) / 1e3,
                                          gigabytes(timed), "gemmjit<" + timed.plan + ">");
  const std::string splits = take_word(arguments) == "gemm" ? "" : fmt::format(" KBatch = {}", timed.split_k);
  return fmt::format(
      "Perf: {}\nBest Perf for datatype = {} ALayout =  {} BLayout =  {} M = {} N = {} K = {} "
      "StrideA = {} StrideB = {} StrideC = {}{} : {}\n",
      figures, name_of(p.d.type), layout(p.trans_b), layout(p.trans_a), p.n, p.m, p.k, p.b.ld, p.a.ld, p.d.ld, splits,
      figures);
}

}  // namespace gemmjit

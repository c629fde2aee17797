// CUTLASS's profiler: `cutlass_profiler --m=256,512 --n=64:256:64 --k=128 --A=f16:row --B=f16:column`.
#include "tools/workload/formats/cutlass.hpp"

#include <array>

#include "jit/problem_text.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/formats/commands.hpp"
#include "tools/workload/formats/cuda_names.hpp"
#include "tools/workload/sweep.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view swept = "m n k problem-size::m problem-size::n problem-size::k batch_count batch-count";
constexpr std::string_view listed = "A B C D alpha beta epilogue::alpha epilogue::beta accum accumulator-type kernels";

// These choose among kernels, or say how to time them.
constexpr std::string_view harmless_in_cutlass =
    "op_class opcode-class cta_m cta_n cta_k cluster_m cluster_n cluster_k cluster_m_fallback cluster_n_fallback "
    "cluster_k_fallback stages warps_m warps_n warps_k inst_m inst_n inst_k min_cc max_cc split_k_mode split-k-mode "
    "split_k_slices split-k-slices raster_order raster-order swizzle_size swizzle-size use_pdl use-pdl ignore-kernels "
    "append device devices compute-capability llc-capacity sm-count allocations dist seed epsilon nonzero-floor mode "
    "enable-best-kernel-for-fixed-shape enable-kernel-performance-search error-if-nothing-is-profiled "
    "error-on-no-match initialization-enabled initialization-provider junit-output output library-algo-mode "
    "library-algos min-iterations print-kernel-before-running profiling-duration profiling-enabled "
    "profiling-iterations providers report-not-run save-workspace sleep-duration sort-results "
    "sort-results-flops-per-byte sort-results-flops-per-sec tags use-cuda-graphs verbose verification-enabled "
    "verification-providers verification-required warmup-iterations workspace-count";

constexpr std::string_view type_names =
    "f16 bf16 f32 tf32 f64 cf32 cf64 s8 u8 s4 u4 s32 e4m3 e5m2 e2m1 e2m3 e3m2 f8 f6 f4 void";

Type cutlass_type(std::string_view name) {
  return look_up<Type>("type", name,
                       {{"f32 tf32", Type::f32},
                        {"f16", Type::f16},
                        {"bf16", Type::bf16},
                        {"f64", Type::f64},
                        {"cf32", Type::c32},
                        {"cf64", Type::c64},
                        {"s8", Type::i8},
                        {"s32", Type::i32},
                        {"e4m3 fe4m3", Type::e4m3},
                        {"e5m2 fe5m2", Type::e5m2}});
}

// `f16:row`. Either part may be empty, for any.
struct Tensor {
  std::string_view type;
  std::string_view layout;
  bool is_conjugated = false;
};
using Tensors = std::array<Tensor, 4>;  // A, B, C and D

// The parts of a kernel's name, such as `cutlass_tensorop_bf16_s16816gemm_bf16_128x128_32x5_tn_align8`.
struct KernelName {
  std::vector<std::string_view> types_before;
  std::string_view core;  // `s16816gemm`
  std::vector<std::string_view> types_after;
  std::string_view layouts;  // `tn`, or with C's, `tnn`. `c` is a conjugated `n`, and `h` a conjugated `t`
};

bool is_plain_core(std::string_view core) { return core.ends_with("gemm") && !core.ends_with("spgemm"); }

KernelName parts_of(std::string_view name) {
  KernelName parts;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, name.find_first_of("_*"));
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    if (is_among(part, "planar grouped") || (contains(part, "gemm") && !is_plain_core(part))) {
      reject("kernels named {} are not plain GEMMs", quote(part));
    }
    if (contains(part, "gemm")) parts.core = part;
    if (is_among(part, type_names)) (parts.core.empty() ? parts.types_before : parts.types_after).push_back(part);
    if ((part.size() == 2 || part.size() == 3) && part.find_first_not_of("ntch") == std::string_view::npos)
      parts.layouts = part;
  }
  return parts;
}

// Version 3 names the types of A, B, the sums, C and D. Version 2 gives the sums' by the core's first letter, and names
// C's before the core and A's after it only where they differ from that.
Tensors tensors_of_kernel(std::string_view name) {
  const auto [before, core, after, layouts] = parts_of(name);
  Tensors tensors;
  for (size_t i = 0; i < layouts.size(); ++i) {
    tensors[i].layout = layouts.substr(i, 1);
    tensors[i].is_conjugated = is_among(tensors[i].layout, "c h");
  }
  const size_t letter = core.empty() ? std::string_view::npos : std::string_view("shdiczg").find(core[0]);
  const bool may_hide_types = after.empty() && contains(name, "*") && core != "sgemm" && letter == 0;
  if (after.size() == 5) {
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i].type = after[i < 2 ? i : i + 1];
  } else if (letter != std::string_view::npos && after.size() <= 2 && !may_hide_types) {
    const std::string_view sum = std::array{"f32", "f16", "f64", "s32", "cf32", "cf64", "cf64"}[letter];
    tensors[0].type = after.empty() ? sum : after.front();
    tensors[1].type = after.empty() ? sum : after.back();
    tensors[2].type = before.empty() ? sum : before.back();
  }
  return tensors;
}

Tensors read_tensors(Fields& fields) {
  Tensors tensors = tensors_of_kernel(fields.text("kernels"));
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::string_view layout = fields.text(std::string_view("ABCD").substr(i, 1));
    const std::string_view type = take_until(layout, ":");
    if (!type.empty() && type != "*") tensors[i].type = type;
    if (!layout.empty() && layout != "*") tensors[i].layout = layout;
  }
  return tensors;
}

bool is_row_major(std::string_view layout) {
  return look_up<bool>("layout", layout.empty() ? "column" : layout, {{"column col n c", false}, {"row t h", true}});
}

bool is_gemm(Fields& fields) {
  const std::string operation = lower_case(fields.text("operation function OperationKind"));
  const std::string_view kernel = fields.text("kernels");
  if (fields.has("help version device-info") || is_among(fields.text("mode"), "enumerate dry_run")) return false;
  if (!operation.empty() && !contains(operation, "gemm")) return false;
  if (operation.empty() &&
      (fields.has("h w c r s fill_mode conv_kind") || contains(kernel, "prop") || contains(kernel, "grad")))
    return false;
  const std::string_view kind = fields.text("gemm_kind", "gemm");
  if (!is_among(kind, "gemm universal")) reject("the gemm_kind {} is not supported", quote(kind));
  if (!operation.empty() && operation != "gemm") reject("the operation {} is not supported", quote(operation));
  return true;
}

// `64,128` and `64:512:64` in the form that a sweep takes.
Yaml sweep_of(std::string_view name, std::string_view values) {
  Yaml list{.kind = Yaml::Kind::list, .key = std::string(name)};
  const bool has_ranges = is_among(name, swept);
  if (!has_ranges && !is_among(name, listed))
    return {.key = list.key, .text = std::string(values.substr(0, values.find("..")))};
  while (!values.empty()) {
    std::string_view value = take_until(values, ",");
    std::string text(has_ranges ? take_until(value, ":") : std::exchange(value, {}));
    while (!value.empty()) text.append("..").append(take_until(value, ":"));
    list.items.push_back({.text = std::move(text)});
  }
  return list;
}

}  // namespace

std::optional<Job> cutlass_job(Fields& fields, Findings& findings) {
  if (fields.has("OperationKind")) fields.add("operation", fields.text("OperationKind"));  // that names a kernel
  if (!is_gemm(fields)) return std::nullopt;
  auto [a, b, c, d] = read_tensors(fields);
  if (b.type.empty()) b.type = a.type;
  if (a.type.empty() || a.layout.empty() || b.layout.empty()) {
    reject("the profiler would run whichever kernels it was built with; say which, as in --A=f16:row --B=f16:column");
  }
  if (c.type.empty() || c.type == "void") c.type = d.type;
  if (d.type.empty()) d.type = c.type;
  Job job{.problem = {.m = fields.whole("m problem-size::m", 1024),
                      .n = fields.whole("n problem-size::n", 1024),
                      .k = fields.whole("k problem-size::k", 1024),
                      .batch = fields.whole("batch_count batch-count", 1),
                      .trans_a = is_row_major(a.layout),
                      .trans_b = is_row_major(b.layout),
                      .conj_a = a.is_conjugated,
                      .conj_b = b.is_conjugated,
                      .a = {.type = cutlass_type(a.type), .stride = packed_stride},
                      .b = {.type = cutlass_type(b.type), .stride = packed_stride}},
          .alpha = fields.scalar("alpha epilogue::alpha", 1),
          .beta = fields.scalar("beta epilogue::beta", 0)};
  Problem& p = job.problem;
  p.d = {.type = d.type.empty() ? default_output(p.a.type, p.b.type) : cutlass_type(d.type), .stride = packed_stride};
  p.c = {.type = c.type.empty() ? p.d.type : cutlass_type(c.type), .stride = packed_stride};
  if (d.type.empty())
    findings.note(fmt::format("no type is given for C and D; they are read as {}", name_of(p.d.type)));
  if (!c.layout.empty() && !d.layout.empty() && is_row_major(c.layout) != is_row_major(d.layout)) {
    reject("C and D in different orders are not supported");
  }
  if (is_row_major(c.layout.empty() ? d.layout : c.layout)) transpose(p);
  const std::string_view sum = fields.text("accum accumulator-type");
  if (!sum.empty()) apply_compute_type(fmt::format("{}_r", name_of(part_of(cutlass_type(sum)))), p, findings);
  if (a.type == "tf32") apply_compute_type("xf32_r", p, findings);
  fields.has("runtime_input_datatype_a runtime_input_datatype_b enable_sm90_mixed_dtype_shuffle_test");  // idle for
                                                                                                         // these types
  fields.expect_only(harmless_in_cutlass, findings);
  return job;
}

std::optional<Job> read_cutlass_profiler(std::string_view arguments, Findings& findings) {
  Yaml record{.kind = Yaml::Kind::map, .line = findings.line()};
  for (auto word = take_word(arguments); !word.empty(); word = take_word(arguments)) {
    if (!word.starts_with("--")) reject_value("a word of the command", word, "a flag");
    const std::string_view name = take_until(word, "=").substr(2);
    record.items.push_back(sweep_of(name, word.empty() ? "true" : word));
  }
  read_sweep(
      record, [&](Fields& fields) { return cutlass_job(fields, findings); }, findings);
  return std::nullopt;
}

}  // namespace gemmjit

// The YAML that rocblas-bench, hipblas-bench and hipblaslt-bench take with `--yaml`: a list of Tests, each a sweep over
// the fields of a profile record.
#include <array>
#include <set>

#include "tools/workload/format.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/formats/commands.hpp"
#include "tools/workload/limits.hpp"
#include "tools/workload/sweep.hpp"

namespace gemmjit {
namespace {

// Such files include the tools' own, which are seldom at hand. These are the precisions that those define for GEMMs:
// the types of A, B, the output and the sums.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> precisions{{
    {"half_precision", "f16 f16 f16 f16"},
    {"hpa_half_precision hpa_half_fp16dst_precision", "f16 f16 f16 f32"},
    {"hpa_half_in_single_out_precision hpa_half_fp32dst_precision", "f16 f16 f32 f32"},
    {"bf16_precision", "bf16 bf16 bf16 bf16"},
    {"hpa_bf16_precision hpa_half_bf16_bf16dst_precision", "bf16 bf16 bf16 f32"},
    {"hpa_bf16_in_single_out_precision hpa_half_bf16_fp32dst_precision", "bf16 bf16 f32 f32"},
    {"single_precision single_precision_ex", "f32 f32 f32 f32"},
    {"xf32_precision", "f32 f32 f32 xf32"},
    {"double_precision double_precision_ex", "f64 f64 f64 f64"},
    {"int8_precision i8_precision_dst_i32", "i8 i8 i32 i32"},
    {"i8_precision_dst_i8", "i8 i8 i8 i32"},
    {"single_precision_complex", "c c c c"},
    {"double_precision_complex", "z z z z"},
}};
constexpr std::array<std::pair<std::string_view, std::string_view>, 17> lists_of_precisions{{
    {"real_precisions",
     "half_precision hpa_half_precision hpa_half_in_single_out_precision single_precision double_precision "
     "int8_precision hpa_bf16_precision hpa_bf16_in_single_out_precision"},
    {"hipblaslt:real_precisions", "hpa_half_precision hpa_bf16_precision single_precision"},
    {"real_precisions_2b", "hpa_half_precision hpa_bf16_precision"},
    {"real_precisions_1b_dst_f32",
     "f8_precision_dst_fp32 bf8f8_precision_dst_fp32 f8bf8_precision_dst_fp32 bf8_precision_dst_fp32"},
    {"real_precisions_1b_dst_f16",
     "f8_precision_dst_fp16 bf8_precision_dst_fp16 bf8f8_precision_dst_fp16 f8bf8_precision_dst_fp16"},
    {"real_precisions_1b_dst_bf16",
     "f8_precision_dst_bf16 bf8_precision_dst_bf16 f8bf8_precision_dst_bf16 bf8f8_precision_dst_bf16"},
    {"hpa_half_precisions_fp_16_32_dst", "hpa_half_precision hpa_half_in_single_out_precision"},
    {"hpa_half_precisions_bf_16_32_dst", "hpa_bf16_precision hpa_bf16_in_single_out_precision"},
    {"real_precisions_gemm_only", "double_precision"},
    {"single_double_precisions", "single_precision double_precision"},
    {"half_single_precisions", "half_precision single_precision"},
    {"half_single_double_precisions", "half_precision single_precision double_precision"},
    {"hpa_half_single_precisions",
     "hpa_half_precision hpa_half_in_single_out_precision half_precision single_precision"},
    {"hpa_half_single_double_precisions",
     "hpa_half_precision hpa_half_in_single_out_precision half_precision single_precision double_precision"},
    {"complex_precisions single_double_precisions_complex", "single_precision_complex double_precision_complex"},
    {"single_double_precisions_complex_real",
     "single_precision double_precision single_precision_complex double_precision_complex"},
    {"half_single_double_precisions_complex_real",
     "half_precision single_precision double_precision single_precision_complex double_precision_complex"},
}};

// The value in a test of each key that takes the value of its `scan`.
constexpr std::string_view scanned = "-999";

template <typename Table>
std::string_view entry(const Table& table, std::string_view name) {
  const auto found =
      std::find_if(table.begin(), table.end(), [&](const auto& row) { return is_among(name, row.first); });
  return found == table.end() ? "" : found->second;
}

// hipBLASLt names those of fp8 by a rule: `f8bf8_fnuz_precision_dst_fp16`.
std::string fp8_precision(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> inputs{{{"f8", "f8 f8"},
                                                                                 {"bf8", "bf8 bf8"},
                                                                                 {"f8bf8", "f8 bf8"},
                                                                                 {"bf8f8", "bf8 f8"},
                                                                                 {"fp8fp16", "f8 f16"},
                                                                                 {"fp16fp8", "f16 f8"}}};
  std::string_view encoding = take_until(name, "_precision_dst_");
  std::string_view pair = entry(inputs, take_until(encoding, "_"));
  if (pair.empty() || name.empty()) return {};
  std::string types;
  for (auto type = take_word(pair); !type.empty(); type = take_word(pair)) {
    types += type == "f16" || encoding.empty() ? fmt::format("{} ", type) : fmt::format("{}_{} ", type, encoding);
  }
  return types + (name.starts_with("fp") ? fmt::format("f{} f32", name.substr(2)) : fmt::format("{} f32", name));
}

// The YAML that an anchor of the tools' own files stands for. Any other becomes a key that says that it is missing.
std::string definition(std::string_view name, bool is_hipblaslt) {
  if (name == "c_scan_value") return std::string(scanned);
  std::string_view members = is_hipblaslt ? entry(lists_of_precisions, fmt::format("hipblaslt:{}", name)) : "";
  if (members.empty()) members = entry(lists_of_precisions, name);
  if (!members.empty()) {
    std::string list = "[";
    while (!members.empty()) list += definition(take_word(members), false) + ", ";
    return list + "]";
  }
  const std::string known =
      entry(precisions, name).empty() ? fp8_precision(name) : std::string(entry(precisions, name));
  if (known.empty()) return fmt::format("{{'*{}': 1}}", name);
  std::string_view rest = known;
  std::array<std::string, 4> types;
  for (std::string& type : types) {
    type = take_word(rest);
    if (type.size() > 1) type += "_r";
  }
  return fmt::format("{{a_type: {0}, b_type: {1}, c_type: {2}, d_type: {2}, compute_type: {3}}}", types[0], types[1],
                     types[2], types[3]);
}

// One line that defines every anchor that the text refers to. The text's own definitions come later, and so hold.
std::string prelude(std::string_view text, bool is_hipblaslt) {
  std::set<std::string_view> names;
  while (take_until(text, "*"), !text.empty()) {
    names.insert(
        text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")));
  }
  std::string line = "Included: [";
  for (const std::string_view name : names) {
    if (!name.empty()) line += fmt::format("&{} {}, ", name, definition(name, is_hipblaslt));
  }
  return line + "]\n";
}

bool names_a_gemm(const Yaml& function) {
  const std::string name = function.key + function.text;
  return contains(name, "gemm") || contains(name, "matmul") ||
         std::any_of(function.items.begin(), function.items.end(), names_a_gemm);
}

// `function: {gemm: *precisions}` names both at once.
void part_functions(Yaml& function) {
  if (function.kind == Yaml::Kind::list) std::for_each(function.items.begin(), function.items.end(), part_functions);
  if (function.kind != Yaml::Kind::map) return;
  function.kind = Yaml::Kind::list;
  for (Yaml& types : function.items) {
    Yaml name{.key = "function", .text = std::exchange(types.key, "precision")};
    types = {.kind = Yaml::Kind::map, .items = {std::move(name), std::move(types)}};
  }
}

std::optional<Job> read_case(Fields& fields, bool is_hipblas, Findings& findings) {
  const std::string_view function = fields.text("function rocblas_function");
  if (function.empty()) reject("the test names no function");
  if (contains(function, "bad_arg")) return std::nullopt;
  if (fields.has("scan")) fields.replace_value(scanned, fields.text("scan"));
  if (function == "matmul") return hipblaslt_job(fields, Origin::test, findings);
  return (is_hipblas ? hipblas_job : rocblas_job)(fields, Origin::test, findings);
}

// Gathers the sections that matter, wherever they stand in other text.
class BenchTestsFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& /*findings*/) override {
    const std::string_view text = trimmed(line);
    if (text.empty()) return false;
    is_hipblas_ = is_hipblas_ || (text.starts_with("include:") && contains(text, "hipblas_"));
    const size_t indent = indent_of(line);
    const bool is_item = text == "-" || text.starts_with("- ");
    if (!section_ || (indent <= margin_ && !is_item && !text.starts_with(']'))) {
      const std::string_view heading = trimmed(text.substr(0, text.find(" #")));
      section_ =
          is_among(heading, "Tests: Definitions: Defaults:") || (contains(text, ": &") && !is_item && indent == 0);
      if (!section_) return false;
      in_tests_ = heading == "Tests:";
      margin_ = indent;
      is_empty_ = true;
    } else if (std::exchange(is_empty_, false) && text != "-" &&
               text.find_first_of(":&*[{") == std::string_view::npos) {
      return section_ = false;  // a heading in prose
    } else if (in_tests_ && contains(text, "call_count") && contains(text, "{")) {
      return false;  // a line of a profile log, which may be no valid YAML
    } else {
      has_tests_ = has_tests_ || in_tests_;
    }
    if (text_.empty()) first_line_ = last_line_ = number;
    if (text_.size() <= limits::yaml_bytes)
      text_.append(number - last_line_, '\n').append(line.substr(std::min(indent, margin_)));
    last_line_ = number;
    return !find_invocation(line);
  }

  void finish(Findings& findings) override {
    if (!has_tests_ || !(contains(text_, "gemm") || contains(text_, "matmul"))) return;
    if (text_.size() > limits::yaml_bytes) {
      throw Unreadable{fmt::format("the Tests are longer than the limit of {} bytes", limits::yaml_bytes)};
    }
    read_bench_tests(text_, first_line_, is_hipblas_, findings);
  }

  std::string text_;
  int64_t first_line_ = 0;
  int64_t last_line_ = 0;
  size_t margin_ = 0;  // of the section's heading
  bool section_ = false;
  bool is_empty_ = false;  // the section has only its heading so far
  bool in_tests_ = false;
  bool has_tests_ = false;
  bool is_hipblas_ = false;
};

}  // namespace

void read_bench_tests(const std::string& text, int64_t first_line, bool is_hipblas, Findings& findings) {
  Yaml document;
  try {
    document = parse_yaml(prelude(text, contains(text, "matmul")) + text, first_line - 1);
  } catch (const Unreadable& unreadable) {
    return findings.skip(first_line, unreadable.reason);
  }
  const Yaml& defaults = document["Defaults"];
  for (const Yaml& section : document.items) {
    if (section.key != "Tests") continue;
    for (Yaml test : section.items) {
      if (test["function"].line != 0 && !names_a_gemm(test["function"])) continue;
      findings.count_listed(std::ssize(defaults.items));
      test.items.insert(test.items.begin(), defaults.items.begin(), defaults.items.end());
      std::erase_if(test.items, [](const Yaml& pair) { return is_among(pair.key, test_bookkeeping); });
      for (Yaml& pair : test.items) {
        if (pair.key == "function") part_functions(pair);
      }
      read_sweep(
          test, [&](Fields& fields) { return read_case(fields, is_hipblas, findings); }, findings);
    }
  }
}

std::unique_ptr<Format> bench_tests_format() { return std::make_unique<BenchTestsFormat>(); }

}  // namespace gemmjit

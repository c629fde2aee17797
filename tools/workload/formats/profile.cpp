// The profile logs of rocBLAS and hipBLASLt: `- { function: matmul, M: 4, ..., call_count: 40 }`. They look like YAML,
// but real ones hold empty pairs that a YAML parser rejects, and come mixed with other text.
#include "tools/workload/format.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

std::optional<Job> read_record(std::string_view record, Findings& findings) {
  Fields fields = Fields::from_map(record);
  const bool is_rocblas = contains(fields.text("rocblas_function"), "gemm");
  if (!is_rocblas && fields.text("function") != "matmul") return std::nullopt;
  if (!contains(record, "}")) reject("the record is cut short: it has no closing brace");
  return is_rocblas ? rocblas_job(fields, Strides::used, findings) : hipblaslt_job(fields, Strides::used, findings);
}

// `key: value`, and not a line of prose or a timestamp.
bool is_pair(std::string_view text) {
  const std::string_view key = unquoted(text.substr(0, text.find(':')));
  return contains(text, ": ") && !key.empty() && key.find_first_of(" \t[(") == std::string_view::npos;
}

// A program that writes YAML again may wrap a record over lines, or give each pair its own line.
class ProfileFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    const std::string_view text = trimmed(line);
    if (!record_.empty() && continues(text)) {
      record_.append(in_block_ ? "," : " ").append(text);
      if (!in_block_ && contains(text, "}")) finish(findings);
      return false;
    }
    finish(findings);
    const size_t brace = text.find('{');
    const bool has_brace = brace != std::string_view::npos && !contains(text, "${");
    if (has_brace && contains(text, "}")) {
      if (!contains(text, "function") || !contains(text, ":")) return false;
      findings.record(number, text.substr(brace, text.rfind('}') + 1 - brace), read_record, Findings::Role::echo);
      return true;
    }
    in_block_ = !has_brace && text.starts_with("- ") && is_pair(text.substr(2));
    if (in_block_) record_.append("{").append(text.substr(2));
    if (has_brace) record_ = text.substr(brace);
    first_line_ = number;
    return false;
  }

  void finish(Findings& findings) override {
    if (record_.empty()) return;
    if (in_block_) record_ += '}';
    if (contains(record_, "function") && contains(record_, ":")) {
      findings.record(first_line_, record_, read_record, Findings::Role::echo);
    }
    record_.clear();
  }

  [[nodiscard]] bool continues(std::string_view text) const {
    if (record_.size() > limits::line_bytes || text.starts_with("- ") || contains(text, "{")) return false;
    return !in_block_ || text.empty() || is_pair(text);
  }

  std::string record_;
  int64_t first_line_ = 0;
  bool in_block_ = false;
};

}  // namespace

std::unique_ptr<Format> profile_format() { return std::make_unique<ProfileFormat>(); }

}  // namespace gemmjit
